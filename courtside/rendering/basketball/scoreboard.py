"""The scoreboard overlay: teams, scores, period, game clock and shot clock, in one of three layouts."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from .drawing import draw_text
from .league import RgbColor, get_team_color

# (left, top, width) of each cell, in cell heights, in the order in which `draw_state` fills them.
_LAYOUTS = (
    ((0, 0, 2.4), (2.4, 0, 1.8), (4.2, 0, 2.4), (6.6, 0, 1.8), (8.4, 0, 2.1), (10.5, 0, 2.7), (13.2, 0, 1.6)),
    ((0, 0, 3.9), (3.9, 0, 2.4), (0, 1, 3.9), (3.9, 1, 2.4), (0, 2, 2.0), (2.0, 2, 2.7), (4.7, 2, 1.6)),
    ((0, 0, 2.4), (2.4, 0, 1.8), (6.0, 0, 2.4), (4.2, 0, 1.8), (0, 1, 2.6), (2.6, 1, 3.4), (6.0, 1, 2.4)),
)
_ALIGNMENTS = ((0.5, 1.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0), (1.0, 1.0))
_WHITE, _BLACK = (250, 250, 250), (16, 16, 20)


class ScoreboardState(NamedTuple):
    period: int
    clock_s: float
    shot_clock_s: float
    home_score: int
    away_score: int


def truncate_clock(clock_s: float) -> float:
    """Truncate `clock_s` as displayed: to whole seconds, or to tenths in the last minute."""
    tenths = math.floor(clock_s * 10 + 1e-6)
    return float(tenths // 10) if tenths >= 600 else tenths / 10


class ScoreboardRenderer:
    def __init__(self, teams: tuple[str, str], size: tuple[int, int], rng: np.random.Generator) -> None:
        self._teams = teams
        self._cell_px = size[0] * rng.uniform(0.034, 0.04)
        cells = np.array(_LAYOUTS[rng.integers(len(_LAYOUTS))]) * self._cell_px
        extent_px = np.array([(cells[:, 0] + cells[:, 2]).max(), cells[:, 1].max() + self._cell_px])
        margin_px = size[0] * rng.uniform(0.015, 0.035)
        cells[:, :2] += (
            margin_px + (size - extent_px - 2 * margin_px) * _ALIGNMENTS[rng.integers(len(_ALIGNMENTS))]
        )
        self._cells = cells.tolist()
        self._panel_colors: tuple[RgbColor, RgbColor] = (
            (_BLACK, _WHITE) if rng.random() < 0.65 else (_WHITE, _BLACK)
        )
        self._uses_ordinals = rng.random() < 0.7

    def draw_state(self, image: Image.Image, state: ScoreboardState) -> None:
        home, away = self._teams
        clock_s = truncate_clock(state.clock_s)
        clock = f"{int(clock_s) // 60}:{int(clock_s) % 60:02d}" if clock_s >= 60 else f"{clock_s:.1f}"
        shot_clock = str(math.ceil(state.shot_clock_s)) if state.shot_clock_s < state.clock_s else ""
        contents = (
            (away, get_team_color(away), _WHITE),
            (str(state.away_score), get_team_color(away, 0.35), _WHITE),
            (home, get_team_color(home), _WHITE),
            (str(state.home_score), get_team_color(home, 0.35), _WHITE),
            (self._format_period(state.period), *self._panel_colors),
            (clock, *self._panel_colors),
            (shot_clock, (58, 58, 66), (255, 205, 60)),
        )
        height = self._cell_px
        for (left, top, width), (text, background, foreground) in zip(self._cells, contents, strict=True):
            image.paste(background, (round(left), round(top), round(left + width), round(top + height)))
            draw_text(image, text, left + width / 2, top + height / 2, 0.74 * height, foreground)

    def _format_period(self, period: int) -> str:
        if period > 4:
            return "OT" if period == 5 else f"{period - 4}OT"
        return ("1st", "2nd", "3rd", "4th")[period - 1] if self._uses_ordinals else f"Q{period}"
