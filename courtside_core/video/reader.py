"""Frame-exact reading of video files.

Frame indices count from 0 in display order. Times are in seconds from the first displayed frame, and come
from timestamps.
"""

import logging
from collections import Counter
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from av import VideoFrame
from numpy.typing import ArrayLike, NDArray

from courtside_core.errors import InputError, VideoError
from courtside_core.files import PathLike

from .container import MAX_FRAME_PIXELS
from .decoder import CorruptFrameError, FrameDecoder
from .index import VideoIndex, build_index
from .pixels import PixelConverter, Pixels, Size

logger = logging.getLogger(__name__)

FrameIndices = Sequence[int] | NDArray[np.integer]
SizeSpec = Size | Callable[[Size], Size] | None
"""(height, width), a function that maps the source size to it, or None for the source size."""

# Matroska rounds timestamps to 1 ms, which affects both a frame's time and a query derived from another
# frame's time.
_TIE_TOLERANCE_S = 0.00125


@dataclass(frozen=True)
class Frame:
    """A decoded frame. `pixels` is uint8: H x W x 3 in RGB, or H x W in grayscale."""

    index: int
    time_s: float
    pixels: Pixels


class Video:
    """A local video file. Every read returns the same upright RGB frames as a sequential decode.

    Each read or iterator opens a separate file handle, so reads can be interleaved, and an idle `Video` can
    be pickled or forked. A `size` argument is the (height, width) of the upright frame.

    Attributes:
        times_s: Display time of each frame; the first is 0.
        fps: Average frame rate. Use `times_s` and `frames_at` to convert between indices and seconds.
        width, height: Size of the upright first frame, in stored pixels. Frames of another size are scaled
            to it.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.index = _load_index(self.path)
        self.times_s = self.index.times_s
        self.frame_count = len(self.times_s)
        self.height, self.width = self.index.height, self.index.width
        span_s = float(self.times_s[-1])
        self.duration_s = round(span_s + self.index.last_frame_duration_s, 9)
        self.fps = round((self.frame_count - 1) / span_s if span_s else 1 / self.duration_s, 9)
        self._decoders: set[FrameDecoder] = set()
        self._closed = False
        if self.index.is_truncated:
            logger.warning("%s is truncated: only the first %.2f s are present.", self.path, self.duration_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file handles of unfinished iterators. Times and sizes remain available."""
        self._closed = True
        for decoder in list(self._decoders):
            decoder.close()

    def frames_at(self, times_s: ArrayLike) -> NDArray[np.int64]:
        """Return the index of the frame nearest to each of `times_s`, in the same shape.

        Times outside the video map to the first or last frame. Ties resolve to the earlier frame.
        """
        times = np.asarray(times_s, np.float64)
        if np.isnan(times).any():
            raise InputError(f"times_s for {self.path} contains NaN; expected a number of seconds.")
        return np.asarray(np.searchsorted(self._boundaries_s, times), np.int64)

    @cached_property
    def _boundaries_s(self) -> NDArray[np.float64]:
        intervals_s = np.diff(self.times_s)
        return self.times_s[:-1] + intervals_s / 2 + np.minimum(_TIE_TOLERANCE_S, intervals_s / 4)

    def read(self, indices: FrameIndices, size: Size | None = None) -> Pixels:
        """Return the frames at `indices` (any order, repeats allowed) as uint8, N x H x W x 3."""
        frame_indices, size = self._validate_indices(indices), resolve_size(size, (self.height, self.width))
        frames = np.empty((len(frame_indices), *size, 3), np.uint8)
        positions: dict[int, list[int]] = {}
        for position, index in enumerate(frame_indices):
            positions.setdefault(index, []).append(position)
        for index, pixels in self._iter_rgb_frames(sorted(positions), size):
            frames[positions[index]] = pixels
        return frames

    def clips(
        self, index_lists: Iterable[FrameIndices], size: Size | None = None
    ) -> Generator[tuple[int, Pixels], None, None]:
        """Read all clips in one pass, and yield (position in `index_lists`, frames) as each one ends.

        Each frame is converted once, and cached until the last clip that contains it.
        """
        clips = [self._validate_indices(indices) for indices in index_lists]
        return self._iter_clips(clips, resolve_size(size, (self.height, self.width)))

    def stream(
        self, size: Size | None = None, *, grey: bool = False, indices: FrameIndices | None = None
    ) -> Generator[Frame, None, None]:
        """Yield all frames, or those at `indices`, in display order; in grayscale if `grey`.

        At a corrupt frame, log a warning and skip to the next keyframe.
        """
        convert = PixelConverter(self.index.orientation, resolve_size(size, (self.height, self.width)), grey)
        for index, decoded_frame in self.decoded(indices):
            yield Frame(index, float(self.times_s[index]), np.ascontiguousarray(convert(decoded_frame)))

    def brightness(self, indices: FrameIndices) -> Iterator[Frame]:
        """Yield the frames at `indices`, in order, as H x W views of the luma plane, without conversion.

        Values may be in limited range (16 to 235). Corrupt frames are skipped as in `stream`.
        """
        convert = PixelConverter(self.index.orientation, (self.height, self.width), gray=True)
        for index, decoded_frame in self.decoded(indices):
            yield Frame(index, float(self.times_s[index]), convert.get_luma(decoded_frame))

    def decoded(
        self, indices: FrameIndices | None = None, *, start: int = 0
    ) -> Iterator[tuple[int, VideoFrame]]:
        """Yield (index, unconverted PyAV frame) for all frames or those at `indices`, from `start` on."""
        requested_indices = None if indices is None else set(self._validate_indices(indices))
        keyframes = self.index.frame_to_keyframe
        resume_index = start
        with self._open_decoder(requested_indices) as decoder:
            for index in range(self.frame_count) if requested_indices is None else sorted(requested_indices):
                if index < resume_index:
                    continue
                self._check_open()
                try:
                    frame = decoder.decode(index)
                except CorruptFrameError:
                    resume_index = int(np.searchsorted(keyframes, keyframes[index], side="right"))
                    logger.warning(
                        "%s is corrupt at %.2f s: skipping frames %d to %d.",
                        *(self.path, self.times_s[index], index, resume_index - 1),
                    )
                else:
                    yield index, frame

    def _iter_clips(self, clips: list[list[int]], size: Size) -> Generator[tuple[int, Pixels], None, None]:
        use_counts = Counter(index for clip in clips for index in clip)
        rgb_frames = self._iter_rgb_frames(sorted(use_counts), size)
        cache: dict[int, Pixels] = {}
        spans = [(max(clip, default=-1), min(clip, default=-1)) for clip in clips]
        try:
            for position in sorted(range(len(clips)), key=spans.__getitem__):
                frames = np.empty((len(clips[position]), *size, 3), np.uint8)
                for offset, index in enumerate(clips[position]):
                    while index not in cache:
                        cache.update([next(rgb_frames)])
                    use_counts[index] -= 1
                    frames[offset] = cache[index] if use_counts[index] else cache.pop(index)
                yield position, frames
        finally:
            rgb_frames.close()

    def _iter_rgb_frames(
        self, sorted_indices: list[int], size: Size
    ) -> Generator[tuple[int, Pixels], None, None]:
        convert = PixelConverter(self.index.orientation, size)
        with self._open_decoder(set(sorted_indices)) as decoder:
            for index in sorted_indices:
                self._check_open()
                yield index, convert(decoder.decode(index))

    @contextmanager
    def _open_decoder(self, requested: Container[int] | None) -> Iterator[FrameDecoder]:
        decoder = FrameDecoder(self.path, self.index, requested)
        self._decoders.add(decoder)
        try:
            yield decoder
        finally:
            decoder.close()
            self._decoders.discard(decoder)

    def _check_open(self) -> None:
        if self._closed:
            raise VideoError(f"{self.path} is closed. Finish reading inside the `with` block.")

    def _validate_indices(self, indices: FrameIndices) -> list[int]:
        array = np.asarray(indices)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise InputError(
                f"indices for {self.path} has dtype {array.dtype} and shape {array.shape}; "
                "expected a flat list of integers. Use `frames_at` to convert seconds to indices."
            )
        invalid_indices = array[(array < 0) | (array >= self.frame_count)]
        if invalid_indices.size:
            error_hint = (
                " The file is truncated: copy or download it again." if self.index.is_truncated else ""
            )
            raise VideoError(
                f"{self.path} has no frame {invalid_indices[0]}: "
                f"expected an index from 0 to {self.frame_count - 1}.{error_hint}"
            )
        return array.tolist()


def resolve_size(size: SizeSpec, source_size: Size) -> Size:
    """Return the validated (height, width) that `size` specifies for a source of `source_size`."""
    resolved_size = source_size if size is None else size(source_size) if callable(size) else size
    if (
        len(resolved_size) != 2
        or min(resolved_size) < 1
        or resolved_size[0] * resolved_size[1] > MAX_FRAME_PIXELS
    ):
        raise InputError(
            f"size is {resolved_size}; expected (height, width), from 1x1 up to 8192x8192 pixels."
        )
    return int(resolved_size[0]), int(resolved_size[1])


def read_frames(path: PathLike, indices: FrameIndices) -> Pixels:
    """Return the frames at the 0-based `indices` of the video at `path` as uint8 RGB, N x H x W x 3."""
    with Video(path) as video:
        return video.read(indices)


def _load_index(path: Path) -> VideoIndex:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return build_index(path)  # Raises a VideoError that states the cause.
    return _build_index_cached(
        path, (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)
    )


@lru_cache(maxsize=4)
def _build_index_cached(path: Path, file_state: tuple[int, ...]) -> VideoIndex:
    """Cache the index by `file_state`: indexing reads the entire file, and a job often reopens a video."""
    return build_index(path)
