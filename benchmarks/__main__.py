"""Time every feature through each of its interfaces, on a small input and on one ten times as large.

Each line reports the time, the throughput, the peak memory, and the time relative to each baseline in the
same run (below 1 is faster). A line for the large input also reports its time relative to the small input.
"""

import argparse
import os
import pkgutil
import tempfile
import traceback
from pathlib import Path

from . import suites
from .cases import BenchmarkCase, PythonCall, ShellCommand, SuiteInputs
from .measurement import RunMeasurement, describe_hardware, measure_run, prepare_cases, run_in_subprocess

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def measure_median(run: PythonCall | ShellCommand, repeats: int) -> RunMeasurement:
    return sorted((measure_run(run) for _ in range(repeats)), key=lambda result: result.seconds)[repeats // 2]


def print_measurement(name: str, result: RunMeasurement, amount: float, ratios: dict[str, float]) -> None:
    notes = [f"{ratio:.3g}x {reference}" for reference, ratio in ratios.items()]
    notes += [f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in result.notes.items()]
    columns = f"{result.seconds:8.3f} s {result.cpu_seconds:7.2f} CPU s {amount / result.seconds:10.5g}/s"
    print(f"  {name:<26}{columns} {result.peak_gb:5.2f} GB  {', '.join(notes)}", flush=True)


def run_case(case: BenchmarkCase, baselines: dict[int, RunMeasurement], first_runs: dict[str, float]) -> None:
    print(f"{case.name}: {case.amount:g} {case.unit}, {case.source}", flush=True)
    unit_seconds = {}
    for name, run in case.baselines.items():
        if id(run) not in baselines:
            baselines[id(run)] = measure_median(run, case.repeats)
            print_measurement(f"({name})", baselines[id(run)], run.amount or case.amount, {})
        unit_seconds[name] = baselines[id(run)].seconds / (run.amount or case.amount)
    for name, run in case.interfaces.items():
        result, amount = measure_median(run, case.repeats), run.amount or case.amount
        ratios = {reference: result.seconds / amount / seconds for reference, seconds in unit_seconds.items()}
        if (key := f"{case.name}/{name}") in first_runs:
            ratios["the small input"] = result.seconds / first_runs[key]
        first_runs.setdefault(key, result.seconds)
        print_measurement(name, result, amount, ratios)


def run_suite(suite: str, options: argparse.Namespace) -> None:
    first_runs: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as directory:
        for scale in options.scales:
            baselines: dict[int, RunMeasurement] = {}
            for case in prepare_cases(suite, SuiteInputs(Path(directory), scale, options.data)):
                if options.match in case.name:
                    run_case(case, baselines, first_runs)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; default all")
    parser.add_argument("--match", default="", help="run only the cases whose name contains this text")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of the small input")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("COURTSIDE_TEST_DATA"),
        help="the directory of real footage (default: COURTSIDE_TEST_DATA); without it, footage is rendered",
    )
    options = parser.parse_args()
    if unknown_suites := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {', '.join(sorted(unknown_suites))}; choose from {', '.join(SUITES)}")
    print(run_in_subprocess(describe_hardware))
    failed_suites = []
    for suite in options.suites or SUITES:
        print(f"\n== {suite}", flush=True)
        try:
            run_suite(suite, options)
        except Exception:  # A complete run is long, so continue with the other suites.
            traceback.print_exc()
            failed_suites.append(suite)
    if failed_suites:
        raise SystemExit(f"Failed: {', '.join(failed_suites)}")


if __name__ == "__main__":
    main()
