"""Adding, merging and saving LoRA adapters."""

import copy
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from torch import nn
from transformers import PreTrainedModel

from courtside.training.recipe import LoraSettings
from courtside.training.task import Task
from courtside_core.errors import InputError
from courtside_core.hf.adapters import ADAPTER_METADATA_FILE, ADAPTER_WEIGHTS_FILE
from courtside_core.versions import FORMAT_VERSIONS

ADAPTER_DIRECTORY, BASE_DIRECTORY = "adapter", "base"
# PEFT's prefix for parameter names.
_PEFT_PREFIX = "base_model.model."


def add_lora(model: nn.Module, pretrained_modules: Sequence[str], settings: LoraSettings) -> PeftModel:
    """Add adapters to the trainable linear layers under `pretrained_modules`. Other layers train in full."""
    prefixes = tuple(pretrained_modules)
    targets = [
        name
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and module.weight.requires_grad and name.startswith(prefixes)
    ]
    if not targets:
        raise InputError(
            "lora.rank is positive, but the recipe trains no pretrained layer for LoRA to adapt. "
            "Start from pretrained weights, or set lora.rank=0."
        )
    new_parameters = [
        parameter
        for name, parameter in model.named_parameters()
        if parameter.requires_grad and not name.startswith(prefixes)
    ]
    config = LoraConfig(
        r=settings.rank, lora_alpha=settings.alpha, lora_dropout=settings.dropout, target_modules=targets
    )
    peft_model = get_peft_model(model, config)
    for parameter in new_parameters:
        parameter.requires_grad_(True)
    return peft_model


def create_merged_copy(model: PeftModel) -> nn.Module:
    """Return a copy of `model` with its adapters merged. Unmerging in place would add rounding errors."""
    return copy.deepcopy(model).merge_and_unload()


def save_adapter(model: PeftModel, task: Task, staging_directory: Path, run_directory: Path) -> None:
    """Write PEFT's files under `staging_directory`, whose content will be moved to `run_directory`.

    The adapter targets the pretrained submodel, such as the language model, so that PEFT alone can load it
    onto that submodel's repo. If there is no such repo, the base model is saved too.
    """
    path = _find_adapted_module_path(model.get_base_model(), task.pretrained_modules)
    submodel = model.get_base_model().get_submodule(path)
    prefix = f"{_PEFT_PREFIX}{path}." if path else _PEFT_PREFIX
    weights = {
        name.removeprefix(prefix): weight.contiguous()
        for name, weight in get_peft_model_state_dict(model, save_embedding_layers=False).items()
    }
    if not (base_name := submodel.name_or_path):
        copy.deepcopy(model).unload().get_submodule(path).save_pretrained(staging_directory / BASE_DIRECTORY)
        if task.processor is not None:
            task.processor.save_pretrained(staging_directory / BASE_DIRECTORY)
    if not base_name or Path(base_name).is_dir():
        base_name = str(Path(base_name or run_directory / BASE_DIRECTORY).resolve())
    replace(
        model.active_peft_config,
        base_model_name_or_path=base_name,
        target_modules=sorted({name.rpartition(".lora_")[0] for name in weights}),
        task_type="CAUSAL_LM" if type(submodel).__name__.endswith(("CausalLM", "LMHeadModel")) else None,
        inference_mode=True,
    ).save_pretrained(str(adapter_directory := staging_directory / ADAPTER_DIRECTORY))
    save_file(
        {_PEFT_PREFIX + name: weight for name, weight in weights.items()},
        adapter_directory / ADAPTER_WEIGHTS_FILE,
        {"format": "pt"},
    )
    courtside_config = {
        name: value for name, value in submodel.config.to_dict().items() if name.startswith("courtside_")
    }
    metadata = {"format_version": FORMAT_VERSIONS["adapter"], "config": courtside_config}
    (adapter_directory / ADAPTER_METADATA_FILE).write_text(json.dumps(metadata, indent=2), encoding="utf-8")
    if task.processor is not None:
        task.processor.save_pretrained(adapter_directory)


def _find_adapted_module_path(model: nn.Module, pretrained_modules: Sequence[str]) -> str:
    """Return the path of the only pretrained module if it is a `PreTrainedModel`, else "" for `model`."""
    path = pretrained_modules[0].rstrip(".")
    is_model = len(pretrained_modules) == 1 and isinstance(model.get_submodule(path), PreTrainedModel)
    return path if is_model else ""
