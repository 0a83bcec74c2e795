"""Output of one rendered game in NBA_Streaming's layout, with its log and exact labels."""

import csv
import logging
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import itemgetter
from pathlib import Path

import msgspec
import numpy as np

from courtside_core.video_writer import H264Track, open_mp4
from dataset_scripts.basketball.alignment.boundaries import compute_event_window
from dataset_scripts.basketball.clock.clock_file import ClockRow, format_clock_rows
from dataset_scripts.basketball.game_time import format_period
from dataset_scripts.basketball.periods import PLAYS_SUFFIX
from dataset_scripts.basketball.play_by_play.chains import event_chains
from dataset_scripts.basketball.play_by_play.game_log import GameLog
from modeling_nbastream.wording import describe

from .broadcast import BroadcastRenderer, BroadcastSegment, get_play_times, plan_segments
from .drawing import BasketballFrame
from .live_data import build_box_score, build_play_by_play
from .scoreboard import ScoreboardState, truncate_clock

logger = logging.getLogger(__name__)

_KEYFRAME_INTERVAL_S = 2


@dataclass(frozen=True)
class RenderedGame:
    """A game to render. `clock_ranges_s` maps each period to its first and last game clock value."""

    log: GameLog
    clock_ranges_s: dict[int, tuple[float, float]]


def write_game(
    root: Path, game: RenderedGame, seed: int, size: tuple[int, int], fps: int, score_bug: bool
) -> None:
    """Write the directory of `game` under `root`. `size` is (width, height)."""
    directory, clock_ranges_s = root / str(game.log.game_id), game.clock_ranges_s
    directory.mkdir()
    rendered_plays = [
        play
        for play in game.log.plays
        if play.period in clock_ranges_s and play.clock_s >= clock_ranges_s[play.period][1]
    ]
    log = replace(game.log, plays=tuple(rendered_plays))
    (directory / "playbyplay.json").write_bytes(msgspec.json.encode(build_play_by_play(log)))
    (directory / "boxscore.json").write_bytes(msgspec.json.encode(build_box_score(log)))
    game_seed = zlib.crc32(directory.name.encode())
    broadcast = BroadcastRenderer(log, size, score_bug, np.random.default_rng([seed, game_seed, 0]))
    for period, clock_range_s in clock_ranges_s.items():
        segments = plan_segments(log, period, clock_range_s, np.random.default_rng([seed, game_seed, period]))
        scores = [
            (0, 0),
            *((play.home_score, play.away_score) for play in game.log.plays if play.period < period),
        ]
        stem = directory / format_period(period)
        _write_labels(stem, log, segments)
        _write_video(stem, broadcast.render_frames(segments, period, scores[-1], fps), size, fps)
        logger.info("Rendered %s of game %s (%.0f s)", stem.name, directory.name, segments[-1].end_s)


def _write_labels(stem: Path, log: GameLog, segments: list[BroadcastSegment]) -> None:
    times_s = dict(get_play_times(segments))
    events = []
    for chain in event_chains(replace(log, plays=tuple(times_s))):
        if chain.in_dataset:
            start_s, end_s = compute_event_window(
                chain, [times_s[logged_play] for logged_play in chain.plays]
            )
            end_s = min(end_s, round(segments[-1].end_s, 3))
            events.append({"caption": describe(chain.facts), "start_time": start_s, "end_time": end_s})
    events.sort(key=itemgetter("start_time"))
    stem.with_suffix(".json").write_bytes(msgspec.json.encode(events))
    rows = [(logged_play.numbers[0], time_s) for logged_play, time_s in times_s.items()]
    _write_csv(stem.with_suffix(PLAYS_SUFFIX), [("actionNumber", "time_s"), *rows])


def _write_video(
    stem: Path,
    frames: Iterable[tuple[BasketballFrame, ScoreboardState | None]],
    size: tuple[int, int],
    fps: int,
) -> None:
    ball_rows: list[Sequence[object]] = [("frame", "ball_x", "ball_y", "rim_x", "rim_y")]
    clock_rows = []
    with open_mp4(stem.with_suffix(".mp4")) as container:
        track = H264Track(container, size[::-1], Fraction(fps), Fraction(1, fps), "ultrafast", 24)
        # Frequent keyframes make seeking fast. One thread makes the bytes identical on every machine.
        track.stream.codec_context.gop_size = _KEYFRAME_INTERVAL_S * fps
        track.stream.codec_context.thread_count = 1
        for frame_index, (frame, state) in enumerate(frames):
            container.mux(track.encode_rgb(np.asarray(frame.image), frame_index))
            pixels = frame.ball, frame.rim
            ball_rows.append(
                (
                    frame_index,
                    *(
                        f"{coordinate:.1f}" if pixel else ""
                        for pixel in pixels
                        for coordinate in pixel or (0, 0)
                    ),
                )
            )
            displayed_clock = (state.period, truncate_clock(state.clock_s)) if state else (None, None)
            clock_rows.append(ClockRow(frame_index / fps, *displayed_clock))
        container.mux(track.flush_encoder())
    _write_csv(stem.with_suffix(".ball.csv"), ball_rows)
    stem.with_suffix(".clock.csv").write_text(format_clock_rows(clock_rows), encoding="utf-8", newline="")


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
