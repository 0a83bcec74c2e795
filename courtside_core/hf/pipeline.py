"""Base class of both pipelines: input types, progress reporting, cancellation and saving."""

import os
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import Any, ClassVar

from torch.nn import Parameter
from tqdm.auto import tqdm
from transformers.pipelines.base import Pipeline

from courtside_core.errors import InputError, ModelError
from courtside_core.files import PathLike
from courtside_core.nn.precision import Precision
from courtside_core.video.in_memory import is_single_frame

PipelineJob = dict[str, Any]
"""The video, under the key `video`, and every option of the call."""
RecordStream = Generator[dict[str, Any], None, None]

_BYTES = bytes | bytearray | memoryview
_SHARED_OPTIONS = {"fps": None, "videos": None, "progress": None, "cancel": None}
_HUB_OPTIONS = ("commit_message", "commit_description", "private", "token", "revision", "create_pr")


class VideoPipeline(Pipeline):
    """A pipeline that yields many records for one video, while it reads the video.

    Subclasses implement `__call__` and `_forward`, which maps a `PipelineJob` to records.
    """

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    model: Any
    model_type: ClassVar[str]
    defaults: ClassVar[dict[str, Any]]
    row_options: ClassVar[tuple[str, ...]]
    """The options that a dataset's row may override."""

    def __init__(
        self, model: Any, processor: Any = None, precision: Precision = "auto", **kwargs: Any
    ) -> None:
        if (model_type := model.config.model_type) != self.model_type or processor is None:
            raise ModelError(
                f"{type(self).__name__} got a model of type {model_type} and {type(processor).__name__}; "
                f"expected a model of type {self.model_type} and its processor."
            )
        # `pipeline` forwards this loading option, which the base class does not accept.
        kwargs.pop("local_files_only", None)
        batch_options = {name: kwargs.pop(name) for name in ("batch_size",) if name in kwargs}
        super().__init__(model.eval(), processor=processor, **kwargs)
        self._full_precision_model = self.model
        if precision != "auto" or self.device.type == "cuda":
            # Convert a copy, so that the caller's model and `save_pretrained` keep full precision.
            # The copy aliases the weights until it converts them, since a GPU may not fit both.
            weights = self.model.parameters()
            shared_weights = {id(weight): Parameter(weight.data, weight.requires_grad) for weight in weights}
            self.model = deepcopy(self._full_precision_model, shared_weights)
            self.model.set_precision(precision)
        self._preprocess_params |= self._sanitize_parameters(**batch_options)[0]

    def stream(self, video: Any, **options: Any) -> RecordStream:
        """Yield the records of one video as they are completed. Closing the generator cancels the job."""
        return self.postprocess(self._forward(self.preprocess(video, **options)))

    def save_pretrained(self, save_directory: PathLike, push_to_hub: bool = False, **kwargs: Any) -> None:
        """Save the model, the processor and the code; the base method omits the last two.

        With `push_to_hub`, the model and the processor are uploaded to `repo_id` in one commit.
        """
        repo_id = kwargs.pop("repo_id", Path(save_directory).name)
        hub_options = {name: kwargs.pop(name) for name in _HUB_OPTIONS if name in kwargs}
        self._full_precision_model.save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)
        if push_to_hub and kwargs.get("is_main_process", True):
            self.push_to_hub(repo_id, max_shard_size=kwargs.get("max_shard_size", "50GB"), **hub_options)

    def _sanitize_parameters(self, **options: Any) -> tuple[PipelineJob, PipelineJob, PipelineJob]:
        known_options = self.defaults | _SHARED_OPTIONS
        if unknown_names := sorted(options.keys() - known_options.keys()):
            raise InputError(
                f"This pipeline has no option {unknown_names[0]}; expected one of {', '.join(known_options)}."
            )
        batch_size = options.get("batch_size", 1)
        if not isinstance(batch_size, int) or batch_size < 1:
            raise InputError(f"batch_size is {batch_size!r}; expected a positive integer.")
        return options, {}, {}

    def _merge_options(self, options: Mapping[str, Any]) -> PipelineJob:
        return (
            self.defaults
            | _SHARED_OPTIONS
            | self._preprocess_params
            | self._sanitize_parameters(**options)[0]
        )

    def preprocess(self, video: Any, **options: Any) -> PipelineJob:
        job = self._merge_options(options)
        if isinstance(video, Mapping):
            if video.get("video") is None:
                raise InputError(f"A row with the columns {', '.join(video)} has no video; expected one.")
            job |= {name: video[name] for name in ("fps", *self.row_options) if video.get(name) is not None}
            video = get_row_video(video, job["videos"])
        if not isinstance(video, os.PathLike | Iterable):
            raise InputError(
                f"The video is {type(video).__name__}; expected a path, the bytes of a file, or frames."
            )
        return job | {"video": video}

    def postprocess(self, records: Generator[Any, None, None]) -> RecordStream:
        with closing(records):
            for record in records:
                yield {
                    name: list(value) if isinstance(value, tuple) else value
                    for name, value in asdict(record).items()
                }


def normalize_batch_input(inputs: Any) -> tuple[Any, bool]:
    """Return `inputs`, with its first item restored if it is an iterator, and whether it is a batch."""
    if isinstance(inputs, str | _BYTES | Mapping) or not isinstance(inputs, Iterable):
        return inputs, False
    if hasattr(inputs, "ndim"):
        return inputs, inputs.ndim == 5
    remaining_items = iter(inputs)
    first_items = list(islice(remaining_items, 1))
    restored_inputs = inputs if isinstance(inputs, list | tuple) else chain(first_items, remaining_items)
    return restored_inputs, not (first_items and is_single_frame(first_items[0]))


def get_row_video(row: Mapping[str, Any], video_directory: PathLike | None) -> Any:
    """Return a dataset row's video as bytes, a URL or a path, resolved against `video_directory`."""
    video = row.get("video")
    if isinstance(video, Mapping):
        video = video.get("bytes") or video.get("path")
    video_directory = video_directory or os.environ.get("COURTSIDE_VIDEOS")
    return (
        Path(video_directory, video)
        if video_directory and isinstance(video, str) and "://" not in video
        else video
    )


@contextmanager
def materialize_video(video: Any) -> Iterator[Any]:
    """Yield `video` unchanged, or the path of a temporary file if it is bytes."""
    if not isinstance(video, _BYTES):
        yield video
        return
    with tempfile.TemporaryDirectory(prefix="courtside-") as directory:
        (path := Path(directory, "video")).write_bytes(video)
        yield path


@contextmanager
def track_progress(
    job: PipelineJob, total: float | None, unit: str = "s"
) -> Iterator[Callable[[float], None]]:
    """Yield a progress callback, which raises `CancelledError` once the `cancel` event of `job` is set."""
    progress, completed = job["progress"], 0.0
    cancel: Event | None = job["cancel"]

    def update_progress(position: float) -> None:
        nonlocal completed
        if cancel is not None and cancel.is_set():
            raise CancelledError
        completed = max(completed, position if total is None else min(position, total))
        bar.update(int(completed) - bar.n)
        if callable(progress):
            progress(completed, total)

    with tqdm(total=total and int(total), unit=unit, leave=False, disable=progress is not True) as bar:
        update_progress(0)
        yield update_progress
        if total is not None:
            update_progress(total)
