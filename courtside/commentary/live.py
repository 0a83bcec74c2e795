"""Commentary from video frames only, with a trained streaming model."""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import torch

from courtside.progress import create_progress_bar
from courtside.runtime import get_default_device
from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.errors import InputError, ModelError
from courtside_core.files import PathLike
from courtside_core.hf.pretrained import validate_model_type, wrap_load_errors
from courtside_core.live_video.sources import is_live_source
from courtside_core.nn.precision import Precision
from courtside_core.records import Commentary
from courtside_core.video.reader import Video
from dataset_scripts.basketball.ball_tables import read_ball_table
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.modeling_nbastream import NbaStreamForCommentary
from modeling_nbastream.processing_nbastream import NbaStreamProcessor
from modeling_nbastream.streaming.source_runner import PointLookup, commentate_file, commentate_source
from modeling_nbastream.text.roster import Roster

from .sport_validation import reject_badminton_video

_STAGE_ARCHITECTURES = {"EventLocalizer", "EventSemantics", "VisualGenerator"}


class Commentator(NamedTuple):
    """A loaded streaming model and its processor."""

    model: NbaStreamForCommentary
    processor: NbaStreamProcessor


def load_commentator(
    name: PathLike, device: torch.device | str | None = None, precision: Precision = "auto"
) -> Commentator:
    """Load a model and its processor from a directory or Hub repo. `device` defaults to an available GPU."""
    error_hint = "Pass the output directory of `courtside train` for an nbastream recipe, or its Hub repo ID."
    with wrap_load_errors(f"the model {name}", error_hint):
        validate_model_type(name, NbaStreamConfig, "a streaming basketball model", error_hint)
        if _STAGE_ARCHITECTURES.intersection(NbaStreamConfig.from_pretrained(name).architectures or ()):
            raise ModelError(
                f"{name} is one stage of a streaming model; expected the complete model. {error_hint}"
            )
        model = NbaStreamForCommentary.from_pretrained(name)
        processor = NbaStreamProcessor.from_pretrained(name)
    model.to(device or get_default_device()).set_precision(precision)
    return Commentator(model, processor)


def commentate_live(
    source: PathLike,
    model: PathLike | Commentator,
    *,
    roster: Roster | None = None,
    ball: PathLike | None = None,
    timeout_s: float = 10.0,
    generate: bool = True,
    precision: Precision = "auto",
    progress: Callable[[float], object] = lambda seconds: None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Generator[Commentary, None, None]:
    """Yield commentary for a file, `-` (standard input), a camera or a URL, as each line is generated.

    Args:
        roster: Restricts the player names to its entries.
        ball: A table of ball positions, which replaces the model's tracker.
        timeout_s: Read timeout of a live source, in seconds. Exceeding it raises `VideoError`.
        generate: If False, use templates instead of the language model.
        precision: Applies only if `model` is loaded here. `auto` is float32 on a CPU and bfloat16 on a GPU.
        progress: Called with the seconds of video processed so far.
        checkpoint: For a file, saves the progress and resumes an interrupted run.
    """
    if isinstance(model, Commentator) and precision != "auto":
        raise InputError(
            f"precision is {precision}, but the model is already loaded. Pass it to load_commentator."
        )
    # Validate the video file first, because loading the model is slow.
    video = None if is_live_source(source) else Video(source)
    if video is not None:
        reject_badminton_video(video)
    model, processor = (
        model if isinstance(model, Commentator) else load_commentator(model, precision=precision)
    )
    find_points = None if ball is None else create_point_lookup(ball, source)

    def report_progress(seconds: float) -> None:
        progress(seconds)
        if video is not None:
            progress_bar.update(min(int(seconds), progress_bar.total) - progress_bar.n)

    with ExitStack() as stack:
        stream = stack.enter_context(
            model.stream(processor, roster=roster, generate=generate, progress=report_progress)
        )
        if video is None:
            yield from commentate_source(stream, source, find_points=find_points, timeout_s=timeout_s)
            return
        progress_bar = stack.enter_context(create_progress_bar("Commentating", round(video.duration_s), "s"))
        inputs = (video.path, ball and Path(ball), roster and roster.entries)
        yield from checkpoint.resume(
            ("commentary", *inputs, model, processor.to_json_string(), generate),
            partial(commentate_file, stream, source, find_points, checkpoint.is_snapshot_due),
            (Commentary,),
        )


def create_point_lookup(ball: PathLike, source: PathLike) -> PointLookup:
    """Return a function that looks up the ball and rim positions of frames in the table `ball`.

    The table is in pixels, so it is read lazily, when the first frame provides the size of `source`.
    """
    video = None if is_live_source(source) else Video(source)
    load_track = cache(lambda size: read_ball_table(ball, size, video))
    return lambda frames: load_track(frames[0].source_size).get_points([frame.index for frame in frames])
