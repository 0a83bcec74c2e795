"""Each stored sample, and the function that loads it from an archive unpacked in the working directory."""

import csv
import hashlib
import io
import json
import lzma
import tarfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from datasets import load_dataset
from huggingface_hub import ModelCard
from transformers import AutoModel, AutoProcessor

import modeling_bfmd  # noqa: F401
import modeling_nbastream  # noqa: F401
from courtside.captioning import load_captioner
from courtside.cli import main
from courtside_core.heatmap_tracker import HeatmapTracker
from modeling_bfmd.detection.hit_spotter import HitSpotter
from modeling_nbastream.generator import load_language_model

ARCHIVE_DIRECTORY = Path(__file__).parent
# Replaces the path of the directory in which an archive was created.
ARCHIVE_ROOT = "/samples"
MATCH = "Rendered-seed-2-match-003"
RALLY = f"badminton/videos/Rendered/{MATCH}.mp4"
GAME = "basketball/9000000001"


class CommandError(Exception):
    """Its arguments are the exit code and stderr."""


class StoredSample(NamedTuple):
    """`load` returns the recorded output. The file at `version_path` stores the version of `format_name`.

    `tolerance` is looser where pixels are read: FFmpeg converts colors slightly differently on each CPU.
    """

    format_name: str
    version_path: str
    load: Callable[[], object]
    tolerance: float = 1e-3


@cache
def _open_archive(name):
    return lzma.decompress((ARCHIVE_DIRECTORY / f"{name}.tar.xz").read_bytes())


def unpack_samples(name, directory):
    with tarfile.open(fileobj=io.BytesIO(_open_archive(name))) as packed:
        packed.extractall(directory, filter="data")
    # An adapter finds its base by this path. Datasets must find their videos although they have moved.
    for path in directory.rglob("adapter_config.json"):
        path.write_text(path.read_text().replace(ARCHIVE_ROOT, directory.as_posix()))


def run_courtside(command):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main(command.split())
        except SystemExit as stop:
            if stop.code:
                raise CommandError(stop.code, err.getvalue()) from None
    return out.getvalue()


def build_pattern_tensor(*shape):
    """Return values in [0, 1] that do not depend on the version of a random number generator."""
    return (torch.arange(torch.Size(shape).numel()) * 37 % 101 / 100).view(shape)


