"""BARD's plays, with their games' logs, as labeled clips."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from courtside_core.errors import InputError

from .action_metrics import ActionLabel
from .clips import ClipInputs, DataDirectories, LabeledClip, read_labels

_CLIP_COLUMNS = ("path", "game_id", "split", "duration_s", "period", "first_clock", "corrected_actions")
_LOG_COLUMNS = ("period", "clock_display", "action_type", "shot_result", "player_name")
# Logs round the clock to seconds and record a play shortly after it happens.
_CLOCK_MARGIN_S = 2

LabelRow = Mapping[str, str]


def load_bard_clips(directories: DataDirectories) -> list[LabeledClip[list[ActionLabel]]]:
    """Return the labeled clips; without `bard_videos`, only those that have a copy under `data`."""
    label_directory = directories.data / "bard"
    rows_by_game = defaultdict(list)
    for row in read_labels(label_directory / "clips.csv", _CLIP_COLUMNS):
        if row["corrected_actions"]:
            rows_by_game[row["game_id"]].append(row)
    clips = []
    for game_id, rows in rows_by_game.items():
        log = label_directory / "logs" / f"{game_id}.csv"
        surnames = resolve_jerseys(rows, read_labels(log, _LOG_COLUMNS))
        for row in rows:
            if directories.bard_videos:
                video = directories.bard_videos / row["path"]
            elif not (video := label_directory / "videos" / Path(row["path"]).name).is_file():
                continue
            labels = [ActionLabel(action, surnames.get(jersey)) for action, jersey in parse_actions(row)]
            clips.append(LabeledClip(video.stem, row["split"], ClipInputs(video, log), labels))
    return clips


def parse_actions(clip_row: LabelRow) -> list[tuple[str, str]]:
    """Return (action, jersey) for each entry such as `2pt_made #7 white assist #24`, without the assist."""
    actions = []
    for entry in clip_row["corrected_actions"].split(";"):
        if not (match := re.match(r"\s*(\w+) (#\d+ \w+)", entry)):
            raise InputError(
                f"corrected_actions of {clip_row['path']} contains {entry!r}; "
                "expected an action, a jersey number and a color, such as 'rebound #8 black'."
            )
        actions.append((match[1], match[2]))
    return actions


def resolve_jerseys(clip_rows: Sequence[LabelRow], log_rows: Sequence[LabelRow]) -> dict[str, str]:
    """Return the surname for each jersey, such as `#8 black`, that one game's labels and log determine.

    The logs have no jersey numbers. A jersey is paired with a player if, within a clip's labeled clock
    range, that jersey alone has some action in the labels and that player alone has it in the log.
    A jersey that is paired with several players is omitted. No Courtside code is used.
    """
    surnames_by_jersey: dict[str, set[str]] = defaultdict(set)
    for clip_row in clip_rows:
        labeled_actions, log_events = parse_actions(clip_row), _select_log_rows(clip_row, log_rows)
        for action, jersey in labeled_actions:
            jerseys = {other_jersey for other, other_jersey in labeled_actions if other == action}
            surnames = {row["player_name"] for row in log_events if _get_log_action(row) == action}
            if len(jerseys) == len(surnames) == 1 and all(surnames):
                surnames_by_jersey[jersey] |= surnames
    return {jersey: names.pop() for jersey, names in surnames_by_jersey.items() if len(names) == 1}


def _select_log_rows(clip_row: LabelRow, log_rows: Sequence[LabelRow]) -> list[LabelRow]:
    if not clip_row["first_clock"]:
        return []
    start_clock_s = _parse_clock(clip_row["first_clock"])
    end_clock_s = start_clock_s - float(clip_row["duration_s"])
    return [
        row
        for row in log_rows
        if row["period"] == clip_row["period"]
        and end_clock_s - _CLOCK_MARGIN_S
        <= _parse_clock(row["clock_display"])
        <= start_clock_s + _CLOCK_MARGIN_S
    ]


def _parse_clock(clock: str) -> float:
    minutes, _, seconds = clock.rpartition(":")
    return 60 * int(minutes or 0) + float(seconds)


def _get_log_action(log_row: LabelRow) -> str:
    if log_row["shot_result"]:
        return f"{log_row['action_type']}_{log_row['shot_result'].lower()}"
    return log_row["action_type"]
