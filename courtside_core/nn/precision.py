"""Conversion of a model to a lower precision for inference."""

from typing import Literal, get_args

import torch
from torch import nn

from courtside_core.errors import InputError

from .kernels import HAS_ONEDNN, MIN_WEIGHT_COUNT, Int8Linear, OneDnnLinear

Precision = Literal["auto", "float32", "bfloat16", "int8"]


def set_precision(module: nn.Module, precision: Precision = "auto") -> None:
    """Convert `module` to `precision` in place. Call this after moving it to its device.

    `auto` selects bfloat16 on a GPU that supports it, and otherwise changes nothing. `int8` quantizes the
    large linear layers, whose inputs and outputs stay float32; the module can then not be trained or saved.
    """
    if precision not in get_args(Precision):
        raise InputError(f"precision is {precision!r}; expected one of {', '.join(get_args(Precision))}.")
    device = next((weight.device for weight in module.parameters()), torch.device("cpu"))
    if precision == "auto":
        if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
            _cast_weights(module, torch.bfloat16)
    elif precision != "int8":
        _cast_weights(module, getattr(torch, precision))
    elif device.type == "cpu" and HAS_ONEDNN:
        _cast_weights(module, torch.float32)
        _quantize_linear_layers(module)
    else:
        raise InputError(
            f"int8 requires an x86 CPU with AVX2, but the model is on an unsupported {device.type} device. "
            "Set precision to auto."
        )


def _cast_weights(module: nn.Module, dtype: torch.dtype) -> None:
    """Cast only the state dict: non-persistent buffers, such as rotary frequencies, need float32."""
    for weight in module.state_dict(keep_vars=True).values():
        if weight.is_floating_point():
            weight.data = weight.data.to(dtype)


def _quantize_linear_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        # Subclasses are skipped: `nn.MultiheadAttention`, for example, reads its projection weight directly.
        is_convertible = type(child) in (nn.Linear, OneDnnLinear)
        if is_convertible and isinstance(child, nn.Linear) and child.weight.numel() >= MIN_WEIGHT_COUNT:
            setattr(module, name, Int8Linear(child))
        else:
            _quantize_linear_layers(child)
