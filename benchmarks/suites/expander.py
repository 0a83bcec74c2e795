"""Generating text for 4 and 40 synthetic events. The baseline is `generate` with the same model and prompt.

The model is COURTSIDE_BENCHMARK_EXPANDER, or else the default chat model with its few-shot examples.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.cases import BenchmarkCase, PythonCall, SuiteInputs, Workload
from courtside.rendering.basketball.synthetic_log import generate_game_log
from courtside.runtime import get_default_device
from courtside_core.nn.precision import Precision
from dataset_scripts.basketball.play_by_play.chains import event_chains
from modeling_nbastream.facts import Facts
from modeling_nbastream.generator import DEFAULT_LANGUAGE_MODEL, load_generator, load_language_model
from modeling_nbastream.wording import describe

_BASELINE_EVENTS = 4


def generate_period_facts(seed: int) -> list[Facts]:
    log = generate_game_log("9000000001", 1, 720.0, np.random.default_rng(seed))
    return [chain.facts for chain in event_chains(log) if describe(chain.facts)]


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    events = generate_period_facts(0)[: 4 * inputs.scale]
    model = os.environ.get("COURTSIDE_BENCHMARK_EXPANDER", DEFAULT_LANGUAGE_MODEL)
    interfaces = {
        "an event at a time": PythonCall(
            partial(_prepare_generator, model, [[facts] for facts in events], "auto")
        ),
        "all at once": PythonCall(partial(_prepare_generator, model, [events], "auto")),
    }
    if not torch.cuda.is_available():
        interfaces["all at once, int8"] = PythonCall(partial(_prepare_generator, model, [events], "int8"))
    baseline = PythonCall(
        partial(_prepare_generate_baseline, model, events[:_BASELINE_EVENTS]), _BASELINE_EVENTS
    )
    yield BenchmarkCase(
        "expander", len(events), "lines", Path(model).name, interfaces, {"generate": baseline}
    )


def _prepare_generator(model: str, batches: list[list[Facts]], precision: Precision) -> Workload:
    generator = load_generator(model, get_default_device(), precision)
    return lambda: {"replaced": sum(line.replaced for batch in batches for line in generator.write(batch))}


def _prepare_generate_baseline(name: str, events: list[Facts]) -> Workload:
    prompt_builder, model = (
        load_generator(name).prompt_builder,
        load_language_model(name)[0].to(get_default_device()),
    )
    prompts = [
        torch.tensor([prompt_builder.prefix_ids + prompt_builder.encode_facts(facts)], device=model.device)
        for facts in events
    ]
    return lambda: [
        model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=48, do_sample=False)
        for prompt in prompts
    ]
