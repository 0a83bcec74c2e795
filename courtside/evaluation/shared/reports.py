"""Evaluation reports, and their formatting as text tables, JSON and LaTeX."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Generic, TypeVar

from rich.console import Console
from rich.table import Column, Table

from courtside.evaluation.metrics.statistics import Estimate
from courtside_core.errors import InputError

from .leakage import SEEN_KEY, UNVERIFIED_KEY

SystemT = TypeVar("SystemT")

TEXT_TITLES = {
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, LaTeX would parse these as arguments of the preceding line break.
    | {"[": "{[}", "*": "{*}"}
)


@dataclass(frozen=True)
class ScoreTable:
    """Scores by system and metric. `titles` orders the columns; columns without any value are omitted."""

    heading: str | None
    titles: Mapping[str, str]
    rows: Mapping[str, Mapping[str, Estimate | int]]

    def format_rows(self, dash: str) -> list[list[str]]:
        """Return the header row, then each system's row of values and, if it has any, its row of intervals.

        An interval row has an empty first cell. `dash` separates the bounds of an interval.
        """
        metrics = [metric for metric in self.titles if any(metric in row for row in self.rows.values())]
        rows = [[self.heading or "System", *(self.titles[metric] for metric in metrics)]]
        for name, row in self.rows.items():
            cells = [
                _format_cell(row.get(metric), 2 if metric.endswith("_s") else 1, dash) for metric in metrics
            ]
            rows.append([name, *(value for value, _ in cells)])
            if any(intervals := [interval for _, interval in cells]):
                rows.append(["", *intervals])
        return rows


@dataclass(frozen=True)
class EvaluationReport(Generic[SystemT]):
    """The fields of `scores.json`. Each sport's subclass defines its tables and notes."""

    format_version: int
    folder: str
    dataset: dict[str, Any]
    counts: dict[str, int]
    method: dict[str, Any]
    not_computed: dict[str, str]
    systems: list[SystemT]

    def build_tables(self) -> list[ScoreTable]:
        raise NotImplementedError

    def build_notes(self) -> list[str]:
        raise NotImplementedError

    def format_split_note(self, scored: str) -> str:
        leaks = "".join(
            f" NOT HELD OUT: {model} was trained on {count} of these matches."
            for model, count in self.dataset.get(SEEN_KEY, {}).items()
        ) + "".join(
            f" NOT VERIFIED AS HELD OUT: {model} may have been trained on these matches, since {reason}."
            for model, reason in self.dataset.get(UNVERIFIED_KEY, {}).items()
        )
        return f"Split {self.dataset['split']} ({self.dataset['split_method']}): {scored} scored.{leaks}"

    def format_omission_notes(self, titles: Mapping[str, str]) -> list[str]:
        return [f"{titles[name]} not computed: {reason}." for name, reason in self.not_computed.items()]


def format_intervals_note(group_count: int, singular: str, plural: str) -> str:
    return (
        f"95% bootstrap intervals over {group_count} {plural}"
        if group_count > 1
        else f"one {singular} gives no intervals"
    )


def format_evaluation(evaluation: EvaluationReport, form: str = "table") -> str:
    """Format `evaluation` as a text `table`, as `json`, or as `latex` tabulars that require booktabs."""
    formatters: dict[str, Callable[[EvaluationReport], str]] = {
        "table": _format_text,
        "json": _format_json,
        "latex": _format_latex,
    }
    if form not in formatters:
        raise InputError(f"form is {form!r}; expected one of {', '.join(formatters)}.")
    return formatters[form](evaluation)


def _format_json(evaluation: EvaluationReport) -> str:
    return json.dumps(asdict(evaluation), indent=2, ensure_ascii=False)


def _format_text(evaluation: EvaluationReport) -> str:
    return "\n\n".join(
        [*map(_format_text_table, evaluation.build_tables()), "\n".join(evaluation.build_notes())]
    )


def _format_text_table(table: ScoreTable) -> str:
    (heading, *titles), *rows = table.format_rows("-")
    columns = (Column(title, justify="right") for title in titles)
    layout = Table(heading, *columns, box=None, pad_edge=False)
    for row in rows:
        layout.add_row(*row)
    # The text is also saved in model cards, so it must not depend on the terminal or wrap.
    console = Console(
        file=(output := io.StringIO()),
        width=10_000,
        height=1,
        color_system=None,
        force_jupyter=False,
        markup=False,
        emoji=False,
    )
    console.print(layout)
    return output.getvalue().removesuffix("\n")


def _format_latex(evaluation: EvaluationReport) -> str:
    notes = "".join(f"% {note}\n" for note in evaluation.build_notes())
    return notes + "\n\n".join(map(_format_latex_table, evaluation.build_tables()))


def _format_latex_table(table: ScoreTable) -> str:
    header, *rows = table.format_rows("--")
    body = [
        [name.translate(_LATEX_ESCAPES), *(cell if name else rf"{{\scriptsize {cell}}}" for cell in cells)]
        for name, *cells in rows
    ]
    return "\n".join(
        [
            rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
            r"\toprule",
            " & ".join(header) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in body),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _format_cell(score: Estimate | int | None, decimals: int, dash: str) -> tuple[str, str]:
    """Return the formatted value of `score` and its formatted interval, which is empty if it has none."""
    if not isinstance(score, Estimate):
        return "-" if score is None else str(score), ""
    value, *bounds = (f"{number:z.{decimals}f}" for number in (score.value, *(score.interval or ())))
    return value, (" to " if bounds and bounds[0].startswith("-") else dash).join(bounds)
