"""Discovery of annotations, logs, rosters, videos and clock files in a source directory.

NBA_Streaming's current layout is `<game>/Q1.json`, and its legacy layout is `<game>_Q1.json`.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from courtside_core.errors import InputError, OutOfMemoryError
from courtside_core.tables.reader import TABLE_SUFFIXES
from dataset_scripts.basketball.periods import RENDERED_MARKER, VIDEO_SUFFIXES
from dataset_scripts.basketball.play_by_play import read_game_log, read_game_logs
from dataset_scripts.basketball.play_by_play.game_log import GameLog, sanitize_game_id
from dataset_scripts.basketball.rosters import read_roster
from dataset_scripts.folder import MANIFEST_FILENAME
from dataset_scripts.report import ConversionReport
from modeling_nbastream.text.roster import Roster

PeriodKey = tuple[str, int]

_MAX_DEPTH = 3
_PERIOD_STEM = re.compile(
    r"(?:(?P<game>.+)[_ -])?(?:Q(?P<quarter>[1-4])|OT(?P<overtime>[1-9]?))", re.IGNORECASE
)
_ROSTER_WORDS = ("roster", "box")
_LOG_WORDS = ("playbyplay", "play_by_play", "pbp")
# In order of preference: unlike a log, a box score has full names and the players without any play.
_ROSTER_SOURCE_WORDS = (*_ROSTER_WORDS, *_LOG_WORDS)
_TABLE_SUFFIXES = (".json", *TABLE_SUFFIXES)
_CLOCK_SUFFIXES = tuple(f".clock{suffix}" for suffix in TABLE_SUFFIXES)


def list_source_files(directory: Path) -> list[Path]:
    """List the files under `directory`, following symlinks, except hidden files and converted datasets."""
    return sorted(_walk_directory(directory, _MAX_DEPTH))


def _walk_directory(directory: Path, depth: int) -> Iterator[Path]:
    for entry in directory.iterdir():
        # Excel creates the lock file `~$NAME` beside an open workbook.
        if entry.name.startswith((".", "__MACOSX", "~$")):
            continue
        if not entry.is_dir():
            yield entry
        elif depth > 1 and not (entry / MANIFEST_FILENAME).exists():
            yield from _walk_directory(entry, depth - 1)


def find_period_files(files: list[Path], suffixes: Collection[str]) -> dict[PeriodKey, list[Path]]:
    """Group the `files` that end in one of `suffixes` by (game, period), with the current layout first."""
    matches = defaultdict(list)
    for file in files:
        suffix = next((suffix for suffix in suffixes if file.name.lower().endswith(suffix)), None)
        if match := suffix and _PERIOD_STEM.fullmatch(file.name[: -len(suffix)]):
            game = sanitize_game_id(match["game"] or normalize_path(file).parent.name)
            period = int(match["quarter"]) if match["quarter"] else 4 + int(match["overtime"] or 1)
            matches[game, period].append(file)
    return {key: sorted(paths, key=lambda path: len(path.stem)) for key, paths in matches.items()}


def normalize_path(path: Path) -> Path:
    """Return `path` as an absolute path without `..`, leaving symlinks unresolved."""
    return Path(os.path.normpath(path.absolute()))


def match_roster_files(games: Iterable[str], files: list[Path]) -> dict[str, Path]:
    """Map each ID in `games` to the highest-ranked of `files` with that ID in its name or directory."""
    files_by_word: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for file in sorted(files, key=lambda file: (_get_roster_rank(file), file)):
        words = _normalize_words(f"{normalize_path(file).parent.name} {file.stem}")
        for word in words.split():
            files_by_word[word].append((words, file))
    matches = {}
    for game in games:
        name = _normalize_words(game)
        candidates = min((files_by_word[word] for word in name.split()), key=len, default=[])
        if best_file := next((file for words, file in candidates if name in words), None):
            matches[game] = best_file
    return matches


def _normalize_words(name: str) -> str:
    """Return the words of `name`, each enclosed in spaces and without leading zeros."""
    return "".join(f" {word.lstrip('0') or 0} " for word in re.findall(r"[^\W_]+", name.casefold()))


def find_roster_candidates(files: list[Path], *, any_name: bool) -> list[Path]:
    """Return the `files` that may be rosters. Unless `any_name`, the name must have a roster keyword."""
    return [
        file
        for file in files
        if file.suffix.lower() in _TABLE_SUFFIXES
        and file.name != RENDERED_MARKER
        and not _PERIOD_STEM.fullmatch(file.name.partition(".")[0])
        and (any_name or _get_roster_rank(file) < len(_ROSTER_SOURCE_WORDS))
    ]


def _get_roster_rank(file: Path) -> int:
    return next(
        (rank for rank, word in enumerate(_ROSTER_SOURCE_WORDS) if word in file.name.lower()),
        len(_ROSTER_SOURCE_WORDS),
    )


def select_annotation_file(paths: list[Path]) -> tuple[Path, list[Path]]:
    """Return the preferred file among one period's `paths`, and the legacy-layout files it supersedes."""
    preferred_path, *other_paths = paths
    if other_paths and len(other_paths[0].stem) == len(preferred_path.stem):
        raise InputError(
            f"{preferred_path} and {other_paths[0]} describe the same period. Remove one of them."
        )
    return preferred_path, other_paths


