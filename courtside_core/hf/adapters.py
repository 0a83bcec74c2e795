"""Loading of a LoRA adapter, merged into its base model."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers.utils import cached_file, find_adapter_config_file, has_file

from courtside_core.errors import ModelError
from courtside_core.files import PathLike
from courtside_core.versions import validate_format_version

from .pretrained import wrap_lookup_errors

ADAPTER_METADATA_FILE = "courtside_adapter.json"
"""Saved beside PEFT's files. Contains `format_version`, and `config` overrides for the merged model."""
ADAPTER_WEIGHTS_FILE = "adapter_model.safetensors"


def load_with_adapter(name: PathLike, load: Callable[[str], tuple[Any, Any]]) -> tuple[Any, Any]:
    """Return the model and processor from `load(name)`. If `name` is an adapter, merge it into its base."""
    name = str(name)
    # As in Transformers, a directory that contains both a model and an adapter loads as the model.
    with wrap_lookup_errors(name):
        config_path = None if (Path(name) / "config.json").is_file() else find_adapter_config_file(name)
    if not config_path:
        return load(name)
    base_name = json.loads(Path(config_path).read_bytes()).get("base_model_name_or_path")
    if not base_name or base_name == name or (Path(base_name).is_absolute() and not Path(base_name).is_dir()):
        raise ModelError(
            f"The adapter {name} belongs on the model {base_name}, which is not there. Set "
            "base_model_name_or_path to its directory or Hub name, in the adapter's adapter_config.json."
        )
    # Raises if the safetensors file is missing, in which case PEFT would load a pickle.
    cached_file(name, ADAPTER_WEIGHTS_FILE)
    config_overrides = {}
    if has_file(name, ADAPTER_METADATA_FILE):
        metadata = json.loads(Path(metadata_path := cached_file(name, ADAPTER_METADATA_FILE)).read_bytes())
        validate_format_version("adapter", metadata.get("format_version"), metadata_path)
        config_overrides = metadata.get("config", {})
    model, processor = load(base_name)
    model = _merge_adapter(model, name, base_name)
    model.config.update(config_overrides)
    # The merged weights differ from the base model's, so its name no longer applies.
    model.name_or_path = ""
    return model, processor


def _merge_adapter(model: Any, adapter: str, base: str) -> Any:
    try:
        # Inside `try`, so that Transformers does not require PEFT to load a saved model's code.
        from peft import PeftModel

        peft_model = PeftModel.from_pretrained(
            model, adapter, torch_device="cpu", strict_adapter_check="error"
        )
    except RuntimeError as error:
        raise ModelError(
            f"The adapter {adapter} does not fit the layers of {base}. Set base_model_name_or_path "
            "in its adapter_config.json to the model that it was trained on."
        ) from error
    return peft_model.merge_and_unload().requires_grad_(True)
