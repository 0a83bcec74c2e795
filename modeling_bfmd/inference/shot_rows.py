"""Captioning of dataset rows, each of which describes one hit and its cues."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from numbers import Integral, Real
from typing import Any

import numpy as np

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.hf.pipeline import get_row_video, materialize_video
from courtside_core.records import Shot
from courtside_core.shot_labels import SIDES, Hit
from courtside_core.video.reader import Video

from .captioner import LAST_SHOT_S, Captioner, build_shot, caption_inputs


def is_shot_row(row: Any) -> bool:
    return isinstance(row, Mapping) and "frame" in row


def parse_hit(value: Any, video: Video) -> Hit:
    """Convert a frame index, a `Hit`, or a mapping with `frame` or `time_s` to a valid hit of `video`."""
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", None) or {"frame": value}
    frame, time_s = fields.get("frame"), fields.get("time_s")
    if frame is None and isinstance(time_s, Real) and 0 <= float(time_s) <= video.duration_s:
        frame = int(video.frames_at(float(time_s)))
    if not isinstance(frame, Integral) or not 0 <= int(frame) < video.frame_count:
        raise InputError(
            f"A hit has frame {frame!r} and time_s {time_s!r}; expected an integer frame from 0 to "
            f'{video.frame_count - 1}, or {{"time_s": ...}} from 0 to {video.duration_s:.2f}. '
            f"Check that the hits belong to {video.path}."
        )
    if (side := fields.get("side")) not in (None, *SIDES):
        raise InputError(f"The hit at frame {frame} has side {side!r}; expected {' or '.join(SIDES)}.")
    return Hit(int(frame), side, fields.get("player"), fields.get("game"), fields.get("rally"))


def caption_rows(
    captioner: Captioner,
    rows: Sequence[Mapping[str, Any]],
    video_directory: PathLike | None,
    **generation_options: Any,
) -> Iterator[Shot]:
    """Caption `rows` as one batch and yield a `Shot` for each. Caption and shot type labels are ignored."""
    clips: list[np.ndarray | None] = [None] * len(rows)
    has_rgb = "rgb" in captioner.model.config.inputs
    times_s = [row.get("time_s") for row in rows]
    for source, group in groupby(range(len(rows)), lambda index: get_row_video(rows[index], video_directory)):
        indices = list(group)
        if source is None or not (has_rgb or None in times_s):
            continue
        with materialize_video(source) as path, Video(path) as video:
            frames = [parse_hit(rows[index], video).frame for index in indices]
            for index, frame in zip(indices, frames, strict=True):
                times_s[index] = float(video.times_s[frame])
            for clip_index, clip in captioner.processor.cut_clips(video, frames) if has_rgb else ():
                clips[indices[clip_index]] = clip
    captions = caption_inputs(*captioner, clips, rows, **generation_options)
    for row, time_s, caption in zip(rows, times_s, captions, strict=True):
        if time_s is None:
            raise InputError(f"The row with frame={row['frame']} has no time_s and no video; expected one.")
        hit = Hit(row["frame"], row.get("side"), row.get("player"), row.get("game"), row.get("rally"))
        yield build_shot(hit, caption, time_s, time_s + LAST_SHOT_S)
