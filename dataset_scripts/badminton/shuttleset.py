"""The reader for ShuttleSet: complete matches with positions and scores, but no video or captions."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from courtside_core.errors import InputError
from courtside_core.shot_labels import SIDES
from courtside_core.tables.reader import TABLE_SUFFIXES, read_table
from courtside_core.tables.table import TableRow
from dataset_scripts.report import ConversionReport
from dataset_scripts.rows import DatasetRow

from .frame_clock import FrameClock
from .limits import MAX_FRAME
from .match_rows import MatchRows

_LABELS_BY_SHOT_TYPE = {
    "serve": "發短球",
    "flick_serve": "發長球",
    "clear": "長球",
    "smash": "殺球 點扣",
    "drop": "切球 過度切球 過渡切球",
    "net_shot": "放小球 勾球",
    "block": "擋小球",
    "lift": "挑球 防守回挑",
    "drive": "平球 小平球 後場抽平球 防守回抽",
    "push": "推球",
    "net_kill": "撲球",
}
SHOT_TYPE_BY_LABEL = {
    label: name for name, labels in _LABELS_BY_SHOT_TYPE.items() for label in labels.split()
}
_UNKNOWN_TYPE = "未知球種"
_AREAS_BY_REGION = {"front": (1, 2, 7), "mid": (5, 6, 8), "back": (3, 4, 9)}
_WIDTH, _HEIGHT = 1280, 720
_FRAME_RATES = (30.0, 25.0, 50.0, 60.0)
_PLAYERS = ("A", "B")
SET_FILE = re.compile(rf"set(\d{{1,3}})(?:{'|'.join(map(re.escape, TABLE_SUFFIXES))})", re.IGNORECASE)
_REQUIRED_COLUMNS = ("rally", "ball_round", "frame_num", "player", "type")
_SCORE_COLUMNS = ("roundscore_a", "roundscore_b", "getpoint_player")


@dataclass
class _ShuttleSetRally:
    game: int
    number: int
    strokes: list[TableRow]
    score: tuple[int | None, int | None]
    # (game, whether the players have changed ends). The players' sides are constant within a period.
    period: tuple[int, bool]


def find_match_directories(source: Path) -> dict[str, Path]:
    """Map each match name under `source` to its directory. Empty if `source` is not ShuttleSet."""
    for pattern in ("*", "*/*", "set/*/*"):
        if files := [path for path in source.absolute().glob(pattern) if SET_FILE.fullmatch(path.name)]:
            return {path.parent.name: path.parent for path in files}
    return {}


def _select_table_file(paths: list[Path]) -> Path:
    """Return the single item of `paths`; raise `InputError` if the table exists in several formats."""
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1].name} are the same table; expected one file. Remove one.")
    return paths[0]


def _read_match_row(match: str, stem: Path) -> TableRow | None:
    if not (paths := list(filter(Path.is_file, map(stem.with_suffix, TABLE_SUFFIXES)))):
        return None
    path = _select_table_file(paths)
    return _read_rows_by_match(path, path.stat().st_ctime_ns, path.stat().st_size).get(match)


@lru_cache(maxsize=2)
def _read_rows_by_match(path: Path, *file_state: int) -> dict[str | None, TableRow]:
    """Read the rows of `path` by match name. `file_state` only invalidates the cache."""
    return {row.text("video"): row for row in read_table(path, required=["video"])}


def read_shuttleset_match(directory: Path, report: ConversionReport) -> MatchRows:
    """Read the match in `directory`, with the names and the court from the tables in its parent."""
    match = directory.name
    match_row, court = (_read_match_row(match, directory.parent / stem) for stem in ("match", "homography"))
    if match_row is None:
        report.notes["matches that match.csv lacks, whose players stay A and B"].append(match)
    # In ShuttleSet, player A is the winner of the match.
    columns = dict(zip(_PLAYERS, ("winner", "loser"), strict=True))
    names = {player: (match_row and match_row.text(column)) or player for player, column in columns.items()}
    rallies = _read_rallies(directory)
    clock = FrameClock(_estimate_frame_rate(rallies), _WIDTH, _HEIGHT)
    top_players = _infer_top_players(rallies)
    rows = MatchRows(
        {
            "tournament": match_row and match_row.text("tournament"),
            "fps": clock.fps,
            **clock.build_size_columns(),
            "player1": names["A"],
            "player2": names["B"],
            "winner": match_row and match_row.text("winner"),
            "game1_top_player": names.get(top_players[0] or "") if rallies and rallies[0].game == 1 else None,
            "game_scores": list({rally.game: list(rally.score) for rally in rallies}.values()),
            "court": court and _read_court_corners(court),
        }
    )
    for rally, top_player in zip(rallies, top_players, strict=True):
        shots = [_build_shot(stroke, top_player, names, clock) for stroke in rally.strokes]
        frames = [shot["frame"] for shot in shots]
        winners = [player for stroke in rally.strokes if (player := _read_player(stroke, "getpoint_player"))]
        rally_id = f"{match}/{rally.game}/{rally.number}"
        # ShuttleSet represents a rally that was not broadcast as strokes of unknown type with no winner.
        if not winners and all(shot["source_shot_type"] == _UNKNOWN_TYPE for shot in shots):
            report.skipped["placeholder rallies, which keep their score and have no shots"].append(rally_id)
            shots = []
        for shot_index, shot in enumerate(shots):
            shot["shot_id"] = f"{rally_id}/{shot_index}"
            if shot["shot_type"] is None:
                report.notes["hits with no known shot type"].append(shot["shot_id"])
            if shot_index and shot["frame"] <= shots[shot_index - 1]["frame"]:
                report.notes["hits whose frame is not after the one before"].append(shot["shot_id"])
        row = {
            "game": rally.game,
            "rally": rally.number,
            **clock.build_span_columns(min(frames), max(frames)),
        }
        row |= {"player1_score": rally.score[0], "player2_score": rally.score[1]}
        rows.add_rally(row | {"winner": names[winners[-1]] if winners else None}, shots)
        if shots and not winners and "getpoint_player" in rally.strokes[0].table.columns:
            report.notes["rallies whose labels stop before their last shot"].append(rally_id)
            shots[-1]["last_shot"] = None
    return rows


def _read_rallies(directory: Path) -> list[_ShuttleSetRally]:
    files = defaultdict(list)
    for path in sorted(directory.iterdir()):
        if name_match := SET_FILE.fullmatch(path.name):
            files[int(name_match[1])].append(path)
    rallies = []
    for game, paths in sorted(files.items()):
        strokes = defaultdict(list)
        for row in read_table(_select_table_file(paths), required=_REQUIRED_COLUMNS, optional=_SCORE_COLUMNS):
            strokes[_read_required_integer(row, "rally")].append(row)
        has_changed_ends = False
        for rally_number, rows in sorted(strokes.items()):
            rows.sort(key=lambda row: _read_required_integer(row, "ball_round"))
            score = (rows[-1].integer("roundscore_a"), rows[-1].integer("roundscore_b"))
            rallies.append(_ShuttleSetRally(game, rally_number - 1, rows, score, (game, has_changed_ends)))
            has_changed_ends |= game == 3 and any(points and points >= 11 for points in score)
    return rallies


def _read_required_integer(stroke: TableRow, column: str) -> int:
    if (value := stroke.integer(column)) is None or not 0 <= value <= MAX_FRAME:
        raise InputError(
            f"{stroke.where}: {column} is {'blank' if value is None else value}; expected a number from 0 "
            f"to {MAX_FRAME}. Correct it or delete the row."
        )
    return value


def _read_player(stroke: TableRow, column: str) -> str | None:
    label = stroke.text(column)
    if label and label.upper() not in _PLAYERS:
        raise InputError(f"{stroke.where}: {column} is {label!r}; expected A or B.")
    return label and label.upper()


def _estimate_frame_rate(rallies: list[_ShuttleSetRally]) -> float:
    """Return the standard frame rate that maps `frame_num` to `time`, which is truncated to seconds."""
    first_strokes = [rally.strokes[0] for rally in rallies]
    frame_times = [
        (_read_required_integer(row, "frame_num"), row.seconds("time") or 0) for row in first_strokes
    ]
    rates = [frame / (time_s + 0.5) for frame, time_s in frame_times if time_s > 0]
    measured_fps = float(np.median(rates)) if rates else 0
    return next((rate for rate in _FRAME_RATES if abs(measured_fps / rate - 1) < 0.05), _FRAME_RATES[0])


def _infer_top_players(rallies: list[_ShuttleSetRally]) -> list[str | None]:
    """Infer the player at the far end in each rally.

    Individual positions are sometimes blank or swapped, so a majority vote decides: over the rally's strokes
    if the margin is at least 3, else over all strokes of the period.
    """
    votes = [sum(_get_top_player_vote(stroke) for stroke in rally.strokes) for rally in rallies]
    votes_by_period: Counter[tuple[int, bool]] = Counter()
    for rally, vote in zip(rallies, votes, strict=True):
        votes_by_period[rally.period] += vote
    final_votes = [
        vote if abs(vote) >= 3 else votes_by_period[rally.period]
        for rally, vote in zip(rallies, votes, strict=True)
    ]
    return [("A" if vote > 0 else "B") if vote else None for vote in final_votes]


def _get_top_player_vote(stroke: TableRow) -> int:
    """Return 1 if `stroke` has player A at the far end, -1 if player B, and 0 if positions are missing."""
    hitter_y, opponent_y = stroke.number("player_location_y"), stroke.number("opponent_location_y")
    if hitter_y is None or opponent_y is None:
        return 0
    return 1 if (hitter_y < opponent_y) == (_read_player(stroke, "player") == "A") else -1


def _build_shot(
    stroke: TableRow, top_player: str | None, names: dict[str, str], clock: FrameClock
) -> DatasetRow:
    player, label, area = _read_player(stroke, "player"), stroke.text("type"), stroke.integer("hit_area")
    if label and label != _UNKNOWN_TYPE and label not in SHOT_TYPE_BY_LABEL:
        raise InputError(
            f"{stroke.where}: the type is {label!r}; expected one of {', '.join(SHOT_TYPE_BY_LABEL)} or "
            f"{_UNKNOWN_TYPE}. If the encoding is wrong, save the file as UTF-8."
        )
    side = SIDES[player != top_player] if player and top_player else None
    feet = np.array(
        [_read_point(stroke, "player_location"), _read_point(stroke, "opponent_location")], np.float32
    )
    hitter_is_near = side == "bottom" if np.isnan(feet).any() else feet[0, 1] > feet[1, 1]
    has_hand_label = label in SHOT_TYPE_BY_LABEL and "backhand" in stroke.table.columns
    return {
        **clock.build_time_columns(_read_required_integer(stroke, "frame_num")),
        **clock.build_size_columns(),
        "side": side,
        "player": names.get(player or ""),
        "shot_type": SHOT_TYPE_BY_LABEL.get(label or ""),
        "source_shot_type": label,
        "region": [region for region, areas in _AREAS_BY_REGION.items() if area in areas] or None,
        # Only backhands are labeled, and a stroke that was not visible has no label.
        "hand": "backhand" if stroke.number("backhand") else "forehand" if has_hand_label else None,
        **dict(zip(("hit_x", "hit_y"), _read_point(stroke, "hit"), strict=True)),
        **dict(zip(("landing_x", "landing_y"), _read_point(stroke, "landing"), strict=True)),
        "cue_offsets_s": np.zeros(1, np.float32),
        "positions": (feet[::-1] if hitter_is_near else feet)[None],
    }


def _read_point(row: TableRow, name: str) -> tuple[float, float] | tuple[None, None]:
    x, y = row.number(f"{name}_x"), row.number(f"{name}_y")
    if x is None or y is None:
        return None, None
    if max(abs(x), abs(y)) > 100 * _WIDTH:
        raise InputError(f"{row.where}: {name} is at {x:g}, {y:g}; expected pixels of {_WIDTH}x{_HEIGHT}.")
    return x / _WIDTH, y / _HEIGHT


def _read_court_corners(court: TableRow) -> np.ndarray | None:
    """Return the corners clockwise from the top left. The source's left and right are unreliable."""
    names = ("upleft", "upright", "downleft", "downright")
    points = np.array([_read_point(court, name) for name in names], np.float32)
    if np.isnan(points).any():
        return None
    far_corners, near_corners = (pair[np.argsort(pair[:, 0])] for pair in (points[:2], points[2:]))
    return np.concatenate([far_corners, near_corners[::-1]])


# The name prefixes of the matches on which Courtside's models are tested.
TEST_MATCHES = (
    "AN_Seyoung_PUSARLA",
    "Anders_Antonsen_Viktor",
    "Carolina_Marin_An_Se_Young",
    "He_Bing_Jiao_Chen_Yu_Fei_GWANGJU",
    "Ratchanok_INTANON_CHEN_Yu_Fei",
    "Viktor_Axelsen_Kunlavut",
)
