"""The frame size and duration that a file declares for its source video, and checks against a copy."""

from courtside_core.errors import InputError
from courtside_core.tables.table import Table
from courtside_core.video.reader import Video

FrameSize = tuple[int, int]
"""Width and height in pixels."""

SIZE_COLUMNS = ("frame_width", "frame_height")
DURATION_COLUMN = "video_duration_s"

_MAX_FRAME_LENGTH = 65_536
# Encoders round each side to an even number, or 1080 rows to 1088.
_ROUNDING_PX, _ASPECT_RATIO_TOLERANCE = 1, 0.008
# A change of frame rate moves the end by up to one frame of each copy.
_DURATION_TOLERANCE_S = 0.1


def build_frame_size(width: float | None, height: float | None, source: object) -> FrameSize | None:
    """Return the validated size that `source` declares, or None if `width` and `height` are both None."""
    if width is None and height is None:
        return None
    if not (width and height and all(2 <= n <= _MAX_FRAME_LENGTH and n % 1 == 0 for n in (width, height))):
        size_texts = ["blank" if length is None else f"{length:g}" for length in (width, height)]
        raise InputError(
            f"{source}: frame_width is {size_texts[0]} and frame_height is {size_texts[1]}; expected two "
            f"integers from 2 to {_MAX_FRAME_LENGTH:,}, such as 1280 and 720. Correct or clear both."
        )
    return int(width), int(height)


def read_frame_size(table: Table) -> FrameSize | None:
    width, height = (read_constant_column(table, column) for column in SIZE_COLUMNS)
    return build_frame_size(width, height, table.path)


def read_constant_column(table: Table, column: str) -> float | None:
    """Return the value of a table-level `column`, which may be blank in all rows but one, or None."""
    if column not in table.columns:
        return None
    values = sorted(
        {value for value in table.numbers(column, whole=column in SIZE_COLUMNS) if value is not None}
    )
    if len(values) > 1:
        raise InputError(
            f"{table.path}: {column} is both {values[0]:g} and {values[-1]:g}; expected one value, that of "
            "the video on which the table was made. Keep each video's rows in a separate file."
        )
    return values[0] if values else None


def validate_aspect_ratio(size: FrameSize, video_size: FrameSize, source: object) -> None:
    """Raise `InputError` unless a frame of `video_size` can be a resized frame of `size`."""
    tolerance = max(_ASPECT_RATIO_TOLERANCE, 2 * _ROUNDING_PX / min(*size, *video_size))
    if abs(size[0] * video_size[1] / (size[1] * video_size[0]) - 1) > tolerance:
        raise InputError(
            f"{source} was made on a video of {size[0]}x{size[1]}, but this one is {video_size[0]}x"
            f"{video_size[1]}; expected the same aspect ratio. Points cannot be scaled to a copy that is "
            "cropped, rotated or has borders. Use the original video, or a resized copy of it."
        )


def validate_duration(duration_s: float, video: Video, source: object, *, is_editable: bool = True) -> None:
    """Raise `InputError` unless `video` lasts `duration_s`, or is a truncated file of such a video.

    `is_editable` is False if the user cannot change the duration that `source` declares.
    """
    if video.index.is_truncated and video.duration_s < duration_s:
        return
    if abs(video.duration_s - duration_s) > _DURATION_TOLERANCE_S + 1 / video.fps:
        override_hint = (
            f" or, if both start on the same frame, set {DURATION_COLUMN} to {video.duration_s:.2f}"
        )
        raise InputError(
            f"{source} was made on a video of {duration_s:.2f} s, but {video.path} lasts "
            f"{video.duration_s:.2f} s, so their times may be offset. Use the original video"
            f"{override_hint if is_editable else ''}."
        )
