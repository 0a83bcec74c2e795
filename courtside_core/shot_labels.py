"""Badminton hits, shot labels and rally segmentation, kept free of PyTorch for the label readers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

PLAYER_TOKEN = "[PLAYER]"
SIDES = ("top", "bottom")
SERVES = ("serve", "flick_serve")
# The order of the shot type logits. Saved models depend on it.
SHOT_TYPES = (
    *SERVES,
    "clear",
    "smash",
    "drop",
    "net_shot",
    "block",
    "lift",
    "drive",
    "push",
    "net_kill",
    "press",
)

# The shape of one time step of each cue. Points are (x, y), top player first; pose joints add a score.
CUE_SHAPES = {"positions": (2, 2), "poses": (2, 17, 3), "shuttle": (2,)}

# A longer pause ends a rally: the flight time of the highest clear is below 3 s.
RALLY_GAP_S = 4.0
_MIN_SERVE_PAUSE_S = 1.0

_SHOT_TYPE_ALIASES = {"long_serve": "flick_serve", "high_serve": "flick_serve", "short_serve": "serve"}


@dataclass(frozen=True)
class Hit:
    """A racket contact. `frame` counts from 0 in display order; `side` is `top` (far) or `bottom` (near)."""

    frame: int
    side: str | None = None
    player: str | None = None
    game: int | None = None
    rally: int | None = None


def normalize_label(label: str) -> str:
    """Convert `label` to snake case: `Net Shot` and `net-shot` become `net_shot`."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", label).strip().rstrip(".").lower())


def parse_shot_type(label: str) -> str | None:
    """Return the shot type for a label such as `Net Shot` or `long serve`, or None if it is unknown."""
    name = normalize_label(label)
    name = _SHOT_TYPE_ALIASES.get(name, name)
    return name if name in SHOT_TYPES else None


def starts_rally(pause_s: float, shot_type: str | None = None, *, is_after_cut: bool = False) -> bool:
    """Return whether a hit that occurs `pause_s` seconds after the previous hit starts a new rally.

    Editing shortens the pauses between rallies, so a serve also starts one: after a short pause, or after
    a camera cut, which may have removed a pause of any length.
    """
    return pause_s > RALLY_GAP_S or (shot_type in SERVES and (is_after_cut or pause_s > _MIN_SERVE_PAUSE_S))


def split_rallies(times_s: Sequence[float]) -> list[slice]:
    """Return one slice of the ascending `times_s` per rally, using only the pauses between them."""
    pairs = enumerate(pairwise([-math.inf, *times_s]))
    starts = [index for index, (previous_s, time_s) in pairs if starts_rally(time_s - previous_s)]
    return [slice(start, stop) for start, stop in pairwise([*starts, len(times_s)])]


def assign_rallies(hits: Sequence[Hit], frame_times_s: np.ndarray) -> list[Hit]:
    """Return `hits` sorted by frame. Unless every hit has a `rally`, number the rallies from 0."""
    hits = sorted(hits, key=lambda hit: hit.frame)
    if all(hit.rally is not None for hit in hits):
        return hits
    rallies = split_rallies([frame_times_s[hit.frame] for hit in hits])
    return [replace(hit, rally=index) for index, rows in enumerate(rallies) for hit in hits[rows]]
