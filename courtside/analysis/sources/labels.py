"""The labels read from a match source, and the rallies built from labeled points."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from courtside.analysis.match import Point, Rally, Stroke
from courtside.analysis.score.rules import Rules, Score, find_invalid_scores
from courtside_core.records import Shot
from courtside_core.shot_labels import SERVES, SIDES
from dataset_scripts.badminton.match_rows import MatchRows
from dataset_scripts.rows import DatasetRow

# Used if the labels have no frame size. The value is arbitrary.
_DEFAULT_FRAME_SIZE = (1280, 720)
_CLIP_GAP_S = 10.0
# Maps the points that each player gained in a rally to its winner.
_WINNER_BY_GAIN: dict[Score | None, int] = {(1, 0): 0, (0, 1): 1}


@dataclass(frozen=True)
class MatchLabels:
    """The shots and labels of one match.

    Attributes:
        rallies: Rows of a dataset's `rallies` config. If present, each shot's `rally` indexes this list.
        size: (width, height) of the frame that positions refer to; None for the video's size.
    """

    title: str
    shots: list[Shot]
    video: Path | None
    names: tuple[str, str] | None = None
    first_top_player: str | None = None
    rallies: list[DatasetRow] = field(default_factory=list)
    landings: dict[Shot, Point] = field(default_factory=dict)
    corners: np.ndarray | None = None
    size: tuple[int, int] | None = None
    winner: str | None = None

    @property
    def has_points(self) -> bool:
        return bool(self.names) and any(row.get("winner") or _get_row_score(row) for row in self.rallies)


def build_match_labels(name: str, rows: MatchRows, video: Path | None) -> MatchLabels:
    match = rows.match
    size = (match.get("width") or _DEFAULT_FRAME_SIZE[0], match.get("height") or _DEFAULT_FRAME_SIZE[1])
    rallies = sorted(rows.rallies, key=lambda row: (row.get("game") or 0, row["rally"]))
    rally_indices = {(row.get("game"), row["rally"]): index for index, row in enumerate(rallies)}
    # If each rally is a separate clip, the clips are concatenated on one timeline.
    has_clips = len({row.get("video") for row in rallies}) > 1
    starts_s = np.cumsum([0, *((row["end_s"] + _CLIP_GAP_S) * has_clips for row in rallies)]).tolist()
    shots, landings = [], {}
    for row in rows.shots:
        index = rally_indices.get((row.get("game"), row.get("rally")), None if rallies else 0)
        if index is not None:
            shots.append(shot := _build_shot(row, index, row["time_s"] + starts_s[index], size))
            if row.get("landing_x") is not None:
                landings[shot] = (row["landing_x"] * size[0], row["landing_y"] * size[1])
    shots.sort(key=lambda shot: shot.rally)
    corners = match.get("court")
    if corners is None and match.get("court_by_frame") is not None:
        corners = np.median(match["court_by_frame"], axis=0)
    candidate_names = [match.get("player1"), match.get("player2"), *(shot.player for shot in shots)]
    names = [name for name in dict.fromkeys(candidate_names) if name]
    return MatchLabels(
        match.get("tournament") or name,
        shots,
        video,
        (names[0], names[1]) if len(names) >= 2 else None,
        match.get("game1_top_player"),
        rallies,
        landings,
        None if corners is None else np.array(corners) * size,
        size,
        match.get("winner"),
    )


def _build_shot(row: DatasetRow, rally: int, time_s: float, size: tuple[int, int]) -> Shot:
    x = y = None
    if row.get("positions") is not None and row.get("side"):
        offsets_s = np.abs(row["cue_offsets_s"])
        feet = np.array(row["positions"][offsets_s.argmin()], float)[SIDES.index(row["side"])] * size
        x, y = (None, None) if np.isnan(feet).any() else feet.round(1).tolist()
    time_s = round(time_s, 3)
    labels = {name: row.get(name) for name in ("side", "shot_type", "game", "player")}
    return Shot(
        row["frame"],
        time_s,
        time_s,
        rally,
        confidence=None,
        text=row.get("caption") or "",
        x=x,
        y=y,
        **labels,
    )


def infer_top_player(shots: Iterable[Shot], names: tuple[str, str]) -> int | None:
    """Return the far player by majority vote of the `shots` with a name and a side; None for a tie."""
    votes = Counter(
        names.index(s.player) ^ SIDES.index(s.side) for s in shots if s.side and s.player in names
    )
    return None if votes[0] == votes[1] else int(votes[1] > votes[0])


def build_labeled_rallies(labels: MatchLabels, names: tuple[str, str], rules: Rules) -> list[Rally]:
    """Build the rallies, deriving missing winners from scores and missing scores from winners.

    A point whose shots are missing or are placeholders becomes a rally without strokes.
    """
    shots = _group_played_shots(labels)
    has_labeled_winners = _has_labeled_winners(labels)
    rallies: list[Rally] = []
    for game, indexed_rows in groupby(enumerate(labels.rallies), key=lambda entry: entry[1].get("game")):
        rally_indices, rows = zip(*indexed_rows, strict=True)
        labeled_winners = [names.index(row["winner"]) if row.get("winner") in names else None for row in rows]
        scores = [_get_row_score(row) for row in rows]
        if not any(scores):
            scores = _accumulate_scores(labeled_winners, rules)
        invalid_indices = find_invalid_scores(scores, labeled_winners, [row["rally"] for row in rows], rules)
        previous_scores = [(0, 0), *scores[:-1]]
        gains = [
            None if invalid_indices & {index - 1, index} else _compute_gain(score_before, score_after)
            for index, (score_before, score_after) in enumerate(zip(previous_scores, scores, strict=True))
        ]
        strokes = [
            _build_strokes(
                shots[rally_index], names, _compute_top_player(labels, names, game, score_before, rules)
            )
            for rally_index, score_before in zip(rally_indices, previous_scores, strict=True)
        ]
        for index, row in enumerate(rows):
            winner = (
                _infer_winner(index, gains, strokes)
                if labeled_winners[index] is None
                else labeled_winners[index]
            )
            is_let = winner is None and gains[index] == (0, 0)
            if not strokes[index] and winner is None and (is_let or scores[index] is None):
                continue
            uncertainty_flags = {"winner": winner is None and not is_let, "score": index in invalid_indices}
            rallies.append(
                Rally(
                    len(rallies) + 1,
                    strokes[index],
                    game,
                    scores[index],
                    _get_server(strokes[index]),
                    winner,
                    tuple(
                        field_name for field_name, is_uncertain in uncertainty_flags.items() if is_uncertain
                    ),
                    has_ending=labeled_winners[index] is not None or not has_labeled_winners,
                    placeholder_s=0.0 if strokes[index] else row["start_s"],
                )
            )
    return rallies


def _build_strokes(shots: list[Shot], names: tuple[str, str], default_top: int | None) -> tuple[Stroke, ...]:
    top = infer_top_player(shots, names)
    return tuple(
        Stroke(shot, _identify_hitter(shot, names, default_top if top is None else top)) for shot in shots
    )


def _get_server(strokes: tuple[Stroke, ...]) -> int | None:
    return strokes[0].player if strokes and strokes[0].shot.shot_type in (*SERVES, None) else None


def _infer_winner(index: int, gains: list[Score | None], strokes: list[tuple[Stroke, ...]]) -> int | None:
    """Return the player who gained a point in rally `index` of a game, or else the next rally's server."""
    if gains[index] == (0, 0):
        return None
    if gains[index] in _WINNER_BY_GAIN:
        return _WINNER_BY_GAIN[gains[index]]
    is_next_adjacent = index + 1 < len(gains) and gains[index + 1] in _WINNER_BY_GAIN
    return _get_server(strokes[index + 1]) if is_next_adjacent else None


