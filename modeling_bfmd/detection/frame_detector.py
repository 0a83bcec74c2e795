"""Per-frame detection of the court view, the players and the shuttle, with minimal pixel processing."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from operator import itemgetter

import numpy as np
import torch
from av import VideoFrame
from torch import Tensor

from courtside_core.heatmap_tracker import CELL_SIZE, HeatmapTracker, find_peaks
from courtside_core.nn.threads import limit_torch_threads
from courtside_core.video.deduplication import DistinctFrame, iter_distinct_frames
from courtside_core.video.pixels import PixelConverter, Pixels, resize_gray_images
from courtside_core.video.reader import Frame, Video

_CHUNK_FRAMES, _CANDIDATE_COUNT = 48, 4
# Frames between two probes that both detect no court are skipped; they are buffered until the second probe.
_PROBE_INTERVAL_S, _MAX_GROUP_FRAMES, _NO_COURT_LOGIT = 1.0, 30, -2.0
_MAX_UNCONVERTED_PIXELS = 30 * 1440 * 2560
# Full frames are searched at this interval, and the frames between only in windows around their candidates.
# On the development rallies this misses 0.2% of the shuttles and uses less than half the computation.
_FULL_SEARCH_INTERVAL_S, _MIN_SEED_PROBABILITY = 0.13, 0.1
# Size and stride of the search windows, in tracker input pixels. Windows are aligned to the network's total
# stride, so their outputs match those of the full frame.
_WINDOW_SIZE, _WINDOW_STRIDE = 160, 32
_BACKGROUND_LOGIT = -20.0
# A cut changes `_CUT_RATIO` times more court pixels than the neighboring frames do, because the players'
# positions are discontinuous. In the development rallies, continuous play reaches a ratio of 1.8, and 95% of
# the cuts exceed 2.3.
_CUT_RATIO, _PIXEL_CHANGE_THRESHOLD, _BASELINE_CHANGE = 2.1, 24, 0.002
# A larger batch does not fit in the CPU cache.
_CPU_BATCH_PIXELS = 700_000
# `get_cpu_capability` follows ATEN_CPU_CAPABILITY, with which users restrict PyTorch to AVX2.
_CPU_HAS_BFLOAT16 = (
    torch.cpu.get_capabilities().get("avx512_bf16") and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


@dataclass(frozen=True)
class FrameDetections:
    """One frame's candidates as (x, y, probability), with coordinates in frame heights.

    Attributes:
        repeat_count: The number of following frames that this one represents.
        shuttle: The shuttle candidates, K x 3.
        feet: The foot candidates, 2 x K x 3, top player first. None on frames that the player tracker skips.
    """

    frame: int
    repeat_count: int
    time_s: float
    shuttle: np.ndarray
    feet: np.ndarray | None


@dataclass(frozen=True)
class ScanPosition:
    """A position from which a resumed scan produces the same chunks as an uninterrupted one."""

    frame: int
    is_after_break: bool = False
    is_inside_segment: bool = False


@dataclass(frozen=True)
class FrameChunk:
    """Consecutive frames with their margins; empty in a break. `next_position` is None at a segment's end."""

    frames: list[DistinctFrame]
    frames_read: int
    next_position: ScanPosition | None


