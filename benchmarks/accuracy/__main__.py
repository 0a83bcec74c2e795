"""Score the bundled paths on real footage. The data layout and the measures are in docs/results.md."""

import argparse
import logging
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from courtside.evaluation.metrics.statistics import CONFIDENCE, RESAMPLE_COUNT, RESAMPLING_SEED
from courtside.progress import silence_transformers
from courtside_core.errors import CourtsideError

from .clips import SPLITS, DataDirectories
from .measures import AccuracyMeasure
from .predictions import PredictionStore, compute_provenance, write_json
from .runner import BENCHMARKS, BenchmarkResult, score_sample, select_samples

_SPLIT_TITLES = {
    "validation": "validation split",
    "train": "TRAINING split (not held out)",
    "test": "test split",
}
_INTERVAL_METHOD = (
    f"{CONFIDENCE:.0%} percentile bootstrap over clips, {RESAMPLE_COUNT} resamples, seed {RESAMPLING_SEED}"
)


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument(
        "datasets", nargs="*", metavar="DATASET", help=f"of {', '.join(BENCHMARKS)}; default all"
    )
    parser.add_argument(
        "--split",
        nargs="+",
        choices=SPLITS,
        default=["validation", "train"],
        help="default: validation train",
    )
    for option, variable, content in (
        ("--data", "COURTSIDE_TEST_DATA", "the labels and the small video sets"),
        ("--aicup-videos", "COURTSIDE_AICUP_VIDEOS", "all AI CUP videos, by the paths in aicup/clips.csv"),
        ("--bard-videos", "COURTSIDE_BARD_VIDEOS", "all BARD videos, by the paths in bard/clips.csv"),
    ):
        default = os.environ.get(variable) or None
        parser.add_argument(
            option, type=Path, default=default, metavar="DIR", help=f"{content} (${variable})"
        )
    parser.add_argument(
        "--limit", type=int, metavar="N", help="score at most N clips of each dataset and split"
    )
    parser.add_argument("--venue", help="score only this venue of aicup/clips.csv")
    parser.add_argument("--seed", type=int, default=0, help="selects the clips for --limit (default: 0)")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="also write the measures and per-clip counts"
    )
    storage = parser.add_mutually_exclusive_group()
    storage.add_argument(
        "--predictions",
        type=Path,
        metavar="DIR",
        help="save predictions in DIR/FINGERPRINT, and resume from those of the same code and weights",
    )
    storage.add_argument(
        "--rescore",
        type=Path,
        metavar="DIR/FINGERPRINT",
        help="score saved predictions, whichever code made them, and run no system",
    )
    options = parser.parse_args(arguments)
    if unknown_datasets := sorted(set(options.datasets) - set(BENCHMARKS)):
        parser.error(
            f"unknown dataset {', '.join(unknown_datasets)}; expected some of {', '.join(BENCHMARKS)}"
        )
    if options.data is None:
        parser.error("no data directory; pass --data or set COURTSIDE_TEST_DATA")
    if options.limit is not None and options.limit < 1:
        parser.error(f"--limit is {options.limit}; expected at least 1")
    return options


def format_measure(measure: AccuracyMeasure) -> str:
    if measure.value is None:
        return "n/a"
    digits = 0 if measure.denominator is None else 3
    interval = "({1:.{0}f}-{2:.{0}f})".format(digits, *measure.interval) if measure.interval else ""
    counts = "" if measure.denominator is None else f"{measure.numerator}/{measure.denominator}"
    return f"{measure.value:<5.{digits}f} {interval:<13}  {counts}".rstrip()


def format_result(result: BenchmarkResult) -> str:
    title = (
        f"{result.dataset}, {_SPLIT_TITLES[result.split]}, system {result.system}: "
        f"{len(result.clips)} of {result.available_count} available clips, {len(result.refusals)} refused"
    )
    rows = (f"  {name:<28}{format_measure(measure)}" for name, measure in result.measures.items())
    return "\n".join([title, *rows])


def run_benchmarks(options: argparse.Namespace) -> None:
    directories = DataDirectories(options.data, options.aicup_videos, options.bard_videos)
    samples = select_samples(
        options.datasets or list(BENCHMARKS),
        options.split,
        directories,
        options.limit,
        options.seed,
        options.venue,
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        if options.rescore:
            store = PredictionStore.open_read_only(options.rescore)
        else:
            store = PredictionStore.create(
                options.predictions or Path(temporary_directory), compute_provenance()
            )
        print(f"Hardware: {store.provenance.hardware}")
        print(f"Fingerprint: {store.provenance.fingerprint}{' (rescored)' if options.rescore else ''}")
        print(f"Intervals: {_INTERVAL_METHOD}", flush=True)
        results = []
        for sample in samples:
            for result in score_sample(sample, store):
                print(f"\n{format_result(result)}", flush=True)
                results.append(asdict(result))
    if options.json:
        settings = {
            "intervals": _INTERVAL_METHOD,
            "limit": options.limit,
            "seed": options.seed,
            "venue": options.venue,
        }
        write_json(options.json, asdict(store.provenance) | settings | {"results": results})


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        run_benchmarks(parse_options(arguments))
    except CourtsideError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    # Per-clip warnings would obscure the result tables.
    logging.disable(logging.WARNING)
    silence_transformers()
    sys.exit(main())