def _has_labeled_winners(labels: MatchLabels) -> bool:
    """Return whether most rallies have a winner, in which case one without is incompletely labeled."""
    return 2 * sum(bool(row.get("winner")) for row in labels.rallies) >= len(labels.rallies)


def _group_played_shots(labels: MatchLabels) -> defaultdict[int, list[Shot]]:
    """Group the shots by rally index, omitting placeholder rallies (no winner and an untyped last shot)."""
    shots = defaultdict(list)
    for shot in labels.shots:
        shots[shot.rally].append(shot)
    if _has_labeled_winners(labels) and any(shot.shot_type for shot in labels.shots):
        for index, row in enumerate(labels.rallies):
            if not row.get("winner") and shots[index] and shots[index][-1].shot_type is None:
                shots[index].clear()
    return shots


def _compute_gain(score_before: Score | None, score_after: Score | None) -> Score | None:
    return (
        (score_after[0] - score_before[0], score_after[1] - score_before[1])
        if score_before and score_after
        else None
    )


def collect_final_scores(labels: MatchLabels, rallies: list[Rally]) -> dict[int, Score]:
    """Return the last known score of each game, which may come from a rally without shots."""
    game_scores = [(rally.game, rally.score) for rally in rallies] + [
        (row.get("game"), _get_row_score(row)) for row in labels.rallies
    ]
    return dict(sorted({game: score for game, score in game_scores if game and score}.items()))


def _identify_hitter(shot: Shot, names: tuple[str, str], top: int | None) -> int | None:
    if shot.player in names:
        return names.index(shot.player)
    return None if top is None or shot.side is None else SIDES.index(shot.side) ^ top


def _get_row_score(row: DatasetRow) -> Score | None:
    first, second = row.get("player1_score"), row.get("player2_score")
    return None if first is None or second is None else (first, second)


def _accumulate_scores(winners: list[int | None], rules: Rules) -> list[Score | None]:
    """Return the running score if `winners` form exactly one game, otherwise None for each rally."""
    scores = [(winners[:count].count(0), winners[:count].count(1)) for count in range(1, len(winners) + 1)]
    is_game_won = [rules.is_game_won(*score) for score in scores]
    return [*scores] if is_game_won[-1] and is_game_won.count(True) == 1 else [None] * len(winners)


def _compute_top_player(
    labels: MatchLabels,
    names: tuple[str, str],
    game: int | None,
    score_before: Score | None,
    rules: Rules,
) -> int | None:
    """Return the far player at `score_before` in `game`, from the first game's ends and `rules`."""
    if labels.first_top_player not in names or game is None or score_before is None:
        return None
    end_change_count = game - 1 + (game == rules.max_games and max(score_before) >= rules.interval_points)
    return names.index(labels.first_top_player) ^ (end_change_count % 2)
