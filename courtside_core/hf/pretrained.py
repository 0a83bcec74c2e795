"""Base classes that add code export on saving, and validation on loading, to Transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from safetensors import SafetensorError
from transformers import PreTrainedModel, ProcessorMixin

from courtside_core.errors import CourtsideError, InputError, ModelError
from courtside_core.files import PathLike
from courtside_core.nn.kernels import Int8Linear

from .export import export_code, get_auto_map_entry, is_exported_code


class _UnregisteredPipelines(dict[str, Any]):
    """A `custom_pipelines` mapping that hides the tasks for which a pipeline is already registered.

    The Auto classes prefer installed code to a repository's, but `pipeline` runs the repository's code for
    any task that is `in` this mapping.
    """

    def __contains__(self, task: object) -> bool:
        from transformers.pipelines import PIPELINE_REGISTRY

        return super().__contains__(task) and task not in PIPELINE_REGISTRY.supported_tasks


def prefer_installed_pipelines(settings: dict[str, Any]) -> dict[str, Any]:
    """Return configuration `settings` whose `custom_pipelines` defer to installed pipelines."""
    pipelines = settings.get("custom_pipelines")
    return settings | {"custom_pipelines": _UnregisteredPipelines(pipelines)} if pipelines else settings


class _ExportedCodeMixin:
    """Mixin for a class whose `save_pretrained` calls `export_code` before Transformers' own method."""

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: Transformers' code export cannot follow subpackages, so `export_code` replaces it."""

    def _get_files_timestamps(self, working_dir: PathLike) -> dict[str, float]:
        """Omit the exported code, so that `push_to_hub=True` treats it as new and uploads it."""
        paths = Path(working_dir).iterdir()
        return {path.name: path.stat().st_mtime for path in paths if not is_exported_code(path)}


class PipelineSpec(NamedTuple):
    """The pipeline that is saved with a model. It is named, not imported, because it imports the model."""

    task: str
    implementation: str
    """The pipeline's module and class, as in `pipeline_bfmd.ShotCaptioningPipeline`."""


class CourtsideModel(_ExportedCodeMixin, PreTrainedModel):
    """A `PreTrainedModel` that exports its code, and rejects checkpoints with missing or NaN weights."""

    pipeline_spec: ClassVar[PipelineSpec | None] = None

    @classmethod
    def from_pretrained(cls, name: PathLike, *args: Any, **kwargs: Any) -> Any:
        # Any other format would be unpickled.
        kwargs["use_safetensors"] = True
        precision = kwargs.pop("precision", None)
        output_loading_info = kwargs.pop("output_loading_info", False)
        model, loading_info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        validate_no_missing_weights(name, loading_info)
        _validate_finite_weights(name, model)
        if precision is not None:
            model.set_precision(precision)
        return (model, loading_info) if output_loading_info else model

    def save_pretrained(self, save_directory: PathLike, *args: Any, **kwargs: Any) -> None:
        if any(isinstance(module, Int8Linear) for module in self.modules()):
            raise InputError(
                "This model was converted to int8, and cannot be saved. Load it again in float32."
            )
        if pipeline := self.pipeline_spec:
            entry = {"impl": pipeline.implementation, "pt": ["AutoModel"]}
            self.config.custom_pipelines = _UnregisteredPipelines({pipeline.task: entry})
        self.config.auto_map = {
            "AutoConfig": get_auto_map_entry(type(self.config)),
            "AutoModel": get_auto_map_entry(type(self)),
        }
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        export_code(type(self), save_directory)
        # The original format renames VideoMAE's attention biases, which `load_state_dict` then skips.
        kwargs.setdefault("save_original_format", False)
        super().save_pretrained(save_directory, *args, **kwargs)


class CourtsideProcessor(_ExportedCodeMixin, ProcessorMixin):
    """A processor that exports its code, and rejects a repository without processor settings."""

    @classmethod
    def get_processor_dict(cls, name: PathLike, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        settings, unused_kwargs = super().get_processor_dict(name, **kwargs)
        if "processor_class" not in settings:
            raise ModelError(
                f"{name} has no processor_config.json, which configures the model's input preprocessing. "
                "Download the model again, or save its processor beside it."
            )
        return settings, unused_kwargs

    def save_pretrained(
        self, save_directory: PathLike, push_to_hub: bool = False, **kwargs: Any
    ) -> list[str]:
        self.auto_map = {"AutoProcessor": get_auto_map_entry(type(self))}
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        export_code(type(self), save_directory)
        return super().save_pretrained(str(save_directory), push_to_hub, **kwargs)


@contextmanager
def wrap_load_errors(description: str, error_hint: str) -> Iterator[None]:
    """Convert any failure to load from a directory or the Hub into a `ModelError` with `error_hint`."""
    try:
        yield
    except CourtsideError:
        raise
    except (OSError, ValueError, TypeError, ImportError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Cannot load {description}: {cause} {error_hint}") from error


@contextmanager
def wrap_lookup_errors(name: PathLike) -> Iterator[None]:
    """Explain a failed Hub lookup of `name`, which is often a mistyped directory and not a network error."""
    try:
        yield
    except (OSError, ValueError) as error:
        if Path(name).exists():
            raise
        raise OSError(f"there is no such directory, and no such model on the Hub. {error}") from error


def validate_model_type(name: PathLike, config_class: Any, expected: str, error_hint: str) -> None:
    """Raise `ModelError` unless `name` has the model type of `config_class`; Transformers only warns."""
    if Path(name).exists() and not (Path(name) / "config.json").is_file():
        raise ModelError(f"{name} holds no model (it has no config.json). {error_hint}")
    with wrap_lookup_errors(name):
        settings, _ = config_class.get_config_dict(name)
    if (model_type := settings.get("model_type")) != config_class.model_type:
        raise ModelError(f"{name} is a model of type {model_type}; expected {expected}. {error_hint}")


def validate_no_missing_weights(name: PathLike, loading_info: dict[str, Any]) -> None:
    """Raise `ModelError` if `loading_info`, from `from_pretrained`, lists missing weights."""
    if missing_keys := sorted(loading_info["missing_keys"]):
        raise ModelError(
            f"{name} lacks {len(missing_keys)} of the model's weights, such as "
            f"{', '.join(missing_keys[:3])}. Expected a complete checkpoint: download or save it again."
        )


def _validate_finite_weights(name: PathLike, model: PreTrainedModel) -> None:
    """Raise `ModelError` for NaN weights, with which a model generates the same caption for every input."""
    for weight_name, weight in model.named_parameters():
        if not weight.is_meta and weight.detach().sum().isnan():
            raise ModelError(
                f"Tensor {weight_name} in {name} contains NaN; expected finite values. "
                "Download the model again, or use an earlier checkpoint."
            )
