"""Tracking of the shuttle and both players through a video, in one pass and with constant memory."""

import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from courtside_core.errors import NoPlayError
from courtside_core.heatmap_tracker import HeatmapTracker
from courtside_core.nn.threads import map_in_threads
from courtside_core.shot_labels import starts_rally
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video

from .frame_detector import FrameChunk, FrameDetections, FrameDetector, ScanPosition
from .linking import MotionModel, fill_gaps, link_candidates

logger = logging.getLogger(__name__)

# Tuned on the development rallies. A higher `min_probability` trades recall for precision. With a lower
# `speed`, the path switches from a high serve to a slower object.
SHUTTLE_MOTION = MotionModel(
    speed=1.0,
    neutral_probability=0.25,
    restart_cost=6.0,
    max_skip_s=0.17,
    min_probability=0.45,
    max_gap_s=0.09,
)
FEET_MOTION = MotionModel(
    speed=0.5, neutral_probability=0.1, restart_cost=4.0, max_skip_s=0.7, min_probability=0.1, max_gap_s=0.7
)
SUPPORTED_VIDEO_HINT = (
    "The bundled models are made for badminton singles, seen from behind the court by a still camera, "
    "at 10 frames a second or more."
)

# With more threads, video decoding is the bottleneck.
_MAX_THREADS = 4
# An occlusion of the court up to this long, by a graphic or a flash, does not end a segment.
_MAX_OCCLUSION_S = 0.5
_MIN_SEGMENT_S, _MAX_SEGMENT_S = 0.6, 600.0
# A flying shuttle's displacement, in frame heights per frame. Less is the jitter of a stationary shuttle, and
# more is a switch to another object.
_FLIGHT_STEP_RANGE = (0.004, 0.15)
# Doubles is occasionally misclassified as singles, but never for this long without interruption.
_MIN_SINGLES_RUN_S = 60.0
# Minimum court view as a fraction of the video, and minimum shuttle flight as a fraction of the court view.
# Badminton videos have several times these values.
_MIN_COURT_FRACTION, _MIN_FLIGHT_FRACTION = 0.02, 0.05
# Below those fractions, a video is accepted only if one segment has this much flight.
_MIN_RALLY_FLIGHT_S = 5.0


class RallyTracker:
    """Links the detections of the two trackers into tracks, one segment of court view at a time."""

    def __init__(self, shuttle: HeatmapTracker, players: HeatmapTracker) -> None:
        self.models = shuttle, players
        self._detector = FrameDetector(shuttle, players)
        height, width = shuttle.config.image_size
        self._frame_size = np.array([width / height, 1], np.float32)

    def track_segments(
        self, video: Video, on_progress: Callable[[int], object] | None = None
    ) -> Iterator[Tracks]:
        """Yield the tracks of each segment of court view as soon as it ends, with a row for every frame.

        A segment ends at a camera cut or when the shuttle has come to rest. `on_progress` receives the
        number of frames read. Raises `NoPlayError` if the video is clearly not badminton singles.
        """
        chunks = self.detect_chunks(video, on_progress=on_progress)
        return self.link_detections(video, (detection for chunk, _ in chunks for detection in chunk))

    def detect_chunks(
        self,
        video: Video,
        start: ScanPosition | None = None,
        on_progress: Callable[[int], object] | None = None,
    ) -> Iterator[tuple[list[FrameDetections | None], ScanPosition | None]]:
        """Yield each chunk's detections, and the `start` that continues after it, if there is one.

        Only frames that show the court have detections. None among them marks a cut or a break.
        """

        def detect_chunk(chunk: FrameChunk) -> tuple[list[FrameDetections | None], int, ScanPosition | None]:
            return self._detector.detect_targets(chunk.frames), chunk.frames_read, chunk.next_position

        chunks = self._detector.iter_chunks(video, start)
        for detections, frames_read, next_position in map_in_threads(detect_chunk, chunks, _MAX_THREADS):
            yield detections, next_position
            if on_progress:
                on_progress(frames_read)

    def link_detections(self, video: Video, detections: Iterable[FrameDetections | None]) -> Iterator[Tracks]:
        """Convert the detections of `detect_chunks` to tracks; the second stage of `track_segments`."""
        if video.height > video.width:
            raise NoPlayError(
                f"{video.path} is upright ({video.width}x{video.height}), not wide. {SUPPORTED_VIDEO_HINT}"
            )
        statistics = _PlayStatistics()
        for segment in _split_segments(detections):
            duration_s = segment[-1].time_s - segment[0].time_s
            if duration_s < _MIN_SEGMENT_S or all(detection.feet is None for detection in segment):
                continue
            if _is_doubles(segment):
                statistics.add_doubles(duration_s)
            else:
                tracks = self._link_segment(segment, video)
                statistics.add_singles(duration_s, tracks)
                yield tracks
        statistics.validate_video(video)

    def _link_segment(self, segment: list[FrameDetections], video: Video) -> Tracks:
        frames = np.arange(segment[0].frame, segment[-1].frame + segment[-1].repeat_count + 1)
        times_s = video.times_s[frames]
        # A duplicate frame takes the timestamp of the frame that it repeats.
        source_times_s = times_s.copy()
        for detection in segment:
            source_times_s[detection.frame - frames[0] :][: detection.repeat_count + 1] = detection.time_s

        def link_target(observations: list[tuple[float, np.ndarray]], motion: MotionModel) -> np.ndarray:
            candidate_times_s, candidates = (np.array(column) for column in zip(*observations, strict=True))
            path = link_candidates(candidate_times_s, candidates, motion)
            return fill_gaps(candidate_times_s, path, source_times_s, motion.max_gap_s) / self._frame_size

        shuttle = link_target(
            [(detection.time_s, detection.shuttle) for detection in segment], SHUTTLE_MOTION
        )
        foot_candidates = [
            (detection.time_s, detection.feet) for detection in segment if detection.feet is not None
        ]
        feet = [
            link_target([(time_s, candidates[side]) for time_s, candidates in foot_candidates], FEET_MOTION)
            for side in (0, 1)
        ]
        return Tracks(frames, times_s, shuttle, np.stack(feet, axis=1))


