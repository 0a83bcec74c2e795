"""Linear layers on oneDNN for x86 CPUs. This is the only module that calls private PyTorch operators.

PyTorch dispatches `nn.Linear` to MKL, which is slow on AMD CPUs. oneDNN, which PyTorch also ships, returns
the same result up to float32 rounding. `python -m benchmarks kernels` measures each layer's speedup.
"""

from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN = (
    torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
# For smaller layers, oneDNN's overhead per call exceeds its gain.
MIN_WEIGHT_COUNT = 256 * 256

_CPU_CAPABILITIES = torch.cpu.get_capabilities()
# The backward pass copies transposed operands, which is faster only where MKL leaves AVX-512 unused.
_USE_ONEDNN_FOR_TRAINING = (
    str(_CPU_CAPABILITIES.get("cpu_name")).startswith("AMD")
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# Without VNNI, oneDNN sums pairs of products in 16 bits, which 8-bit weights would overflow.
_MAX_INT8_WEIGHT = 127 if _CPU_CAPABILITIES.get("avx512_vnni") or _CPU_CAPABILITIES.get("avx_vnni") else 63
_ZERO_POINT = 128
# The last arguments of `qlinear_pointwise`: output scale, zero point and dtype, and no fused activation.
_FLOAT_OUTPUT_ARGUMENTS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")


def compute_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `torch.nn.functional.linear(inputs, weight, bias)`, computed by oneDNN where that is faster."""
    is_supported = (
        HAS_ONEDNN
        and inputs.is_cpu
        and type(weight) in (Tensor, nn.Parameter)
        and inputs.dtype == weight.dtype == torch.float32
        and weight.numel() >= MIN_WEIGHT_COUNT
        and not torch.compiler.is_compiling()
        and not torch.is_autocast_enabled("cpu")
    )
    if is_supported and not torch.is_grad_enabled():
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "none")
    if is_supported and _USE_ONEDNN_FOR_TRAINING:
        rows = inputs.reshape(-1, inputs.shape[-1]).contiguous()
        return _LinearFunction.apply(rows, weight, bias).view(*inputs.shape[:-1], len(weight))
    return nn.functional.linear(inputs, weight, bias)


def enable_onednn_linear(model: nn.Module) -> None:
    """Convert every `nn.Linear` of `model` to `OneDnnLinear` in place. The state dict is unchanged."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = OneDnnLinear


class OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return compute_linear(input, self.weight, self.bias)


class _LinearFunction(torch.autograd.Function):
    """A differentiable linear op. Autograd is disabled in its methods, so `compute_linear` calls oneDNN."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows if context.needs_input_grad[1] else None, weight)
        return compute_linear(rows, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), needs_gradient = context.saved_tensors, context.needs_input_grad
        gradient = gradients[0].contiguous()
        return (
            compute_linear(gradient, weight.T) if needs_gradient[0] else None,
            compute_linear(gradient.T, rows.T) if needs_gradient[1] else None,
            gradient.sum(0) if needs_gradient[2] else None,
        )


class Int8Linear(nn.Module):
    """A dynamically quantized linear layer, with one scale per output channel and one per token.

    Per-token scales keep an outlier from reducing the other tokens' resolution, and make each result
    independent of its batch.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features, self.bias = layer.in_features, layer.out_features, layer.bias
        weight = layer.weight.detach()
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / _MAX_INT8_WEIGHT
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        quantized_weight = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed_weight = torch.ops.onednn.qlinear_prepack(quantized_weight, None)

    def forward(self, inputs: Tensor) -> Tensor:
        input_scales = inputs.abs().amax(-1, keepdim=True).clamp_(min=1e-12).div_(_ZERO_POINT - 1)
        # Unsigned, because oneDNN has only a reference kernel for signed inputs. The cast truncates.
        quantized_inputs = inputs.div(input_scales).add_(_ZERO_POINT + 0.5).to(torch.uint8)
        weights = self.packed_weight, self.scales, self.zero_points
        products = torch.ops.onednn.qlinear_pointwise(
            quantized_inputs, 1.0, _ZERO_POINT, *weights, None, *_FLOAT_OUTPUT_ARGUMENTS
        )
        return products.mul_(input_scales) if self.bias is None else self.bias.addcmul(products, input_scales)
