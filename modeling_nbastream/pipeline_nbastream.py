"""The `live-commentary` pipeline."""

import os
from collections.abc import Generator, Iterable, Mapping, Sized
from contextlib import closing
from typing import Any, ClassVar

import numpy as np

from courtside_core.errors import InputError
from courtside_core.hf.pipeline import (
    PipelineJob,
    VideoPipeline,
    materialize_video,
    normalize_batch_input,
    track_progress,
)
from courtside_core.live_video.sources import is_live_source
from courtside_core.records import Commentary
from courtside_core.video.reader import Video
from courtside_core.video.sampling import SampledFrame, sample_array_frames

from .streaming.source_runner import PointLookup, commentate_frames, commentate_source
from .text.roster import Roster, RosterEntry


class LiveCommentaryPipeline(VideoPipeline):
    """Generates commentary for basketball video, as dicts with the fields of `Commentary`."""

    task_name = "live-commentary"
    model_type = "nbastream"
    defaults: ClassVar = {
        "roster": None,
        "ball": None,
        "generate": True,
        "timeout_s": 10.0,
        "batch_size": None,
    }
    row_options = ("roster",)

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """Return a generator for one source, or an iterator of generators for a list or a dataset.

        Args:
            inputs: A path, a URL, a camera, the bytes of a file, a row with `video`, or a possibly infinite
                iterable of RGB frames (uint8, H x W x 3).
            fps: The frame rate, if `inputs` is frames.
            roster: Names, or dicts of `name` and optionally `team` and `number`. Restricts the player names.
            ball: Per-frame positions of the ball (N x 2) or of the ball and the rim (N x 2 x 2), as frame
                fractions, NaN if not visible. Overrides the model's tracker.
            generate: If False, use templates instead of the language model.
            timeout_s: Read timeout of a live source, in seconds. Exceeding it raises `VideoError`.
            batch_size: Frames per forward pass. Defaults to 1 for a live source.
            videos: The base directory of relative paths in rows.
            progress: True for a progress bar, or a function of the processed and total seconds (None if
                live).
            cancel: A `threading.Event`. When it is set, the generator raises `CancelledError`.
        """
        inputs, is_batch = normalize_batch_input(str(inputs) if isinstance(inputs, int) else inputs)
        if is_batch:
            return (self.stream(source, **options) for source in inputs)
        return self.stream(inputs, **options)

    def _forward(self, job: PipelineJob) -> Generator[Commentary, None, None]:
        roster, find_points = _build_roster(job["roster"]), _build_point_lookup(job["ball"])
        batch_size = job["batch_size"]
        with (
            materialize_video(job["video"]) as source,
            track_progress(job, _get_duration_s(source, job["fps"])) as report_progress,
            self.model.stream(
                self.processor, roster=roster, generate=job["generate"], progress=report_progress
            ) as stream,
        ):
            if isinstance(source, str | os.PathLike):
                lines = commentate_source(
                    stream, source, find_points=find_points, timeout_s=job["timeout_s"], batch_size=batch_size
                )
            else:
                batch_size = batch_size or (stream.observer.batch_size if isinstance(source, Sized) else 1)
                frames = sample_array_frames(source, job["fps"], stream.config.rate_hz)
                lines = commentate_frames(stream, frames, batch_size, find_points)
            with closing(lines):
                yield from lines


def _get_duration_s(source: Any, fps: float | None) -> float | None:
    if isinstance(source, str | os.PathLike):
        return None if is_live_source(source) else Video(source).duration_s
    return len(source) / fps if isinstance(source, Sized) and fps else None


def _build_roster(players: Any) -> Roster | None:
    players = getattr(players, "entries", players)
    if players is None:
        return None
    error_hint = 'expected a list of names, or of dicts such as {"name": "Ann Alder", "team": "HOU"}.'
    if isinstance(players, str | Mapping) or not isinstance(players, Iterable):
        raise InputError(f"roster is {players!r}; {error_hint}")
    entries = []
    for player in players:
        fields = {"name": player} if isinstance(player, str) else getattr(player, "__dict__", player)
        if not isinstance(fields, Mapping) or not isinstance(fields.get("name"), str):
            raise InputError(f"roster contains {player!r}; {error_hint}")
        entries.append(RosterEntry(fields["name"], *map(fields.get, ("team", "number", "person_id"))))
    return Roster(tuple(entries)) if entries else None


def _build_point_lookup(ball: Any) -> PointLookup | None:
    if ball is None:
        return None
    points = np.asarray(ball)
    has_valid_shape = points.dtype.kind in "fiu" and points.shape[1:] in ((2,), (1, 2), (2, 2))
    if not has_valid_shape or (np.abs(points - 0.5) > 1.5).any():
        raise InputError(
            f"ball is {points.dtype} of shape {points.shape}; expected N x 2 or N x 2 x 2, in fractions of "
            "the frame. For a table in pixels, use `courtside commentate --ball`."
        )

    def find_points(frames: list[SampledFrame]) -> np.ndarray:
        if frames[-1].index >= len(points):
            raise InputError(f"ball has {len(points)} rows, but the video is longer; expected one per frame.")
        return points[[frame.index for frame in frames]].reshape(len(frames), -1, 2)

    return find_points