def sample_values(values):
    values = values.flatten()
    return [round(value, 5) for value in values[:: max(1, len(values) // 11)].tolist()]


def read_json_fields(path, *names):
    rows = map(json.loads, Path(path).read_text(encoding="utf-8").splitlines())
    return [{name: row[name] for name in names} for row in rows]


def read_csv_columns(path, *names):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return [[row[name] for name in names] for row in csv.DictReader(file)]


def compute_checksum(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


# Models


def generate_captions():
    run_courtside(f"caption {RALLY} --model captioner --hits hits.json --tracks tracks.csv --out out.jsonl")
    return read_json_fields("out.jsonl", "frame", "side", "shot_type", "confidence", "text")


@torch.no_grad()
def compute_captioner_logits(model, processor):
    output = model(
        pixel_values=build_pattern_tensor(1, 4, 3, 16, 16),
        positions=build_pattern_tensor(1, 16, 2, 2),
        poses=build_pattern_tensor(1, 16, 2, 17, 3),
        shuttle=build_pattern_tensor(1, 16, 2),
        labels=processor(text=["[PLAYER] plays a lift."])["labels"],
    )
    return {"words": sample_values(output.logits), "attributes": sample_values(output.semantic_logits)}


def run_auto_captioner():
    return compute_captioner_logits(
        *(auto.from_pretrained("captioner") for auto in (AutoModel, AutoProcessor))
    )


@torch.no_grad()
def compute_heatmaps(tracker):
    output = tracker(255 * build_pattern_tensor(1, tracker.config.planes, 48, 80))
    return [
        sample_values(output.logits),
        output.view_logits is not None and sample_values(output.view_logits),
    ]


@torch.no_grad()
def compute_hit_logits(spotter):
    return sample_values(spotter(build_pattern_tensor(1, 20, 2), build_pattern_tensor(1, 20, 2, 2)).logits)


def run_saved_trackers():
    finder = AutoModel.from_pretrained("captioner-with-trackers").finder
    return [
        compute_heatmaps(finder.shuttle),
        compute_heatmaps(finder.players),
        compute_hit_logits(finder.spotter),
    ]


def generate_commentary():
    run_courtside(f"commentate {GAME}/Q1.mp4 --model commentator --out out.jsonl")
    return read_json_fields(
        "out.jsonl", "start_s", "end_s", "event_type", "action", "players", "confidence", "text"
    )


@torch.no_grad()
def run_auto_commentator():
    model, processor = (auto.from_pretrained("commentator") for auto in (AutoModel, AutoProcessor))
    inputs = processor(
        (255 * build_pattern_tensor(12, 48, 80, 3)).byte().numpy(), build_pattern_tensor(12, 2, 2).numpy()
    )
    return {
        "endings": sample_values(model(**inputs).ending_logits),
        "ball": compute_heatmaps(model.observer.tracker),
    }


def generate_log_commentary(option=""):
    options = f"--pbp {GAME}/playbyplay.json --clock {GAME}/Q1.clock.csv"
    run_courtside(f"commentate {GAME}/Q1.mp4 {options} {option} --out out.jsonl")
    return read_json_fields("out.jsonl", "end_s", "clock_s", "action")


@torch.no_grad()
def run_expander(name):
    lines = generate_log_commentary(f"--expander {name}")
    model, tokenizer = load_language_model(name)
    return {
        "lines": lines,
        "words": sample_values(model(**tokenizer("A layup.", return_tensors="pt")).logits),
    }


# Runs


def resume_run():
    """Return the losses of the stored epoch and the next, which depend on the stored optimizer state."""
    run_courtside("train recipes/run.yaml --data shots --out run --set epochs=2")
    return json.loads(Path("run/run.json").read_text())["history"]


def resume_stages():
    """Train the remaining stages, and return the output of the stored stage, which must be unchanged."""
    run_courtside("train recipes/stages.yaml --data events --out stages")
    return compute_heatmaps(AutoModel.from_pretrained("stages").observer.tracker)


# Datasets and results


def read_dataset_rows(directory, options):
    configs = json.loads(Path(directory, "courtside.json").read_text())["configs"]
    rows = {
        f"{config}/{split}": compute_checksum(table.to_list())
        for config in configs
        for split, table in load_dataset(directory, config, cache_dir="hf").items()
    }
    return {"rows": rows, "scores": compute_scores(directory, options)}


def compute_scores(dataset, options):
    def get_values(scored):
        if "value" in scored:
            return scored["value"]
        return {name: get_values(part) for name, part in scored.items() if name != "running"}

    printed = run_courtside(f"evaluate {dataset} {options} --split train --no-meteor --out out --format json")
    return get_values(json.loads(printed)["systems"][0]["scores"])


def run_report(source, options="", directory="out"):
    run_courtside(f"report {source} --players Ann,Bo {options} --out out.html --csv {directory}")
    return read_csv_columns(f"{directory}/shots.csv", "frame", "side", "shot_type", "text")


def read_patterns():
    run_report("shots.jsonl", "--tactics tactics.yaml")
    return read_csv_columns("out/patterns.csv", "player", "pattern", "count")


def read_track_rows():
    run_courtside(f"track {RALLY} --tracks tracks.csv --out out.csv")
    return read_csv_columns("out.csv", "frame", "shuttle_x", "top_y", "bottom_x", "top_nose_x")[20::40]


def read_card_scores(model, directory, option=""):
    run_courtside(f"push {model} someone/model --scores {directory} {option} --dry-run out")
    return {
        result.metric_name: result.metric_value
        for result in ModelCard.load("out/README.md").data.eval_results
    }


def repeat_push():
    run_courtside("push dry-run someone/else --dry-run out")
    run_courtside("push shots someone/else --dry-run dry-run")
    return json.loads(Path("out/courtside_push.json").read_text())["files"]


def repeat_audit():
    run_courtside("dataset nba-pbp basketball logged --audit 1")
    return read_csv_columns("logged/audit/sheet.csv", "clip", "game_id")


SHOT_PREDICTIONS = "shot-scores/captioner.predictions.jsonl"
EVENT_PREDICTIONS = "event-scores/commentator.predictions.jsonl"
SAMPLES = {
    "captioner": StoredSample("model", "captioner/config.json", generate_captions, 0.02),
    "captioner, by AutoModel": StoredSample("model", "captioner/config.json", run_auto_captioner),
    "captioner with trackers": StoredSample(
        "model", "captioner-with-trackers/config.json", run_saved_trackers
    ),
    "tracker": StoredSample(
        "model",
        "tracker-players/config.json",
        lambda: compute_heatmaps(HeatmapTracker.from_pretrained("tracker-players")),
    ),
    "hit spotter": StoredSample(
        "model", "spotter/config.json", lambda: compute_hit_logits(HitSpotter.from_pretrained("spotter"))
    ),
    "commentator": StoredSample("model", "commentator/config.json", generate_commentary, 0.02),
    "commentator, by AutoModel": StoredSample(
        "model", "commentator/config.json", run_auto_commentator, 0.005
    ),
    "captioner's adapter": StoredSample(
        "adapter",
        "lora/adapter/courtside_adapter.json",
        lambda: compute_captioner_logits(*load_captioner("lora/adapter", "cpu")),
    ),
    "expander's adapter": StoredSample(
        "adapter", "expander/adapter/courtside_adapter.json", partial(run_expander, "expander/adapter")
    ),
    "expander": StoredSample("expander", "expander/config.json", partial(run_expander, "expander")),
    "run": StoredSample("training run", "run/run.json", resume_run, 0.005),
    "run with stages": StoredSample("training run", "stages/stages/ball/run.json", resume_stages),
    "badminton dataset": StoredSample(
        "dataset", "shots/courtside.json", partial(read_dataset_rows, "shots", "--model captioner")
    ),
    "basketball dataset": StoredSample(
        "dataset", "events/courtside.json", partial(read_dataset_rows, "events", "--predictions lines.jsonl")
    ),
    "shots as JSONL": StoredSample("records", "shots.jsonl", partial(run_report, "shots.jsonl")),
    "shots as CSV": StoredSample("records", "shots.csv", partial(run_report, "shots.csv")),
    "commentary as JSONL": StoredSample(
        "records", "lines.jsonl", partial(compute_scores, "events", "--predictions lines.jsonl")
    ),
    "commentary as CSV": StoredSample(
        "records", "lines.csv", partial(compute_scores, "events", "--predictions lines.csv")
    ),
    "tracks": StoredSample("records", "tracks.csv", read_track_rows),
    "clock": StoredSample("clock", f"{GAME}/Q1.clock.csv", generate_log_commentary),
    "tactics": StoredSample("tactics", "tactics.yaml", read_patterns),
    "a report's shots": StoredSample(
        "records",
        "tables/shots.csv",
        partial(run_report, "tables/shots.csv", "--corrections tables/rallies.csv"),
    ),
    "a report's tables": StoredSample(
        "report tables",
        "tables/courtside-report.json",
        partial(run_report, "shots.jsonl", directory="tables"),
    ),
    "shot predictions": StoredSample(
        "predictions", SHOT_PREDICTIONS, partial(compute_scores, "shots", f"--predictions {SHOT_PREDICTIONS}")
    ),
    "event predictions": StoredSample(
        "records", EVENT_PREDICTIONS, partial(compute_scores, "events", f"--predictions {EVENT_PREDICTIONS}")
    ),
    "shot scores": StoredSample(
        "scores", "shot-scores/scores.json", partial(read_card_scores, "captioner", "shot-scores")
    ),
    "event scores": StoredSample(
        "scores",
        "event-scores/scores.json",
        partial(read_card_scores, "commentator", "event-scores", f"--example {GAME}/Q1.mp4"),
    ),
    "dry run": StoredSample("push", "dry-run/courtside_push.json", repeat_push),
    "audit": StoredSample("audit", "logged/audit/sheet.csv", repeat_audit),
}