class _PlayStatistics:
    """The seconds of singles, doubles and shuttle flight in a video, used to reject unsupported videos."""

    def __init__(self) -> None:
        self.singles_s = self.doubles_s = self.singles_run_s = self.max_singles_run_s = 0.0
        self.segment_flights_s: list[float] = []

    def add_singles(self, duration_s: float, tracks: Tracks) -> None:
        self.singles_s += duration_s
        steps = np.linalg.norm(np.diff(tracks.shuttle, axis=0), axis=1)
        self.segment_flights_s.append(duration_s * (steps > _FLIGHT_STEP_RANGE[0]).mean())
        self.singles_run_s += duration_s
        self.max_singles_run_s = max(self.max_singles_run_s, self.singles_run_s)

    def add_doubles(self, duration_s: float) -> None:
        self.doubles_s, self.singles_run_s = self.doubles_s + duration_s, 0.0

    def validate_video(self, video: Video) -> None:
        if self.doubles_s > 3 * self.singles_s and self.max_singles_run_s < _MIN_SINGLES_RUN_S:
            raise NoPlayError(
                f"{video.path} shows doubles: each side has two players. {SUPPORTED_VIDEO_HINT}"
            )
        if not self.singles_s:
            raise NoPlayError(
                f"{video.path} never shows a badminton court from behind: it may be another sport, another "
                f"camera angle, or only close-ups and breaks. {SUPPORTED_VIDEO_HINT}"
            )
        if self.doubles_s:
            logger.warning(
                f"{self.doubles_s:.0f} s of {video.path} show more than two players, and are skipped."
            )
        flight_s = sum(self.segment_flights_s)
        is_sparse = (
            self.singles_s < _MIN_COURT_FRACTION * video.duration_s
            or flight_s < _MIN_FLIGHT_FRACTION * self.singles_s
        )
        if is_sparse and max(self.segment_flights_s) < _MIN_RALLY_FLIGHT_S:
            raise NoPlayError(
                f"No rally was found in {video.path}: of its {video.duration_s:.0f} s, "
                f"{self.singles_s:.0f} s show a court and only {flight_s:.0f} s a flying shuttle, so it "
                f"may be another sport. {SUPPORTED_VIDEO_HINT}"
            )


def _split_segments(detections: Iterable[FrameDetections | None]) -> Iterator[list[FrameDetections]]:
    """Split `detections` at cuts, occlusions and long rests of the shuttle, and at `_MAX_SEGMENT_S`."""
    segment: list[FrameDetections] = []
    last_flight_s = 0.0
    for detection in detections:
        if segment and detection and _is_in_flight(segment[-1].shuttle[0], detection.shuttle[0]):
            last_flight_s = detection.time_s
        if segment and (
            detection is None
            or detection.time_s - segment[-1].time_s > _MAX_OCCLUSION_S
            or detection.time_s - segment[0].time_s > _MAX_SEGMENT_S
            or starts_rally(detection.time_s - last_flight_s)
        ):
            yield segment
            segment = []
        if detection:
            last_flight_s = last_flight_s if segment else detection.time_s
            segment.append(detection)
    if segment:
        yield segment


def _is_in_flight(previous: np.ndarray, current: np.ndarray) -> bool:
    """Return whether the best candidates (x, y, probability) of consecutive frames are a flying shuttle."""
    step = np.hypot(*(current[:2] - previous[:2]))
    return min(current[2], previous[2]) > 0.5 and _FLIGHT_STEP_RANGE[0] < step < _FLIGHT_STEP_RANGE[1]


def _is_doubles(segment: list[FrameDetections]) -> bool:
    """Return whether both sides often have a second player. Partners occlude each other in some frames."""
    partner_probabilities = np.array(
        [np.sort(detection.feet[..., 2])[:, -2] for detection in segment if detection.feet is not None]
    )
    return bool(((partner_probabilities > 0.35).mean(0) > 0.35).all())
