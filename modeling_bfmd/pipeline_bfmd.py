"""The `shot-captioning` pipeline. See docs/transformers.md."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from itertools import groupby, islice
from typing import Any, ClassVar

from courtside_core.errors import InputError
from courtside_core.hf.pipeline import (
    PipelineJob,
    VideoPipeline,
    materialize_video,
    normalize_batch_input,
    track_progress,
)
from courtside_core.records import Shot
from courtside_core.shot_labels import Hit
from courtside_core.video.in_memory import InMemoryVideo
from courtside_core.video.reader import Video

from .inference.captioner import Captioner, get_default_batch_size, substitute_player_name
from .inference.shot_rows import caption_rows, is_shot_row, parse_hit
from .inference.video_shots import generate_shots

# A video of at most this many model windows is too short for a rally, and is treated as a single-shot clip.
_MAX_CLIP_WINDOWS = 2.0


class ShotCaptioningPipeline(VideoPipeline):
    """Converts a badminton video to a list of shots, each a dict of the fields of `Shot`."""

    task_name = "shot-captioning"
    model_type = "bfmd"
    defaults: ClassVar = {"hits": None, "batch_size": None, "num_beams": 1}
    row_options = ("hits",)

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """Return a list of shots per video: in a list for a list of videos, in an iterator for a dataset.

        Args:
            inputs: A path, the bytes of a file, frames (uint8, N x H x W x 3, RGB), or a row with `video`.
            hits: Frame indices, or dicts of `frame` or `time_s` and any of `side`, `player`, `game` and
                `rally`. By default the hits are detected.
            fps: The frame rate of in-memory frames. Without it, they are treated as a single-shot clip.
            batch_size: Shots per batch; by default 32 on a CPU, and as many as fit in memory on a GPU.
            num_beams: The beam width; 1 is greedy decoding.
            videos: The base directory of relative video paths in rows.
            progress: True for a progress bar, or a callback that takes the processed and the total seconds.
            cancel: A `threading.Event`. Once it is set, the call raises `CancelledError`.
        """
        input_count = len(inputs) if isinstance(inputs, Sized) else None
        inputs, is_batch = normalize_batch_input(inputs)
        if not is_batch:
            return self._caption_input(inputs, options)
        results = self._caption_inputs(inputs, options, input_count)
        return list(results) if isinstance(inputs, Sized) else results

    def _caption_input(self, video: Any, options: Mapping[str, Any]) -> list[dict[str, Any]]:
        if is_shot_row(video):
            return next(self._caption_inputs([video], options, 1))
        return list(self.stream(video, **options))

    def _caption_inputs(
        self, inputs: Iterable[Any], options: Mapping[str, Any], input_count: int | None
    ) -> Iterator[list[dict[str, Any]]]:
        job = self._merge_options(options)
        for is_shot_group, group in groupby(inputs, is_shot_row):
            if is_shot_group:
                yield from (
                    [shot] for shot in self.postprocess(self._caption_shot_rows(group, job, input_count))
                )
            else:
                yield from (self._caption_input(video, options) for video in group)

    def _caption_shot_rows(
        self, rows: Iterator[Any], job: PipelineJob, row_count: int | None
    ) -> Generator[Shot, None, None]:
        captioner, completed_count = Captioner(self.model, self.processor), 0
        batch_size = job["batch_size"] or get_default_batch_size(self.model.device, job["num_beams"])
        with track_progress(job, row_count, "shot") as update_progress:
            while batch := list(islice(rows, batch_size)):
                shots = caption_rows(captioner, batch, job["videos"], num_beams=job["num_beams"])
                yield from map(substitute_player_name, shots)
                update_progress(completed_count := completed_count + len(batch))

    def _forward(self, job: PipelineJob) -> Generator[Shot, None, None]:
        with self._open_video(job) as video, track_progress(job, video.duration_s) as update_progress:
            for shot in generate_shots(
                Captioner(self.model, self.processor),
                video,
                lambda tracker: tracker.track_segments(
                    video, lambda frame_count: update_progress(frame_count / video.fps)
                ),
                hits=self._resolve_hits(job["hits"], video),
                batch_size=job["batch_size"],
                num_beams=job["num_beams"],
            ):
                update_progress(shot.start_s)
                yield substitute_player_name(shot)

    @contextmanager
    def _open_video(self, job: PipelineJob) -> Iterator[Video]:
        with materialize_video(job["video"]) as source:
            if isinstance(source, str | os.PathLike):
                video = Video(source)
            else:
                frames: Any = source if isinstance(source, Sized) else list(source)
                fps, (start_s, end_s) = job["fps"], self.processor.window_s
                if fps is None and job["hits"] is None and self._is_clip_length(len(frames)):
                    fps = (len(frames) - 1) / (end_s - start_s)
                video = InMemoryVideo(frames, fps)
            with video:
                yield video

    def _is_clip_length(self, frame_count: int) -> bool:
        """Return whether `frame_count` frames without a frame rate can be a single-shot clip."""
        max_frame_count = _MAX_CLIP_WINDOWS * max(self.processor.num_frames, 16)
        return "rgb" in self.model.config.inputs and 2 <= frame_count <= max_frame_count

    def _resolve_hits(self, hits: Any, video: Video) -> list[Hit] | None:
        """Return the parsed `hits`, the implied hit of a single-shot clip, or None to detect the hits."""
        if hits is not None:
            if isinstance(hits, str | Mapping) or not isinstance(hits, Iterable):
                raise InputError(
                    f"hits is {hits!r}; expected a list, such as [120, 151]. "
                    "To read a hits file, use `courtside caption --hits`."
                )
            return [parse_hit(hit, video) for hit in hits]
        (start_s, end_s), span_s = self.processor.window_s, float(video.times_s[-1])
        if "rgb" in self.model.config.inputs and span_s <= _MAX_CLIP_WINDOWS * (end_s - start_s):
            return [Hit(int(video.frames_at(span_s * start_s / (start_s - end_s))))]
        return None
