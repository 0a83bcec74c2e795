"""`courtside evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import PrecisionOption


class ScoreFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    LATEX = "latex"


def evaluate(
    dataset: Annotated[str, typer.Argument(help="A `courtside dataset` directory or Hub name.")],
    model: Annotated[
        list[str] | None, typer.Option(help="A model directory or Hub name. Repeatable.")
    ] = None,
    predictions: Annotated[
        list[Path] | None, typer.Option(help="Any system's output, as JSONL, JSON or CSV. Repeatable.")
    ] = None,
    split: Annotated[str, typer.Option(help="The split to score.")] = "test",
    out: Annotated[
        Path | None,
        typer.Option(help="Directory for scores, predictions and plots. Default: a new one in runs/."),
    ] = None,
    form: Annotated[
        ScoreFormat, typer.Option("--format", help="How to print the scores.")
    ] = ScoreFormat.TABLE,
    baselines: Annotated[
        bool,
        typer.Option("--baselines", help="Add the best constant caption, and each model on shuffled clips."),
    ] = False,
    videos: Annotated[
        Path | None, typer.Option(help="The current directory of the dataset's videos.")
    ] = None,
    allow_seen: Annotated[
        bool,
        typer.Option(
            "--allow-seen",
            help="Score a model even on test matches that it was, or may have been, trained on.",
        ),
    ] = False,
    meteor: Annotated[bool, typer.Option(help="Compute METEOR, which needs Java.")] = True,
    precision: PrecisionOption = "auto",
    inputs: Annotated[
        str | None, typer.Option(help="Badminton: restrict inputs to some of rgb,positions,poses,shuttle.")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(help="Badminton: shots captioned at once. Default: 32, or what fits a GPU.")
    ] = None,
    beams: Annotated[int | None, typer.Option(help="Badminton: beams to search. Default: 1, greedy.")] = None,
    discipline: Annotated[
        str | None, typer.Option(help="Badminton: singles (default), doubles or all.")
    ] = None,
    no_generator: Annotated[
        bool, typer.Option("--no-generator", help="Basketball: write from templates, with no language model.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(help="Basketball: score just this GAME or GAME/Q1. Repeatable.")
    ] = None,
) -> None:
    """Score models and predictions side by side, with intervals."""
    from courtside import evaluation
    from dataset_scripts.folder import open_dataset

    input_names = None if inputs is None else inputs.lower().replace(",", " ").split()
    periods = only and [name for names in only for name in names.split(",")]
    # For each sport: the option, its keyword argument, and its value, or None if it was not passed.
    badminton_options = [
        ("--inputs", "inputs", input_names),
        ("--batch-size", "batch_size", batch_size),
        ("--beams", "num_beams", beams),
        ("--discipline", "discipline", discipline),
    ]
    basketball_options = [
        ("--no-generator", "generator", False if no_generator else None),
        ("--only", "only", periods or None),
    ]
    is_basketball = "periods" in open_dataset(dataset).manifest["configs"]
    sport_options, other_sport_options = (
        (basketball_options, badminton_options) if is_basketball else (badminton_options, basketball_options)
    )
    for option, _, value in other_sport_options:
        if value is not None:
            sport = "basketball" if is_basketball else "badminton"
            raise typer.BadParameter(f"it does not apply to {dataset}, a {sport} dataset.", param_hint=option)
    options: dict[str, Any] = {argument: value for _, argument, value in sport_options if value is not None}

    scores = (evaluation.evaluate_commentary if is_basketball else evaluation.evaluate_captions)(
        dataset,
        models=model or (),
        predictions=predictions or (),
        split=split,
        out=out,
        baselines=baselines,
        videos=videos,
        meteor=meteor,
        allow_seen=allow_seen,
        precision=precision,
        **options,
    )
    if scores is not None:
        typer.echo(evaluation.format_evaluation(scores, form))
