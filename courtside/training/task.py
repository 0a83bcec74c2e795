"""The interface between the training loop and a model type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel

from courtside_core.files import PathLike

from .recipe import Recipe

CollateFunction = Callable[[list[Any], np.random.Generator | None], Mapping[str, Tensor]]


@dataclass
class Task:
    """A model and its data, as the training loop consumes them.

    Attributes:
        model: `model(**batch).loss` is the mean loss over the batch. Parameters with `requires_grad` are
            trained.
        collate: Maps a list of samples and a random generator to a batch. The generator is the only source of
            randomness that it may use, and is None in validation.
        data_fingerprint: A hash of the samples, which prevents resuming on different data.
        processor: Saved in the model's directory.
        pretrained_modules: Name prefixes of the modules with pretrained weights, which LoRA adapts.
        prepare_data: Runs slow preprocessing, after the run directory has been validated.
        legacy_fingerprint: An alternative to `data_fingerprint` that is accepted in a stored run.
        record_fields: Additional fields of `run.json`.
    """

    model: PreTrainedModel
    train_set: Sequence[Any]
    validation_set: Sequence[Any]
    collate: CollateFunction
    data_fingerprint: str
    processor: Any = None
    pretrained_modules: Sequence[str] = ()
    prepare_data: Callable[[], None] = lambda: None
    legacy_fingerprint: str | None = None
    record_fields: dict[str, Any] = field(default_factory=dict)


class StagedTask(Protocol):
    """A model whose parts train in sequence, each as a `Task` in a subdirectory of `stages_directory`."""

    STAGE_NAMES: ClassVar[tuple[str, ...]]

    def __init__(
        self, recipe: Recipe, data: PathLike | None, run_directory: Path, stages_directory: Path
    ) -> None: ...

    def get_dependencies(self) -> dict[str, list[str]]:
        """Return the model's stages in training order, each with its prerequisite stages."""

    def create_task(self, stage: str, recipe: Recipe) -> Task: ...

    def assemble_model(self) -> tuple[PreTrainedModel, Any]:
        """Return the complete model and its processor. All stages must have been trained."""


def import_on_call(target: str) -> Callable[..., Any]:
    """Return a function that imports and calls `target`, a `module:function` below `courtside.training`.

    Each task imports its own model and dataset readers, which a run of another task does not need.
    """
    return lambda *arguments: resolve_name(f"{__package__}.{target}")(*arguments)
