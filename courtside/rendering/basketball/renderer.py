"""The entry point of the basketball renderer: option validation, game selection and atomic output."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from courtside.rendering.validation import reject_user_files, validate_settings
from courtside_core.errors import InputError, OutputError
from courtside_core.files import PathLike, write_directory_atomically
from dataset_scripts.basketball.game_time import QUARTER_COUNT
from dataset_scripts.basketball.periods import PLAYS_SUFFIX, RENDERED_MARKER
from dataset_scripts.basketball.play_by_play import read_game_log

from .game_writer import RenderedGame, write_game
from .synthetic_log import generate_game_log

_QUARTER_S, _OVERTIME_S = 720.0, 300.0
_GAME_ID_PATTERN = re.compile(r"[0-9]{10}")
_FILE_NAME_PATTERN = r"(Q|OT)\d+\.(mp4|json|(plays|ball|clock)\.csv)|(playbyplay|boxscore)\.json"
_DEFAULT_GAME_ID = "9000000000"
_LIMITS = {
    "seed": (0, 999_999),
    "games": (1, 999),
    "periods": (1, 10),
    "period": (1, 10),
    "minutes": (0.1, 12),
    "width": (128, 3840),
    "fps": (1, 120),
}


def render_basketball(
    out: PathLike,
    *,
    seed: int = 0,
    games: int | None = None,
    periods: int | None = None,
    minutes: float | None = None,
    pbp: PathLike | None = None,
    period: int | None = None,
    width: int = 640,
    fps: int = 30,
    score_bug: bool = True,
) -> Path:
    """Render broadcasts with exact labels into the directory `out`, in NBA_Streaming's layout.

    Without `pbp`, it generates `games` games (default 3), each with `periods` periods (default 1) of
    `minutes` minutes (default 0.75). With `pbp`, it renders that log, optionally limited to its first
    `periods` periods or to one `period`, and to the first `minutes` minutes of each period.

    Frames are 16:9 and `width` pixels wide. `width`, `fps` and `score_bug` do not affect the plays.
    Previously rendered games in `out` are replaced.

    Returns:
        The path `out`.

    Raises:
        InputError: If an option or the log is invalid.
        OutputError: If rendering would overwrite files that it did not create.
    """
    options = {"seed": seed, "games": games, "periods": periods, "period": period, "minutes": minutes}
    settings = {name: value for name, value in options.items() if value is not None}
    settings.update(width=width, fps=fps)
    validate_settings(settings, _LIMITS)
    existing_games = {
        path.parent
        for path in Path(out).resolve().glob(f"*/*{PLAYS_SUFFIX}")
        if _GAME_ID_PATTERN.fullmatch(path.parent.name)
    }
    selected_games: Iterable[RenderedGame]
    if pbp is None:
        if period is not None:
            raise InputError("period requires a log, but no pbp is given. Pass pbp, or use periods instead.")
        selected_games = _generate_games(seed, games or 3, periods or 1, 60.0 * (minutes or 0.75))
    else:
        if games is not None or (periods and period):
            raise InputError("pbp specifies a single game: omit games, and pass either periods or period.")
        selected_games = [game := _load_game(pbp, periods, period, minutes)]
        game_directory = Path(out).resolve() / str(game.log.game_id)
        if {*existing_games, game_directory} & set(Path(pbp).resolve().parents):
            raise OutputError(
                f"{pbp} is in a game directory that rendering into {out} replaces. Choose another directory."
            )
        if game_directory not in existing_games and any(game_directory.glob("*")):
            raise OutputError(
                f"{game_directory} contains a game that was not rendered. Choose another directory."
            )
    with write_directory_atomically(out, RENDERED_MARKER) as directory:
        reject_user_files(existing_games, _FILE_NAME_PATTERN)
        for game in selected_games:
            write_game(directory, game, seed, (width, 2 * round(width * 9 / 32)), fps, score_bug)
        # Replace the games of another seed, which would otherwise enter a dataset built from `out`.
        stale_games = [
            path for path in existing_games if not (directory / path.name).exists() and not path.is_symlink()
        ]
        for path in stale_games:
            (directory / path.name).mkdir()
        source = (
            "The games and players are made up." if pbp is None else f"The plays follow {Path(pbp).name}."
        )
        note = f"Rendered by Courtside. No real footage; captions are worded by rule. {source}"
        metadata = {"rendered": True, "sport": "basketball", "note": note, **settings, "score_bug": score_bug}
        (directory / RENDERED_MARKER).write_bytes(msgspec.json.encode(metadata))
    for path in stale_games:
        path.rmdir()
    return Path(out)


def _generate_games(seed: int, game_count: int, period_count: int, period_s: float) -> Iterator[RenderedGame]:
    for game_number in range(1, game_count + 1):
        # No real game ID starts with 9.
        log = generate_game_log(
            f"9{seed:06d}{game_number:03d}",
            period_count,
            period_s,
            np.random.default_rng([seed, game_number]),
        )
        yield RenderedGame(log, dict.fromkeys(range(1, period_count + 1), (period_s, 0.0)))


def _load_game(
    path: PathLike, periods: int | None, period: int | None, minutes: float | None
) -> RenderedGame:
    log = read_game_log(path)
    logged_periods = sorted({play.period for play in log.plays})
    if period is not None and period not in logged_periods:
        raise InputError(
            f"{path} has no plays in period {period}; choose one of {', '.join(map(str, logged_periods))}."
        )
    clock_ranges_s = {}
    for period_number in [period] if period else logged_periods[:periods]:
        first_s = max(play.clock_s for play in log.plays if play.period == period_number)
        start_s = max(first_s, _QUARTER_S if period_number <= QUARTER_COUNT else _OVERTIME_S)
        clock_ranges_s[period_number] = start_s, max(start_s - 60 * minutes, 0) if minutes else 0.0
    # The ID becomes a directory name, so accept only the ten-digit format.
    game_id = log.game_id if _GAME_ID_PATTERN.fullmatch(log.game_id or "") else _DEFAULT_GAME_ID
    return RenderedGame(replace(log, game_id=game_id), clock_ranges_s)