class GameVideo(NamedTuple):
    """A `video` with its optional `clock` file. If `period` is None, the clock determines the periods."""

    video: Path
    period: int | None = None
    clock: Path | None = None


@dataclass(frozen=True)
class LoggedGame:
    name: str
    log: GameLog
    videos: Sequence[GameVideo] = ()


def get_game_name(log: GameLog, path: Path) -> str:
    """Return the game ID of `log`, else the stem of `path`, or its directory name if the stem is generic."""
    return log.game_id or sanitize_game_id(
        normalize_path(path).parent.name if _is_in_game_directory(path) else path.stem
    )


def iter_logged_games(
    directory: Path, roster: Roster | None, report: ConversionReport
) -> Iterator[LoggedGame]:
    """Yield the games in `directory`. `roster` is the default for games without a box score.

    Tables that are not logs are added to `report.skipped`.
    """
    files = list_source_files(directory)
    tables = [
        file
        for file in find_roster_candidates(files, any_name=True)
        if not file.name.endswith(_CLOCK_SUFFIXES)
    ]
    rosters = [file for file in tables if any(word in file.name.lower() for word in _ROSTER_WORDS)]
    logs = _read_logs(sorted(set(tables) - set(rosters)), roster, report)
    rosters_by_game, rosters_by_directory = (
        match_roster_files(logs, rosters),
        {file.parent: file for file in reversed(rosters)},
    )
    videos = _VideoIndex(files)
    for name, (log, path, is_single_game) in logs.items():
        box_score = rosters_by_game.get(name) or (
            rosters_by_directory.get(path.parent) if _is_in_game_directory(path) else None
        )
        if box_score and is_single_game:
            log = read_game_log(path, read_roster(box_score))
        yield LoggedGame(name, log, videos.find_videos(name, path, is_single_game))


def _is_in_game_directory(log_path: Path) -> bool:
    return log_path.stem.lower() in (*_LOG_WORDS, "log")


def _read_logs(
    paths: list[Path], roster: Roster | None, report: ConversionReport
) -> dict[str, tuple[GameLog, Path, bool]]:
    """Map each game name to (log, path, whether the file contains only that game)."""
    games: dict[str, tuple[GameLog, Path, bool]] = {}
    for path in paths:
        try:
            logs = read_game_logs(path, roster)
        except (InputError, OutOfMemoryError) as error:
            report.skipped["files that cannot be read as a play-by-play"].append(str(error))
            continue
        for log in logs:
            if (name := get_game_name(log, path)) in games:
                raise InputError(f"{games[name][1]} and {path} are both logs of game {name}. Keep one.")
            games[name] = log, path, len(logs) == 1
    return games


class _VideoIndex:
    """Per-period and full-game videos, indexed by game name and by parent directory."""

    def __init__(self, files: list[Path]) -> None:
        self._periods: dict[str | Path, dict[int | None, Path]] = defaultdict(dict)
        self._full_games: dict[str | Path, Path] = {}
        for (game, period), (video, *_) in find_period_files(files, VIDEO_SUFFIXES).items():
            self._periods[game][period] = self._periods[video.parent][period] = video
        for video in reversed(files):
            if video.suffix.lower() in VIDEO_SUFFIXES:
                self._full_games[sanitize_game_id(video.stem)] = self._full_games[video.parent] = video

    def find_videos(self, name: str, log_path: Path, is_single_game: bool) -> list[GameVideo]:
        """Return the per-period videos of the game `name`, else one video named after the game or its log."""
        keys: list[str | Path] = [name]
        if is_single_game:
            keys.append(
                log_path.parent if _is_in_game_directory(log_path) else sanitize_game_id(log_path.stem)
            )
        matches = {period: video for key in reversed(keys) for period, video in self._periods[key].items()}
        if not matches and (full_game := next(filter(None, map(self._full_games.get, keys)), None)):
            matches = {None: full_game}
        return [GameVideo(video, period, _find_clock_file(video)) for period, video in matches.items()]


def _find_clock_file(video: Path) -> Path | None:
    return next(filter(Path.is_file, map(video.with_suffix, _CLOCK_SUFFIXES)), None)
