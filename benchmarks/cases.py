"""The types with which a suite declares its cases, their interfaces and their baselines."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

Notes = Mapping[str, object]
Workload = Callable[[], object]


@dataclass(frozen=True)
class SuiteInputs:
    """`scale` is 1 for the small input and 10 for the large one. `directory` persists across scales."""

    directory: Path
    scale: int
    real_data: Path | None

    def find_real_files(self, pattern: str) -> list[Path]:
        """Return the real data files that match `pattern`. If there are none, a suite renders its input."""
        return sorted(self.real_data.glob(pattern)) if self.real_data else []


@dataclass(frozen=True)
class PythonCall:
    """A Python workload, timed in a separate process after imports.

    `setup` must be picklable: a module-level function, or a `functools.partial` of one. It runs untimed
    and returns the workload. A `dict` that the workload returns is printed as notes. A baseline that is
    too slow for the complete input processes only `amount` units, and is compared by time per unit.
    """

    setup: Callable[[], Workload]
    amount: float | None = None


@dataclass(frozen=True)
class ShellCommand:
    """A program, timed from a cold start."""

    arguments: tuple[str, ...]
    exit_code: int = 0
    amount: float | None = None


Runs = dict[str, PythonCall | ShellCommand]


def build_cli_command(*arguments: object, exit_code: int = 0) -> ShellCommand:
    return ShellCommand((sys.executable, "-m", "courtside", *map(str, arguments)), exit_code)


@dataclass(frozen=True)
class BenchmarkCase:
    """A task on `amount` `unit`s (16 "shots") of the input that `source` describes ("real 720p").

    A case has the same name at every scale. A baseline object that several cases share is timed once. The
    median of `repeats` runs is reported.
    """

    name: str
    amount: float
    unit: str
    source: str
    interfaces: Mapping[str, PythonCall | ShellCommand]
    baselines: Mapping[str, PythonCall | ShellCommand] = field(default_factory=dict)
    repeats: int = 1
