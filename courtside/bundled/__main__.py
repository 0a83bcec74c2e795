"""The commands of `python -m courtside.bundled`, which rebuild and export the bundled models."""

import json
import shutil
from pathlib import Path

import typer

from courtside.data.provenance import load_provenance
from courtside.pretrained import STARTER, TRAINING_DATA_FILE, WEIGHTS_DIRECTORY, load_bundled_tracker
from courtside.progress import silence_transformers

from .rebuild import scores
from .rebuild.shots_dataset import write_shots_dataset
from .rebuild.sources import SourceDirectory
from .rebuild.tracker_clips import write_player_clips, write_shuttle_clips
from .repo import write_bundled_repo

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.callback()(silence_transformers)


@app.command()
def clips(sources: Path, out: Path) -> None:
    """Write the trackers' training tables, OUT/shuttle.csv and OUT/players.csv."""
    write_shuttle_clips(SourceDirectory(sources.resolve()), out.resolve())
    write_player_clips(SourceDirectory(sources.resolve()), out.resolve())


@app.command()
def relabel(sources: Path, out: Path) -> None:
    """Rewrite OUT/shuttle.csv with additional footage, labeled by the installed trackers."""
    write_shuttle_clips(SourceDirectory(sources.resolve()), out.resolve(), load_bundled_tracker())


@app.command()
def shots(sources: Path, out: Path) -> None:
    """Write the dataset of the hit spotter and the starter, OUT/shots, with the installed trackers."""
    write_shots_dataset(SourceDirectory(sources), out, load_bundled_tracker())


@app.command()
def install(run: Path, name: str) -> None:
    """Copy the model of a training RUN into the package, as NAME."""
    if not (directory := WEIGHTS_DIRECTORY / name).is_dir():
        raise typer.BadParameter(
            f"expected one of {', '.join(sorted(path.name for path in WEIGHTS_DIRECTORY.iterdir()))}."
        )
    if name == STARTER:
        provenance = load_provenance(str(run.absolute()))
        if provenance.gaps:
            raise typer.BadParameter(f"the training matches of {run} are unknown: {provenance.gaps[0]}.")
        origins = [{"seen": sorted({digest for origin in provenance.datasets for digest in origin.seen})}]
        (directory / TRAINING_DATA_FILE).write_text(json.dumps(origins, indent=1) + "\n", encoding="utf-8")
    captioner_files = [
        "generation_config.json",
        "processor_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ]
    for filename in ["config.json", "model.safetensors", *(captioner_files if name == STARTER else [])]:
        shutil.copyfile(run / filename, directory / filename)
        if filename.endswith(".json"):
            # The bundled weights include no exported code, so the references to it are removed.
            settings = json.loads((directory / filename).read_text(encoding="utf-8"))
            settings.pop("auto_map", None)
            settings.pop("custom_pipelines", None)
            (directory / filename).write_text(json.dumps(settings, indent=1) + "\n", encoding="utf-8")


@app.command()
def repo(out: Path, model: str = STARTER) -> None:
    """Write a captioner, with the trackers and the hit spotter, as one repo that captions raw video."""
    write_bundled_repo(out, model)


@app.command()
def score(sources: Path, out: Path, split: str = "validation", re_encode: bool = False) -> None:
    """Score the installed models on SPLIT. OUT is the output directory of the `shots` step."""
    typer.echo(scores.format_scores(scores.score_from_tracks(out, split)))
    if re_encode:
        typer.echo(scores.format_scores(scores.score_reencoding(SourceDirectory(sources), split)))


app()
