"""Dry runs of `push`, which skip only the upload, and a request to the Inference Endpoints handler.

The baseline for a dataset reads its shots and writes them to Parquet, as `Dataset.push_to_hub` does. The
baseline for the bundled model loads and saves it; a push also renders and captions the model card's
example. The baseline for the handler is its pipeline, called with the video's path.
"""

import base64
import shutil
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from transformers import pipeline

from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    SuiteInputs,
    Workload,
    build_cli_command,
)
from benchmarks.footage import write_looped_video
from courtside.bundled.repo import write_bundled_repo
from courtside.hub import push
from courtside.hub.handler import EndpointHandler
from courtside.rendering import render_badminton
from courtside_core.video.reader import Video
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.folder import open_dataset


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory, repo = inputs.directory / str(inputs.scale), inputs.directory / "repo"
    package = render_badminton(directory / "labels", matches=1, rallies=4 * inputs.scale, width=128)
    dataset = convert_bfmd(package, directory / "dataset").out
    shot_count = len(open_dataset(dataset).load("shots", "train"))
    parquet_baselines = {"rewriting": PythonCall(partial(_prepare_parquet_baseline, dataset))}
    yield BenchmarkCase(
        "push a dataset",
        shot_count,
        "shots",
        "rendered",
        _build_interfaces(dataset, directory),
        parquet_baselines,
    )

    if not repo.exists():
        write_bundled_repo(repo)
        render_badminton(inputs.directory / "rally", matches=1, rallies=1)
        save_baselines = {
            "loading and saving": PythonCall(partial(_prepare_save_baseline, directory / "saved"))
        }
        yield BenchmarkCase(
            "push a model",
            1,
            "model",
            "the bundled one",
            _build_interfaces("starter", directory),
            save_baselines,
        )

    video = write_looped_video(
        next(inputs.directory.glob("rally/videos/*/*.mp4")), directory / "request.mp4", inputs.scale
    )
    with Video(video) as video_reader:
        frame_count = video_reader.frame_count
    handler, baseline = (
        PythonCall(partial(setup, repo, video)) for setup in (_prepare_request, _prepare_pipeline)
    )
    yield BenchmarkCase(
        "endpoint request",
        frame_count,
        "frames",
        "rendered 360p",
        {"handler": handler},
        {"pipeline": baseline},
    )


def _build_interfaces(source: Path | str, directory: Path) -> Runs:
    output_directory = directory / f"dry-{Path(source).name}"
    return {
        "push": PythonCall(partial(_prepare_push, source, output_directory)),
        "CLI": build_cli_command("push", source, "owner/name", "--dry-run", output_directory),
    }


def _prepare_push(source: Path | str, output_directory: Path) -> Workload:
    import_module("courtside.hub.model_upload")
    return partial(push, source, "owner/name", dry_run=output_directory)


def _prepare_parquet_baseline(dataset: Path) -> Workload:
    return lambda: open_dataset(dataset).load("shots", "train").to_parquet(dataset.with_name("copy.parquet"))


def _prepare_save_baseline(output_directory: Path) -> Workload:
    shutil.rmtree(output_directory, ignore_errors=True)
    return partial(write_bundled_repo, output_directory)


def _prepare_request(repo: Path, video: Path) -> Workload:
    return partial(EndpointHandler(str(repo)), {"inputs": base64.b64encode(video.read_bytes()).decode()})


def _prepare_pipeline(repo: Path, video: Path) -> Workload:
    return partial(pipeline("shot-captioning", model=str(repo), trust_remote_code=True), str(video))
