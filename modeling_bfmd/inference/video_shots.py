"""Captioning a full video: tracking, hit detection, captioning and rally numbering, segment by segment."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from courtside_core.errors import NoPlayError
from courtside_core.nn.threads import limit_torch_threads
from courtside_core.records import Shot
from courtside_core.shot_labels import SERVES, Hit, assign_rallies, starts_rally
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from modeling_bfmd.detection.hit_decoding import assign_hit_sides, find_rallies
from modeling_bfmd.detection.hit_spotter import HitSpotter
from modeling_bfmd.detection.rally_finder import get_rally_finder
from modeling_bfmd.detection.rally_tracker import SUPPORTED_VIDEO_HINT, RallyTracker

from .captioner import Captioner, generate_hit_shots

# A captioner with fewer parameters runs faster on one thread, because the trackers occupy the other cores.
_SMALL_MODEL_PARAMETERS = 5_000_000

_HitSegment = tuple[Sequence[Hit], Tracks | None, float | None]
"""Hits, their tracks, and the latest end time of the last hit's shot."""


def generate_shots(
    captioner: Captioner,
    video: Video,
    track_video: Callable[[RallyTracker], Iterable[Tracks]],
    *,
    hits: Sequence[Hit] | None = None,
    force_tracking: bool = False,
    weights_directory: Path | None = None,
    caption_segment: Callable[..., Iterator[Shot]] = generate_hit_shots,
    **options: Any,
) -> Iterator[Shot]:
    """Return the shots of `video` in time order. Their texts contain the `[PLAYER]` placeholder.

    This function serves both the pipeline and `courtside.captioning.caption_video`, and so the endpoint
    handler, the CLI and the demo.

    Args:
        track_video: Takes the tracker and returns the tracks of each segment of `video`, in order. It is not
            called if `hits` is given and the model has RGB input, unless `force_tracking` is set.
        hits: The hits to caption. If None, they are detected in the tracks.
        weights_directory: The directory of the finder's checkpoints; see `get_rally_finder`.
        caption_segment: Called like `generate_hit_shots` on each segment; a wrapper can cache its results.
        options: Passed to `caption_segment`.
    """
    model = captioner.model
    has_rgb = "rgb" in model.config.inputs
    is_small = not has_rgb and model.num_parameters() < _SMALL_MODEL_PARAMETERS

    def caption_segment_hits(
        segment_hits: Sequence[Hit], tracks: Tracks | None, until_s: float | None
    ) -> Iterator[Shot]:
        shots = caption_segment(*captioner, video, segment_hits, tracks, until_s=until_s, **options)
        if tracks is None or not is_small:
            return shots
        with limit_torch_threads():
            return iter(list(shots))

    if hits is not None and has_rgb and not force_tracking:
        return caption_segment_hits(hits, None, None)
    finder = get_rally_finder(model, weights_directory)
    segments = track_video(finder.tracker)
    if hits is not None:
        hit_segments = _iter_input_hits(hits, finder.spotter, segments, video)
        return (shot for segment in hit_segments for shot in caption_segment_hits(*segment))
    hit_segments = _iter_detected_hits(finder.spotter, segments, video)
    return _number_rallies((caption_segment_hits(*segment) for segment in hit_segments), video)


def _number_rallies(segments: Iterable[Iterable[Shot]], video: Video) -> Iterator[Shot]:
    """Renumber the rallies across `segments`, because a rally can continue after a brief camera cut."""
    rally_index, previous_start_s = -1, -np.inf
    for segment in segments:
        is_after_cut = True
        for _, group in groupby(segment, lambda shot: shot.rally):
            shots = list(group)
            # An isolated hit that is not a serve is a player passing the shuttle back.
            is_isolated = len(shots) == 1 and starts_rally(shots[0].start_s - previous_start_s)
            if is_isolated and shots[0].shot_type not in SERVES:
                continue
            for shot in shots:
                pause_s = shot.start_s - previous_start_s
                rally_index += starts_rally(pause_s, shot.shot_type, is_after_cut=is_after_cut)
                previous_start_s, is_after_cut = shot.start_s, False
                yield replace(shot, rally=rally_index)
    if rally_index < 0:
        raise NoPlayError(
            f"No rally was found in {video.path}. {SUPPORTED_VIDEO_HINT} "
            "If the video contains play, pass its hits with --hits."
        )


def _iter_detected_hits(
    spotter: HitSpotter, segments: Iterable[Tracks], video: Video
) -> Iterator[_HitSegment]:
    for tracks in segments:
        rallies = find_rallies(spotter, tracks)
        if hits := [replace(hit, rally=index) for index, rally in enumerate(rallies) for hit in rally]:
            yield hits, tracks, min(float(tracks.times_s[-1]) + 1 / video.fps, video.duration_s)


def _iter_input_hits(
    hits: Sequence[Hit], spotter: HitSpotter, segments: Iterable[Tracks], video: Video
) -> Iterator[_HitSegment]:
    """Distribute `hits` over `segments` and infer missing sides. Hits after all segments get no tracks."""
    pending_hits = assign_rallies(hits, video.times_s)
    for tracks in segments:
        ready_count = int(
            np.searchsorted([hit.frame for hit in pending_hits], tracks.frames[-1], side="right")
        )
        ready_hits, pending_hits = pending_hits[:ready_count], pending_hits[ready_count:]
        next_hit_s = float(video.times_s[pending_hits[0].frame]) if pending_hits else None
        yield assign_hit_sides(spotter, tracks, ready_hits), tracks, next_hit_s
        if not pending_hits:
            return
    yield pending_hits, None, None
