"""The custom linear layers against `nn.Linear`, on the shapes that dominate the paper's captioner.

A kernel stays in `courtside_core.nn.kernels` only if it is at least 15% faster. oneDNN's backward pass is
enabled only on AMD CPUs with AVX-512; elsewhere, the training job runs the same code as its baseline.
"""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import nn

from benchmarks.cases import BenchmarkCase, PythonCall, SuiteInputs
from courtside_core.nn.kernels import Int8Linear, enable_onednn_linear

# Row count, input features, output features and number of calls.
SHAPES = {"encoder MLP": (1568, 768, 3072, 20), "output layer": (32, 512, 30523, 40)}


def set_up_layer(kernel: str, shape: tuple[int, ...], is_training: bool) -> Callable[[], None]:
    row_count, in_features, out_features, call_count = shape
    linear, inputs = nn.Linear(in_features, out_features), torch.randn(row_count, in_features)
    if kernel == "oneDNN":
        enable_onednn_linear(linear)
    layer = Int8Linear(linear) if kernel == "int8" else linear

    def run_layer() -> None:
        with torch.set_grad_enabled(is_training):
            for _ in range(call_count):
                outputs = layer(inputs)
                if is_training:
                    outputs.sum().backward()

    return run_layer


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    if inputs.scale > 1:
        return
    jobs = [(name, shape, False) for name, shape in SHAPES.items()]
    for name, shape, is_training in [*jobs, ("encoder MLP, training", SHAPES["encoder MLP"], True)]:
        kernels = ("nn.Linear", "oneDNN") if is_training else ("nn.Linear", "oneDNN", "int8")
        calls = {kernel: PythonCall(partial(set_up_layer, kernel, shape, is_training)) for kernel in kernels}
        baselines = {"nn.Linear": calls.pop("nn.Linear")}
        yield BenchmarkCase(name, shape[-1], "calls", "random values", calls, baselines, repeats=3)
