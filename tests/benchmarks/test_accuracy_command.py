"""`python -m benchmarks.accuracy`: clip selection, saved predictions, and accuracy on real footage."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.accuracy import __main__ as command
from benchmarks.accuracy import systems
from benchmarks.accuracy.clips import ClipInputs, DataDirectories, LabeledClip, sample_clips
from benchmarks.accuracy.measures import aggregate_counts
from benchmarks.accuracy.predictions import PredictionProvenance, compute_provenance
from benchmarks.accuracy.runner import BENCHMARKS
from courtside_core.errors import ModelError, NoPlayError

VIDEO_VARIABLES = ("COURTSIDE_AICUP_VIDEOS", "COURTSIDE_BARD_VIDEOS")
CLIPS = {"a": "tokyo,train", "b": "tokyo,train", "c": "birmingham,train", "d": "paris,test"}


@pytest.fixture
def benchmark(tmp_path, monkeypatch, capsys):
    """Four broadcast clips with one hit each, and a fake system whose output is the video file's text."""
    for variable in VIDEO_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(tmp_path)
    Path("aicup").mkdir()
    Path("videos").mkdir()
    clip_rows = ["path,venue,split", *(f"{name}.mp4,{cells}" for name, cells in CLIPS.items())]
    hit_rows = ["path,HitFrame,Hitter,Backhand,BallType,HitterLocationX,HitterLocationY,LandingX,LandingY"]
    hit_rows += [f"{name}.mp4,20,B,1,1,600,560,700,450" for name in CLIPS]
    Path("aicup/clips.csv").write_text("\n".join(clip_rows))
    Path("aicup/hits.csv").write_text("\n".join(hit_rows))
    for name in CLIPS:
        Path(f"videos/{name}.mp4").write_text("serve")
    state = SimpleNamespace(calls=[], fingerprint="first")

    def predict_shots(inputs):
        state.calls.append(inputs.video.stem)
        content = inputs.video.read_text()
        if error := {"refuse": NoPlayError("No court."), "fail": ModelError("No weights.")}.get(content):
            raise error
        return [{"frame": 20, "side": "bottom", "shot_type": content, "text": ""}]

    def run_command(*arguments):
        state.calls.clear()
        paths = ["--data", ".", "--aicup-videos", "videos", "--json", "scores.json"]
        exit_code = command.main(["broadcast", *paths, *arguments])
        results = [] if exit_code else json.loads(Path("scores.json").read_bytes())["results"]
        output = capsys.readouterr()
        return SimpleNamespace(
            exit_code=exit_code,
            stdout=output.out,
            stderr=output.err,
            results={result["split"]: result for result in results},
        )

    monkeypatch.setitem(
        BENCHMARKS, "broadcast", replace(BENCHMARKS["broadcast"], systems={"fake": predict_shots})
    )
    monkeypatch.setattr(
        command, "compute_provenance", lambda: PredictionProvenance(state.fingerprint, "a CPU")
    )
    state.run_command = run_command
    return state


def test_main_default_splits_skips_test_split_and_labels_training(benchmark):
    run = benchmark.run_command()
    assert benchmark.calls == ["c", "a", "b"]
    assert "Hardware: a CPU" in run.stdout
    assert "broadcast, TRAINING split (not held out), system fake: 2 of 2 available clips" in run.stdout
    assert list(benchmark.run_command("--split", "test").results) == ["test"]
    assert benchmark.calls == ["d"]


def test_main_with_venue_scores_only_its_clips(benchmark):
    benchmark.run_command("--venue", "birmingham")
    assert benchmark.calls == ["c"]
    assert "--venue nowhere" in benchmark.run_command("--venue", "nowhere").stderr


def test_main_rejected_clip_counts_hits_as_misses(benchmark):
    Path("videos/a.mp4").write_text("refuse")
    run = benchmark.run_command("--split", "train")
    assert "2 of 2 available clips, 1 refused" in run.stdout
    assert "hit_f1 0.667 (0.000-1.000) 2/3" in " ".join(run.stdout.split())
    assert run.results["train"]["refusals"] == {"a": "No court."}


def test_main_after_failure_resumes_from_saved_predictions(benchmark):
    Path("videos/b.mp4").write_text("fail")
    assert benchmark.run_command("--predictions", "saved").exit_code == ModelError.exit_code
    Path("videos/b.mp4").write_text("serve")
    resumed_run = benchmark.run_command("--predictions", "saved")
    assert benchmark.calls == ["b"]
    assert resumed_run.stdout == benchmark.run_command().stdout


def test_main_with_changed_video_or_fingerprint_predicts_again(benchmark):
    benchmark.run_command("--predictions", "saved")
    Path("videos/a.mp4").write_text("smash")
    run = benchmark.run_command("--predictions", "saved")
    assert (benchmark.calls, run.results["train"]["measures"]["type"]["value"]) == (["a"], 0.5)
    benchmark.fingerprint = "second"
    benchmark.run_command("--predictions", "saved")
    assert benchmark.calls == ["c", "a", "b"]


