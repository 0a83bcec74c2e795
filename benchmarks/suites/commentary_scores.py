"""Scoring a commentary file for 2 and 20 synthetic games.

Courtside reads the dataset, matches events, and adds label scores, baselines and confidence intervals. The
baseline only passes the same captions to pycocoevalcap. Neither computes METEOR.
"""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    SuiteInputs,
    build_cli_command,
)
from courtside.evaluation import evaluate_commentary
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.splits import SplitOptions
from modeling_nbastream.wording import describe

from .evaluation import prepare_coco_baseline
from .expander import generate_period_facts

_EVENT_INTERVAL_S = 30


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory = inputs.directory / str(inputs.scale)
    games, rng = [f"{game_index:010d}" for game_index in range(2 * inputs.scale)], np.random.default_rng(0)
    references, predictions = [], []
    for game_index, game in enumerate(games):
        (directory / "release" / game).mkdir(parents=True)
        for period in range(1, 5):
            captions = list(map(describe, generate_period_facts(4 * game_index + period)))
            starts_s = _EVENT_INTERVAL_S * np.arange(1.0, len(captions) + 1)
            events = [
                {"caption": text, "start_time": start_s, "end_time": start_s + 7}
                for text, start_s in zip(captions, starts_s, strict=True)
            ]
            (directory / "release" / game / f"Q{period}.json").write_text(json.dumps(events))
            references += captions
            predictions += [
                {"game": game, "period": period, "text": text, "start_s": start_s, "end_s": start_s + 7}
                for text, start_s in zip(rng.permutation(captions), rng.normal(starts_s), strict=True)
            ]
    dataset, predictions_path, output_directory = (
        directory / "dataset",
        directory / "predictions.json",
        directory / "scores",
    )
    convert_nba_streaming(directory / "release", dataset, splits=SplitOptions(test=games))
    predictions_path.write_text(json.dumps(predictions))
    interfaces: Runs = {
        "evaluate_commentary": PythonCall(
            partial(
                partial,
                evaluate_commentary,
                dataset,
                predictions=[predictions_path],
                out=output_directory,
                meteor=False,
            )
        ),
        "CLI": build_cli_command(
            "evaluate", dataset, "--predictions", predictions_path, "--no-meteor", "--out", output_directory
        ),
    }
    baselines = {
        "pycocoevalcap": PythonCall(
            partial(prepare_coco_baseline, [prediction["text"] for prediction in predictions], references)
        )
    }
    yield BenchmarkCase(
        "evaluate commentary", len(references), "events", "synthetic games", interfaces, baselines
    )
