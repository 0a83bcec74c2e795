"""Faithfulness of language models to their input facts, measured before the template fallback.

Usage: python -m courtside.evaluation.expanders DATASET MODEL...
"""

from collections.abc import Sequence
from typing import Annotated

import typer

from courtside.progress import silence_transformers
from courtside.runtime import get_default_device
from courtside_core.errors import CourtsideError, InputError
from courtside_core.files import PathLike
from dataset_scripts.basketball.periods import load_periods
from modeling_nbastream.facts import Facts
from modeling_nbastream.generator import load_generator
from modeling_nbastream.wording import describe

from .metrics.statistics import Proportion


def score_expander(model: PathLike, events: Sequence[Facts]) -> dict[str, Proportion]:
    """Return the proportions of sentences that pass the fact check and that equal the template."""
    lines = load_generator(model, get_default_device()).write(events)
    template_count = sum(line.generated == describe(facts) for line, facts in zip(lines, events, strict=True))
    return {
        "faithful": Proportion(sum(not line.replaced for line in lines), len(lines)),
        "same as the template": Proportion(template_count, len(lines)),
    }


def load_split_facts(dataset: PathLike, split: str) -> list[Facts]:
    """Return the facts of every event in `split` whose caption could be parsed."""
    periods = load_periods(dataset, split, untimed=True)
    events = [Facts(event.facts.plays) for period in periods for event in period.events if event.facts.plays]
    if not events:
        raise InputError(
            f"The {split} split of {dataset} has no event with known facts. Choose another split."
        )
    return events


def main(
    dataset: Annotated[str, typer.Argument(help="A basketball dataset from `courtside dataset`.")],
    models: Annotated[list[str], typer.Argument(help="Chat models, or runs of the nba-expander recipe.")],
    split: str = "test",
) -> None:
    """Print each model's proportion of faithful sentences, with its 95% Wilson interval."""
    silence_transformers()
    try:
        events = load_split_facts(dataset, split)
        for model in models:
            for name, proportion in score_expander(model, events).items():
                low, high = proportion.interval
                typer.echo(
                    f"{model}: {name} {proportion.success_count}/{proportion.case_count} = "
                    f"{proportion.value:.2f} ({low:.2f}-{high:.2f})"
                )
    except CourtsideError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(error.exit_code) from error


if __name__ == "__main__":
    typer.run(main)
