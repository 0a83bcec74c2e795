"""The recordings of a split with their true events, and their lookup by game, period or path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from courtside.evaluation.shared.prediction_files import format_examples
from courtside_core.errors import InputError
from dataset_scripts.basketball.game_time import parse_period
from dataset_scripts.basketball.periods import (
    AnnotatedEvent,
    GamePeriod,
    TimeSpan,
    group_periods_by_video,
    load_periods,
)
from dataset_scripts.folder import ConvertedDataset
from modeling_nbastream.text.roster import Roster

_PERIOD_IN_PATH = re.compile(r"(?<![a-z0-9])(?:q|ot)[0-9]{1,2}(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Recording:
    """One video and its periods: usually one, or a full game. Times are relative to the video."""

    name: str
    game: str
    periods: tuple[int, ...]
    video_name: str | None
    video: Path | None
    ball: Path | None
    roster: Roster
    events: list[AnnotatedEvent]
    duration_s: float | None = None
    unlogged_spans: tuple[TimeSpan, ...] = ()


def load_recordings(dataset: ConvertedDataset, split: str) -> list[Recording]:
    """Load all recordings of `split`, including those without timed events."""
    return [_build_recording(periods) for periods in group_periods_by_video(load_periods(dataset, split))]


def _build_recording(periods: list[GamePeriod]) -> Recording:
    first_period, events = periods[0], [event for period in periods for event in period.events]
    period_numbers = tuple(period.period for period in periods)
    return Recording(
        first_period.name,
        first_period.game,
        period_numbers,
        first_period.video_name,
        first_period.video,
        first_period.ball,
        first_period.roster,
        events,
        first_period.duration_s,
        first_period.unlogged_spans,
    )


def select_recordings(recordings: Sequence[Recording], only: Sequence[str], split: str) -> list[Recording]:
    """Return the `recordings` with events, filtered by the games or periods (`GAME/Q1`) in `only`."""
    selected_recordings = set() if only else set(recordings)
    for name in only:
        game, _, period = name.partition("/")
        if not (
            matching_recordings := filter_recordings(
                recordings, game, parse_period_number(period, "--only") if period else None
            )
        ):
            raise InputError(
                f"--only is {name!r}, but the {split} split has only {format_recording_names(recordings)}."
            )
        selected_recordings.update(matching_recordings)
    if not (
        scored_recordings := [
            recording for recording in recordings if recording in selected_recordings and recording.events
        ]
    ):
        raise InputError(
            f"No event of the {split} split{' in ' + ', '.join(only) if only else ''} has a start and an end "
            "in a video. Choose another --split, or convert the dataset with its videos."
        )
    return scored_recordings


def format_recording_names(recordings: Sequence[Recording]) -> str:
    return format_examples([recording.name for recording in recordings])


def parse_period_number(period: str | int, location: object) -> int:
    """Parse `period` as a 1-based period number: `3` and `Q3` are 3, and `OT1` is 5."""
    if (period_number := parse_period(str(period))) is None:
        raise InputError(
            f"{location}: the period is {period!r}; expected a number, or a name like Q1 or OT1."
        )
    return period_number


def filter_recordings(
    recordings: Sequence[Recording], game: str | None, period: int | None
) -> list[Recording]:
    """Filter `recordings` by `game` and `period`, if not None.

    Leading zeros in `game` are ignored, because spreadsheets drop them.
    """
    return [
        recording
        for recording in recordings
        if (game is None or game.strip().lstrip("0").casefold() == recording.game.lstrip("0").casefold())
        and (period is None or period in recording.periods)
    ]


def infer_game_and_period(recordings: Sequence[Recording], path: str) -> tuple[str | None, int | None]:
    """Infer (game, period) from a `path` such as `0022500001/Q1.csv`, or one named after a video."""
    file = PureWindowsPath(path)  # Splits at both path separators.
    stem_matches = [
        recording
        for recording in recordings
        if recording.video_name and PureWindowsPath(recording.video_name).stem == file.stem
    ]
    period_match = _PERIOD_IN_PATH.search(file.stem)
    # Every game has a `Q1.mp4`, so that name does not identify a game.
    if len(stem_matches) == 1 and not (period_match and period_match[0] == file.stem):
        return stem_matches[0].game, stem_matches[0].periods[0]
    games = [
        game
        for part in (file.stem, file.parent.name)
        for game in sorted({recording.game for recording in recordings}, key=len, reverse=True)
        if re.search(rf"(?<![^\W_]){re.escape(game)}(?![^\W_])", part, re.IGNORECASE)
    ]
    return games[0] if games else None, parse_period_number(period_match[0], path) if period_match else None