def test_main_with_rescore_runs_no_system(benchmark):
    expected = benchmark.run_command("--predictions", "saved").results
    benchmark.fingerprint = "second"
    rescored_run = benchmark.run_command("--rescore", "saved/first")
    assert (rescored_run.results, benchmark.calls) == (expected, [])
    assert "Fingerprint: first (rescored)" in rescored_run.stdout
    incomplete_run = benchmark.run_command("--rescore", "saved/first", "--split", "test")
    assert (incomplete_run.exit_code, benchmark.calls) == (3, [])
    assert "d.json is missing" in incomplete_run.stderr
    assert "no provenance.json" in benchmark.run_command("--rescore", "saved").stderr


def test_main_with_incomplete_video_set_fails_before_predicting(benchmark):
    Path("videos/b.mp4").unlink()
    run = benchmark.run_command()
    assert (run.exit_code, benchmark.calls) == (3, [])
    assert "b.mp4" in run.stderr


def test_compute_provenance_depends_on_code_and_weights_but_not_bytecode(tmp_path):
    fingerprints = []
    for name in (
        "modeling_bfmd/play.py",
        "courtside/weights/model.safetensors",
        "courtside/__pycache__/a.pyc",
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        for content in ("old", "new"):
            (tmp_path / name).write_text(content)
            fingerprints.append(compute_provenance(tmp_path).fingerprint)
    assert len(set(fingerprints[:4])) == 4
    assert len(set(fingerprints[3:])) == 1


def test_sample_clips_depends_on_seed_only_and_grows_with_limit():
    clips = [LabeledClip(f"{index:03}", "train", ClipInputs(Path()), None) for index in range(100)]
    sample = sample_clips(clips, 10, seed=0)
    assert len(sample) == 10
    assert sample == sample_clips(clips[::-1], 10, seed=0) != sample_clips(clips, 10, seed=1)
    assert set(sample) < set(sample_clips(clips, 20, seed=0))
    assert sample_clips(clips, None, seed=0) == clips


def test_predict_commentary_from_log_descriptive_file_names_are_hidden(tmp_path, monkeypatch):
    inputs = ClipInputs(tmp_path / "elk-vs-owl-0029900001_7.mp4", tmp_path / "0029900001.csv")
    inputs.video.write_text("video")
    inputs.log.write_text("log")
    received_files = {}

    def commentate_from_log(*paths):
        received_files.update({path.resolve().name: path.read_text() for path in paths})
        return []

    monkeypatch.setattr(systems, "commentate_from_log", commentate_from_log)
    systems.predict_commentary_from_log(inputs)
    assert received_files == {"clip.mp4": "video", "log.csv": "log"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "clip_count", "label_count"),
    [("broadcast", 138, 1254), ("gym", 96, 633), ("finebadminton", 11, 72), ("bard", 92, 203)],
)
def test_load_clips_real_labels_returns_documented_test_split(real_data, dataset, clip_count, label_count):
    directories = DataDirectories(real_data, Path("unused"), Path("unused"))
    clips = [clip for clip in BENCHMARKS[dataset].load_clips(directories) if clip.split == "test"]
    assert len({clip.name for clip in clips}) == clip_count
    assert sum(not getattr(label, "ignored", False) for clip in clips for label in clip.labels) == label_count


def run_on_real_footage(real_data, json_path, *arguments):
    """Run the command in a subprocess, without the complete video sets, and return its results."""
    subprocess.run(
        [sys.executable, "-m", "benchmarks.accuracy", *arguments, "--data", real_data, "--json", json_path],
        cwd=Path(__file__).parents[2],
        env={name: value for name, value in os.environ.items() if name not in VIDEO_VARIABLES},
        check=True,
    )
    return json.loads(json_path.read_bytes())["results"]


@pytest.mark.slow
def test_command_real_badminton_reaches_min_accuracy(real_data, tmp_path):
    arguments = ["broadcast", "gym", "finebadminton", "shuttle", "--limit", "3"]
    results = run_on_real_footage(real_data, tmp_path / "scores.json", *arguments)
    # The thresholds detect a broken pipeline; a sample this small cannot detect a small regression.
    shot_thresholds = {"hit_f1": 0.85, "side": 0.95, "type": 0.7}
    shot_thresholds |= {f"{fact}_correct": 0.7 for fact in ("direction", "origin", "destination")}
    thresholds = {
        "broadcast": shot_thresholds,
        "finebadminton": shot_thresholds,
        "shuttle": {"shuttle_recall": 0.75},
    }
    for dataset, measure_thresholds in thresholds.items():
        measures = aggregate_counts(
            [clip for result in results if result["dataset"] == dataset for clip in result["clips"].values()]
        )
        for name, threshold in measure_thresholds.items():
            assert measures[name].value >= threshold, (dataset, name)
    # The bundled models reject the gym's low camera angle, so that dataset has no threshold.
    assert [len(result["clips"]) for result in results if result["dataset"] == "gym"] == [3]


@pytest.mark.slow
def test_command_real_basketball_reaches_min_accuracy(real_data, tmp_path):
    log_result, constant_result = run_on_real_footage(real_data, tmp_path / "scores.json", "bard")
    assert len(log_result["clips"]) == 12
    assert (
        log_result["measures"]["action_f1"]["value"]
        >= 0.7
        > constant_result["measures"]["action_f1"]["value"]
    )
    assert log_result["measures"]["player_correct"]["value"] >= 0.85
    assert log_result["measures"]["lines_not_parsed"]["value"] == 0
