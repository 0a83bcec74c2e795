"""Hashes of a computation's inputs, for detecting whether a saved result still applies."""

from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

# Training changes nearly every element of a tensor, so a sample identifies it.
_MAX_SAMPLES_PER_TENSOR = 1024


def compute_fingerprint(*values: object) -> str:
    """Return the SHA-256 of `values`: built-in types, dataclasses, NumPy arrays, models or paths.

    A `Path` contributes its location, size and modification time. A model contributes its configuration
    and a sample of each tensor.
    """
    return sha256(msgspec.msgpack.encode(values, enc_hook=_encode_value, order="deterministic")).hexdigest()


def _encode_value(value: Any) -> object:
    # Types are recognized by their attributes, so that this module imports neither NumPy nor PyTorch.
    if isinstance(value, Path):
        try:
            status = value.stat()
        except OSError:
            return None  # The file's reader reports the error.
        return bytes(value.resolve()), status.st_size, status.st_mtime_ns
    if hasattr(value, "tobytes"):
        return str(value.dtype), value.shape, value.tobytes()
    if hasattr(value, "state_dict"):
        return _describe_model(value)
    raise TypeError(f"Cannot compute the fingerprint of a {type(value).__name__}.")


def _describe_model(model: Any) -> object:
    # A quantized layer keeps its packed weights out of the state dict; its `scales` identify them.
    scales = [module.scales for module in model.modules() if hasattr(module, "scales")]
    samples = [
        (
            tensor.device.type,
            str(tensor.dtype),
            tensor.flatten()[:: 1 + tensor.numel() // _MAX_SAMPLES_PER_TENSOR].tolist(),
        )
        for tensor in (*model.state_dict().values(), *scales)
    ]
    configs = [getattr(model, name, None) for name in ("config", "generation_config")]
    return [config.to_json_string() for config in configs if config], samples
