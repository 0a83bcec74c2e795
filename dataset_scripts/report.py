"""The report of a dataset conversion: row counts, statistics and skipped input."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_MAX_EXAMPLES = 3


class ConversionIssues(defaultdict[str, list[str]]):
    """Maps the description of each type of issue to the locations where it occurred."""

    def __init__(self) -> None:
        super().__init__(list)

    def format_lines(self) -> list[str]:
        return [
            f"{description}: {len(locations)} ({'; '.join(locations[:_MAX_EXAMPLES])}"
            f"{'; ...' if len(locations) > _MAX_EXAMPLES else ''})"
            for description, locations in self.items()
        ]


@dataclass
class ConversionReport:
    """The result of a conversion. `str()` returns a summary.

    `skipped` lists the input that has no row, and `notes` the input whose row is incomplete.
    """

    out: Path
    split_method: str = ""
    match_splits: dict[str, str] = field(default_factory=dict)
    rows: dict[str, dict[str, int]] = field(default_factory=dict)
    statistics: dict[str, Any] = field(default_factory=dict)
    skipped: ConversionIssues = field(default_factory=ConversionIssues)
    notes: ConversionIssues = field(default_factory=ConversionIssues)
    more_sections: dict[str, list[str]] = field(default_factory=dict)
    rendered_video: bool = False

    def format_sections(self) -> dict[str, list[str]]:
        """Return the lines under each heading, for both the terminal output and the dataset card."""
        return {
            "Rows": [*_format_entries(self.rows), f"split {self.split_method}"],
            "Statistics": _format_entries(self.statistics),
            **self.more_sections,
            "Skipped": self.skipped.format_lines() or ["nothing"],
            "Kept, with gaps": self.notes.format_lines() or ["nothing"],
        }

    def __str__(self) -> str:
        sections = ["\n  ".join([heading, *lines]) for heading, lines in self.format_sections().items()]
        return "\n".join([f"Wrote {self.out}", *sections])


def _format_entries(values: dict[str, Any]) -> list[str]:
    return [f"{name.replace('_', ' ')}: {_format_value(value)}" for name, value in values.items()]


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_format_value(item)}" for name, item in value.items())
    return value if isinstance(value, str) else f"{value:,}"
