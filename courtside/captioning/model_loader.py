"""Loading of a trained captioner from a directory or the Hub."""

from pathlib import Path

import torch

from courtside.pretrained import STARTER, WEIGHTS_DIRECTORY
from courtside.runtime import get_default_device
from courtside_core.errors import ModelError
from courtside_core.files import PathLike
from courtside_core.fingerprints import compute_fingerprint
from courtside_core.hf.adapters import load_with_adapter
from courtside_core.hf.pretrained import validate_model_type, wrap_load_errors
from courtside_core.nn.precision import Precision
from modeling_bfmd.configuration_bfmd import BfmdConfig
from modeling_bfmd.inference.captioner import Captioner
from modeling_bfmd.modeling_bfmd import BfmdForShotCaptioning
from modeling_bfmd.processing_bfmd import BfmdProcessor


def load_captioner(
    name: PathLike = STARTER, device: torch.device | str | None = None, precision: Precision = "auto"
) -> Captioner:
    """Load a model and its processor. A LoRA adapter is merged into its base model.

    Args:
        name: A directory, a Hub name, or `starter` for the bundled model.
        device: By default the GPU if one is available.
        precision: See `courtside_core.nn.precision.set_precision`.
    """
    if name == STARTER:
        if (Path(STARTER) / "config.json").is_file():
            raise ModelError(
                f"{STARTER} names both the bundled model and a local directory. "
                f"Use ./{STARTER} for the directory, or {WEIGHTS_DIRECTORY / STARTER} for the bundled model."
            )
        name = WEIGHTS_DIRECTORY / STARTER
    error_hint = "Pass a directory written by `courtside train`, or the Hub name of such a model."

    def load_checkpoint(name: str) -> tuple[BfmdForShotCaptioning, BfmdProcessor]:
        validate_model_type(name, BfmdConfig, "a badminton captioner", error_hint)
        return BfmdForShotCaptioning.from_pretrained(name), BfmdProcessor.from_pretrained(name)

    with wrap_load_errors(f"the model {name}", error_hint):
        model, processor = load_with_adapter(name, load_checkpoint)
    model.to(device or get_default_device()).set_precision(precision)
    return Captioner(model, processor)


def compute_captioner_fingerprint(captioner: Captioner) -> str:
    """Return a hash that changes with the weights, their precision, or the processor's settings."""
    return compute_fingerprint(captioner.model, captioner.processor.to_json_string())
