"""Scoring predictions for 120 and 1,200 synthetic rallies, and the bundled captioner on 2 and 20 rallies.

Courtside reads the dataset, and adds shot type scores, confidence intervals and a plot. The baseline only
tokenizes the same captions and passes them to pycocoevalcap. Neither computes METEOR, which would be the
same Java program in both.
"""

import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.cases import BenchmarkCase, PythonCall, SuiteInputs, Workload, build_cli_command
from benchmarks.synthetic_shots import generate_shots, write_labels
from courtside.evaluation import evaluate_captions
from courtside.evaluation.metrics.text_metrics import TOKENIZER
from courtside.rendering import render_badminton
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.folder import open_dataset

# BFMD's captions are about three times as long as the rendered ones.
_SENTENCES_PER_CAPTION = 3


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory, rng = inputs.directory / str(inputs.scale), random.Random(0)
    shots = generate_shots(120 * inputs.scale)
    sentences = [shot["captions"]["refined"] for shot in shots]
    references, texts = (
        [" ".join(rng.sample(sentences, _SENTENCES_PER_CAPTION)) for _ in shots] for _ in range(2)
    )
    labeled_shots = [
        shot | {"captions": {"refined": text}} for shot, text in zip(shots, references, strict=True)
    ]
    write_labels(directory / "labels", "match", labeled_shots)
    dataset, predictions_path = (
        convert_bfmd(directory / "labels", directory / "dataset").out,
        directory / "predictions.json",
    )
    entries = [{"match": "match", "frame": s["frame"], "text": t} for s, t in zip(shots, texts, strict=True)]
    predictions_path.write_text(json.dumps(entries))
    baselines = {"pycocoevalcap": PythonCall(partial(prepare_coco_baseline, texts, references))}
    interfaces = _build_interfaces(dataset, "predictions", "--predictions", predictions_path)
    yield BenchmarkCase("evaluate a file", len(shots), "shots", "synthetic captions", interfaces, baselines)

    package = render_badminton(directory / "rendered", matches=1, rallies=2 * inputs.scale, width=128)
    dataset = convert_bfmd(package, directory / "rendered-dataset").out
    shot_count = len(open_dataset(dataset).load("shots", "train"))
    interfaces = _build_interfaces(dataset, "models", "--model", "starter")
    yield BenchmarkCase("evaluate the bundled captioner", shot_count, "shots", "rendered tracks", interfaces)


def _build_interfaces(dataset: Path, argument: str, option: str, system: object) -> dict[str, Any]:
    output_directory = dataset.with_name(f"scores-of-{argument}")
    return {
        "evaluate_captions": PythonCall(
            partial(_prepare_evaluation, dataset, out=output_directory, **{argument: [system]})
        ),
        "CLI": build_cli_command(
            "evaluate", dataset, option, system, "--split=train", "--no-meteor", "--out", output_directory
        ),
    }


def _prepare_evaluation(dataset: Path, **options: Any) -> Workload:
    # Courtside imports these modules lazily. Import them before timing starts, as the baseline does.
    import matplotlib.backends.backend_agg
    import matplotlib.figure  # noqa: F401

    import courtside.evaluation.badminton.predict  # noqa: F401

    return partial(evaluate_captions, dataset, split="train", meteor=False, **options)


def prepare_coco_baseline(texts: list[str], references: list[str]) -> Workload:
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)

    def tokenize_captions(captions: list[str]) -> dict[int, list[str]]:
        decoded_texts = tokenizer.batch_decode(tokenizer(captions)["input_ids"], skip_special_tokens=True)
        return {index: [text] for index, text in enumerate(decoded_texts)}

    def compute_scores() -> object:
        pair = tokenize_captions(references), tokenize_captions(texts)
        return (
            Bleu().compute_score(*pair, verbose=0),
            Rouge().compute_score(*pair),
            Cider().compute_score(*pair),
        )

    return compute_scores