class FrameDetector:
    """Runs the small player tracker first, and the shuttle tracker only on frames that show the court."""

    def __init__(self, shuttle: HeatmapTracker, players: HeatmapTracker) -> None:
        self.shuttle, self.players = shuttle, players
        self._stride = round(shuttle.config.rate_hz / players.config.rate_hz)
        self._margin = max(shuttle.config.context_frames, self._stride * players.config.context_frames)

    def iter_chunks(self, video: Video, start: ScanPosition | None = None) -> Iterator[FrameChunk]:
        """Yield the chunks of `video`, from its beginning or from `start`, a chunk's `next_position`."""
        convert = _create_converter(video, self.shuttle)
        start = start or ScanPosition(0)
        is_padded = not start.is_inside_segment
        for is_break, groups in groupby(self._iter_probed_groups(video, start, convert), itemgetter(0)):
            if is_break:
                for _, frames in groups:
                    next_frame = frames[-1][0] + 1
                    yield FrameChunk([], next_frame, ScanPosition(next_frame, is_after_break=True))
                continue
            converted_frames = (
                Frame(index, float(video.times_s[index]), _convert_frame(frame, convert))
                for _, frames in groups
                for index, frame in frames
            )
            distinct_frames = iter_distinct_frames(converted_frames, self.shuttle.config.rate_hz)
            yield from _split_into_chunks(distinct_frames, self._margin, is_padded)
            is_padded = True

    def _iter_probed_groups(
        self, video: Video, start: ScanPosition, convert: PixelConverter
    ) -> Iterator[tuple[bool, list[tuple[int, VideoFrame | Pixels]]]]:
        """Yield groups of frames, each with whether the court is absent at both of its ends.

        Frames stay unconverted, since a break needs no pixels, unless a group would take too much memory.
        """
        convert_probe = _create_converter(video, self.players)
        group_size = int(np.clip(video.fps * _PROBE_INTERVAL_S, 1, _MAX_GROUP_FRAMES))
        is_large = group_size * video.height * video.width > _MAX_UNCONVERTED_PIXELS
        was_break = start.is_after_break
        # Grouped by index, so that a resumed scan probes the same frames.
        for _, decoded_frames in groupby(
            video.decoded(start=start.frame), lambda pair: pair[0] // group_size
        ):
            group: list[tuple[int, VideoFrame | Pixels]] = []
            for index, frame in decoded_frames:
                group.append((index, _convert_frame(frame, convert) if is_large else frame))
            with torch.inference_mode(), limit_torch_threads():
                _, view_logit = _run_tracker(
                    self.players, [[convert_probe(frame)] * self.players.config.planes]
                )
            is_break = bool(view_logit < _NO_COURT_LOGIT)
            yield was_break and is_break, group
            was_break = is_break

    @torch.inference_mode()
    def detect_targets(self, chunk: list[DistinctFrame]) -> list[FrameDetections | None]:
        """Return detections for the frames of `chunk` that show the court. None marks a cut or a break."""
        if not chunk:
            return [None]
        row_indices = np.arange(self._margin, len(chunk) - self._margin)
        player_rows = row_indices[:: self._stride].tolist()
        feet, in_view = self._detect_players(chunk, player_rows)
        feet_by_row = dict(zip(player_rows, feet, strict=True))
        court_rows = row_indices[in_view.repeat(self._stride)[: len(row_indices)]]
        runs = [
            run.tolist()
            for run in np.split(court_rows, np.flatnonzero(np.diff(court_rows) > 1) + 1)
            if len(run)
        ]
        detections = {
            row: FrameDetections(frame.index, frame.repeat_count, frame.time_s, shuttle, feet_by_row.get(row))
            for run in runs
            for row, frame, shuttle in zip(
                run, chunk[run[0] :], self._detect_shuttle(chunk, run), strict=False
            )
        }
        # Sort each cut before its row. That row often has no detections, because its context spans the cut.
        entries = {row - 0.5: None for row in _find_cuts(chunk)} | detections
        return [entries[position] for position in sorted(entries)] or [None]

    def _detect_players(
        self, chunk: list[DistinctFrame], row_indices: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the foot candidates (N x 2 x K x 3) and court visibility (N) at `row_indices` of `chunk`."""
        height, width = self.players.config.image_size
        context_radius = self._stride * self.players.config.context_frames
        contexts = [
            range(row - context_radius, row + context_radius + 1, self._stride) for row in row_indices
        ]
        context_rows = sorted(set[int]().union(*contexts))
        resized_images = resize_gray_images([chunk[row].pixels for row in context_rows], (height, width))
        images_by_row = dict(zip(context_rows, resized_images, strict=True))
        logits, view_logits = _run_tracker(
            self.players, [[images_by_row[row] for row in context] for context in contexts]
        )
        return _find_candidates(logits) / (height, height, 1), (view_logits > 0).cpu().numpy()

    def _detect_shuttle(self, chunk: list[DistinctFrame], row_indices: list[int]) -> np.ndarray:
        """Return the shuttle candidates (N x K x 3) for the consecutive `row_indices` of `chunk`."""
        context_radius, (height, width) = self.shuttle.config.context_frames, self.shuttle.config.image_size
        contexts = [
            [frame.pixels for frame in chunk[row - context_radius : row + context_radius + 1]]
            for row in row_indices
        ]
        frame_interval_s = (chunk[row_indices[-1]].time_s - chunk[row_indices[0]].time_s) / max(
            len(row_indices) - 1, 1
        )
        full_indices = [
            *range(
                0, len(row_indices) - 1, max(1, int(_FULL_SEARCH_INTERVAL_S / max(frame_interval_s, 0.01)))
            ),
            len(row_indices) - 1,
        ]
        full_logits, _ = _run_tracker(self.shuttle, [contexts[index] for index in full_indices])
        logits = full_logits.new_full((len(row_indices), *full_logits.shape[1:]), _BACKGROUND_LOGIT)
        logits[full_indices] = full_logits

        windows = [
            (index, corner)
            for (before, after), seeds in zip(
                pairwise(full_indices), pairwise(_find_candidates(full_logits)[:, 0]), strict=True
            )
            for corner in _select_search_windows(np.concatenate(seeds), height, width)
            for index in range(before + 1, after)
        ]
        if windows:
            crops = [
                [pixels[top : top + _WINDOW_SIZE, left : left + _WINDOW_SIZE] for pixels in contexts[index]]
                for index, (top, left) in windows
            ]
            for (index, (top, left)), window_logits in zip(
                windows, _run_tracker(self.shuttle, crops)[0], strict=True
            ):
                cells = logits[index, :, top // CELL_SIZE :, left // CELL_SIZE :]
                cells[:, : window_logits.shape[1], : window_logits.shape[2]].clamp_(min=window_logits)
        return _find_candidates(logits)[:, 0] / (height, height, 1)


def _create_converter(video: Video, model: HeatmapTracker) -> PixelConverter:
    height, width = model.config.image_size
    return PixelConverter(video.index.orientation, (height, width), gray=True)


def _convert_frame(frame: VideoFrame | Pixels, convert: PixelConverter) -> Pixels:
    return np.ascontiguousarray(convert(frame)) if isinstance(frame, VideoFrame) else frame


def _split_into_chunks(frames: Iterator[DistinctFrame], margin: int, is_padded: bool) -> Iterator[FrameChunk]:
    """Yield chunks that overlap their neighbors by `margin` frames on both sides.

    The last frame is repeated to fill the margin, and so is the first if `is_padded`.
    """
    buffer = list(islice(frames, 1)) * (1 + margin * is_padded)
    while buffer:
        buffer += islice(frames, _CHUNK_FRAMES + 2 * margin - len(buffer))
        frames_read = buffer[-1].index + 1
        if len(buffer) < _CHUNK_FRAMES + 2 * margin:
            yield FrameChunk(buffer + buffer[-1:] * margin, frames_read, None)
            return
        yield FrameChunk(
            buffer, frames_read, ScanPosition(buffer[_CHUNK_FRAMES].index, is_inside_segment=True)
        )
        buffer = buffer[_CHUNK_FRAMES:]


def _find_cuts(chunk: list[DistinctFrame]) -> set[int]:
    """Return the rows of `chunk` that directly follow a camera cut."""
    height, width = chunk[0].pixels.shape
    # Crop out the advertisements and the scoreboard, which also change abruptly during play.
    court_crops = np.array(
        [frame.pixels[height * 2 // 5 :: 2, width // 7 : -width // 7 : 2] for frame in chunk], np.int16
    )
    changed_fractions = [
        np.count_nonzero(np.abs(b - a) > _PIXEL_CHANGE_THRESHOLD) / a.size for a, b in pairwise(court_crops)
    ]
    return {
        row + 1
        for row in range(2, len(changed_fractions) - 1)
        if changed_fractions[row]
        > _CUT_RATIO
        * (max(changed_fractions[row - 2 : row] + changed_fractions[row + 1 : row + 3]) + _BASELINE_CHANGE)
    }


def _select_search_windows(seeds: np.ndarray, height: int, width: int) -> list[tuple[int, int]]:
    """Return the (top, left) corners of windows around the probable `seeds`, rows of (x, y, probability)."""
    centers: list[tuple[float, float]] = []
    for x, y, probability in sorted(seeds.tolist(), key=lambda seed: -seed[2]):
        is_new = all(max(abs(y - row), abs(x - column)) > _WINDOW_SIZE / 4 for row, column in centers)
        if probability > _MIN_SEED_PROBABILITY and is_new:
            centers.append((y, x))

    def get_window_start(center: float, frame_length: int) -> int:
        aligned_start = round((center - _WINDOW_SIZE / 2) / _WINDOW_STRIDE) * _WINDOW_STRIDE
        return max(0, min(aligned_start, (frame_length - _WINDOW_SIZE) // CELL_SIZE * CELL_SIZE))

    return sorted({(get_window_start(y, height), get_window_start(x, width)) for y, x in centers})


def _run_tracker(model: HeatmapTracker, contexts: Sequence[Sequence[Pixels]]) -> tuple[Tensor, Tensor]:
    """Return the heatmap logits and the view logits (empty without a view head) for gray `contexts`."""
    device, (height, width) = model.device, contexts[0][0].shape
    on_gpu = device.type == "cuda"
    # The convolutions take channels-last input, which NumPy builds in a third of PyTorch's time.
    planes = torch.empty(len(contexts), height, width, len(contexts[0]), dtype=torch.uint8, pin_memory=on_gpu)
    for context, interleaved_planes in zip(contexts, planes.numpy(), strict=True):
        np.stack(context, axis=-1, out=interleaved_planes)
    frames = planes.to(device, non_blocking=on_gpu).permute(0, 3, 1, 2)
    batches = frames.split(len(frames) if on_gpu else max(1, _CPU_BATCH_PIXELS // (height * width)))
    with _create_autocast_context(device):
        outputs = [model(batch) for batch in batches]
    view_logits = [output.view_logits for output in outputs if output.view_logits is not None]
    return torch.cat([output.logits for output in outputs]), torch.cat(view_logits or [torch.empty(0)])


def _create_autocast_context(device: torch.device) -> AbstractContextManager[object]:
    """Enable bfloat16, in which the trackers were trained, if `device` supports it natively."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and _CPU_HAS_BFLOAT16
    return torch.autocast(device.type, torch.bfloat16) if is_native else nullcontext()


def _find_candidates(logits: Tensor) -> np.ndarray:
    return find_peaks(logits, _CANDIDATE_COUNT).cpu().numpy()
