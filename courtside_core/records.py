"""The timed records that Courtside outputs.

Frame indices count from 0, and seconds from the first displayed frame.
"""

import re
from dataclasses import Field, dataclass
from typing import Any, ClassVar, Protocol

_SIDE_LABELS = {"top": "Far player", "bottom": "Near player"}
_DIRECTION_PATTERNS = {
    "cross-court": re.compile(r"\bcross[\s-]*court\b", re.IGNORECASE),
    "straight": re.compile(r"\bstraight\b", re.IGNORECASE),
}
_MAX_NAME_LENGTH = 40
_MIN_READING_TIME_S = 1.0
_READING_RATE_CPS = 17


class TimedRecord(Protocol):
    """A dataclass of JSON-compatible values that provides its subtitle text and time span."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def subtitle(self) -> str: ...

    @property
    def subtitle_span_s(self) -> tuple[float, float]:
        """The preferred (start, end) of the subtitle, which `SubtitleScheduler` may adjust."""


@dataclass(frozen=True)
class Shot:
    """A badminton shot. `frame` is the hit, and `side` is `top` or `bottom`.

    `x` and `y` are the hitter's feet, in pixels of a `frame_width` x `frame_height` frame. That size and
    `video_duration_s` describe the captioned video, so that a reader can validate another copy of it.
    """

    frame: int
    start_s: float
    end_s: float
    rally: int
    side: str | None
    shot_type: str | None
    confidence: float | None
    text: str
    game: int | None = None
    player: str | None = None
    x: float | None = None
    y: float | None = None
    frame_width: int | None = None
    frame_height: int | None = None
    video_duration_s: float | None = None

    @property
    def subtitle(self) -> str:
        """A text short enough to read before the next shot, such as `Axelsen: smash, cross-court`."""
        description = (self.shot_type or "shot").replace("_", " ")
        directions = [key for key, pattern in _DIRECTION_PATTERNS.items() if pattern.search(self.text)]
        # A text with both directions also describes another shot, so the direction is ambiguous.
        if len(directions) == 1:
            description += f", {directions[0]}"
        name = " ".join((self.player or "").split()) or _SIDE_LABELS.get(self.side or "")
        if not name:
            return description.capitalize()
        name = name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 3] + "..."
        return f"{name}: {description}"

    @property
    def subtitle_span_s(self) -> tuple[float, float]:
        return self.start_s, max(self.end_s, self.start_s + _MIN_READING_TIME_S)


@dataclass(frozen=True)
class Commentary:
    """A basketball event. `emitted_s` is when its text appears; `players` lists those named, in order."""

    start_s: float
    end_s: float
    emitted_s: float
    event_type: str
    action: str | None
    players: tuple[str, ...]
    confidence: float | None
    text: str
    period: int | None = None
    clock_s: float | None = None
    team: str | None = None
    score: str | None = None

    @property
    def subtitle(self) -> str:
        """The text with team and score: `OKC: L. Dort makes a layup two-pointer. (HOU 7 - OKC 9)`."""
        is_team_play = not self.players and f"{self.team}" in self.text
        team = f"{self.team}: " if self.team and not is_team_play else ""
        return f"{team}{self.text} ({self.score})" if self.score else f"{team}{self.text}"

    @property
    def subtitle_span_s(self) -> tuple[float, float]:
        return self.emitted_s, self.emitted_s + _MIN_READING_TIME_S + len(self.subtitle) / _READING_RATE_CPS
