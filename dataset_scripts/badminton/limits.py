"""Upper bounds on annotation values, which prevent invalid input from causing excessive allocations."""

from typing import Annotated

import msgspec

from courtside_core.errors import InputError

# The frame count of about two days of video at 60 fps.
MAX_FRAME = 10_000_000
MAX_FPS = 300
# A long match has 2,500 hits and, with their types, sides and landings, 8,000 marks.
MAX_HITS = 50_000
MAX_MARKS = 500_000
MAX_TEXT_LENGTH = 10_000
# BFMD's pose files reach 193 MB. A table with poses for two hours at 60 fps takes 280 MB.
MAX_TRACK_JSON_BYTES = 1_000_000_000
MAX_TRACK_TABLE_BYTES = 400_000_000

# Constrained types, which msgspec validates while decoding.
FrameIndex = Annotated[int, msgspec.Meta(ge=-MAX_FRAME, le=MAX_FRAME)]
Fps = Annotated[float, msgspec.Meta(ge=1, le=MAX_FPS)]
PixelCoordinate = Annotated[float, msgspec.Meta(ge=-100_000, le=100_000)]
PixelLength = Annotated[float, msgspec.Meta(ge=1, le=100_000)]
BoundedCount = Annotated[int, msgspec.Meta(ge=-1, le=1_000_000)]
BoundedText = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]


def validate_hit_count(count: int, location: object) -> None:
    if count > MAX_HITS:
        raise InputError(
            f"{location} has more than {MAX_HITS:,} hits, the limit for one video. Check that it lists "
            "hits, not every frame, or split the video."
        )
