"""Small synthetic broadcasts with a configurable scoreboard over a moving background."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from courtside_core.video_writer import write_video
from dataset_scripts.basketball.clock.timeline import ClockSeries, filter_live_clock

FPS = 5
SIZE = (480, 270)


@dataclass(frozen=True)
class ScoreboardGraphic:
    """A scoreboard whose `layout` puts the period `beside` the clock, `under` it, or `inline` with it."""

    left: int = 40
    top: int = 215
    layout: str = "beside"
    size: int = 17
    background_color: tuple = (15, 15, 40, 255)
    text_color: tuple = (255, 255, 255)
    periods: tuple = ("1ST", "2ND", "3RD", "4TH", "OT", "2OT")
    last_minute_format: str = "{:.1f}"

    def draw_on_canvas(self, canvas, period, clock_s):
        font, size = ImageFont.load_default(self.size), self.size
        clock = (
            f"{clock_s // 60:.0f}:{clock_s % 60:02.0f}"
            if clock_s >= 60
            else self.last_minute_format.format(clock_s)
        )
        name, shot_clock = self.periods[period - 1], f"{(clock_s + 3) % 24:.0f}"
        words = {
            "beside": [(7, 0, name), (12.5, 0, clock), (16.5, 0, shot_clock)],
            "under": [(7, 0, clock), (7, 1.3, name), (13, 0, shot_clock)],
            "inline": [(11, 0, f"{name} {clock} :{shot_clock}")],
        }[self.layout]
        canvas.rectangle(
            [self.left, self.top, self.left + 18 * size, self.top + 2.9 * size], self.background_color
        )
        for column, row, text in [(2, 0, "AAA 47"), *words]:
            canvas.text(
                (self.left + column * size, self.top + (0.8 + row) * size), text, self.text_color, font, "mm"
            )


def build_running_clock(period, start_s, seconds, speed=1.0):
    """Return (period, clock_s) per frame, in integer seconds, or in tenths during the last minute."""
    remaining_s = [
        round(max(start_s - speed * frame_index / FPS, 0), 1) for frame_index in range(round(seconds * FPS))
    ]
    return [(period, float(int(clock_s)) if clock_s >= 60 else clock_s) for clock_s in remaining_s]


def build_stopped_clock(period, clock_s, seconds):
    return build_running_clock(period, clock_s, seconds, speed=0)


def build_hidden_clock(seconds):
    return [(None, None)] * round(seconds * FPS)


def write_broadcast(path, displayed, scoreboard=ScoreboardGraphic(), caption=lambda frame_index: None):
    """Write a video of the (period, clock_s) pairs `displayed`.

    `scoreboard` may be a function of the frame index. `caption` maps the frame index to additional text, as
    (x, y, size, text).
    """
    blocks = np.random.default_rng(0).integers(40, 200, (18, 64, 3), np.uint8)
    background = np.asarray(Image.fromarray(blocks).resize((2 * SIZE[0], SIZE[1]), Image.Resampling.BICUBIC))

    def iter_frames():
        for frame_index, (period, clock_s) in enumerate(displayed):
            image = Image.fromarray(np.roll(background, 7 * frame_index, axis=1)[:, : SIZE[0]])
            canvas = ImageDraw.Draw(image, "RGBA")
            if period:
                (scoreboard(frame_index) if callable(scoreboard) else scoreboard).draw_on_canvas(
                    canvas, period, clock_s
                )
            if overlay := caption(frame_index):
                x, y, size, text = overlay
                canvas.rectangle([0, y - size, SIZE[0], y + size], "black")
                canvas.text((x, y), text, "white", ImageFont.load_default(size), "lm")
            yield np.asarray(image)

    write_video(path, iter_frames(), FPS, preset="ultrafast")
    return path


def filter_displayed_clock(displayed):
    """Apply `filter_live_clock` to the (period, clock_s) pairs `displayed`."""
    series = ClockSeries(np.arange(len(displayed)) / FPS)
    series.period[:] = [period or 0 for period, _ in displayed]
    series.clock_s[:] = [np.nan if clock_s is None else clock_s for _, clock_s in displayed]
    live_series = filter_live_clock(series)
    return [
        (period or None, None if np.isnan(clock_s) else clock_s)
        for period, clock_s in zip(live_series.period, live_series.clock_s, strict=True)
    ]


def build_blank_rows(displayed):
    return build_hidden_clock(len(displayed) / FPS)
