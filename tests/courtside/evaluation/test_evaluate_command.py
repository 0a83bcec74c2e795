"""Tests of `courtside evaluate` on badminton prediction files, and of its output directory."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from courtside.evaluation import evaluate_captions
from courtside.evaluation.badminton import scoring
from courtside.evaluation.shared.results_directory import MARKER_FILE, lock_results_directory
from courtside.evaluation.shared.systems import build_unique_names
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.folder import open_dataset
from tests.utils.files import read_directory_files


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def evaluate_command(cli, scoring_dataset):
    return lambda *arguments: cli("evaluate", scoring_dataset, "--no-meteor", *arguments)


@pytest.fixture
def predictions_writer(shots):
    """A function that writes predictions: correct for the first `correct_count` shots, then empty."""

    def write_predictions(name, correct_count=None):
        texts = {shot["shot_id"]: shot["caption"] if shot in shots[:correct_count] else "" for shot in shots}
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(texts))
        return name

    return write_predictions


def test_evaluate_two_systems_reports_scores_and_differences(
    evaluate_command, predictions_writer, shots, scoring_dataset
):
    files = (
        "--predictions",
        predictions_writer("a/test.json"),
        "--predictions",
        predictions_writer("b/test.json", correct_count=12),
    )
    result = evaluate_command(*files, "--format", "json", "--out", "out")
    scores = json.loads(result.out)
    assert scores == json.loads(Path("out/scores.json").read_bytes())

    perfect_system, partial_system = scores["systems"]
    assert (perfect_system["name"], partial_system["name"]) == ("a/test", "b/test")
    for metric, estimate in perfect_system["scores"].items():
        max_score = 1000 if metric == "cider" else 100
        assert [estimate["value"], *estimate["interval"]] == pytest.approx([max_score] * 3)
    for metric in ("rouge_l", "type_accuracy"):
        estimate, difference = partial_system["scores"][metric], partial_system["difference_to_first"][metric]
        assert estimate["value"] == pytest.approx(100 * 12 / len(shots))
        assert estimate["interval"][0] < estimate["value"] < estimate["interval"][1]
        assert difference["interval"] == pytest.approx([bound - 100 for bound in estimate["interval"]])
    assert (partial_system["empty_captions"], perfect_system["difference_to_first"]) == (
        len(shots) - 12,
        None,
    )

    assert scores["format_version"] == 1 and list(scores["not_computed"]) == ["meteor"]
    assert scores["dataset"]["fingerprint"] == open_dataset(scoring_dataset).fingerprint
    assert (scores["dataset"]["split"], scores["dataset"]["split_method"]) == ("test", "by match, seed 0")
    assert "bert-base-uncased" in scores["method"]["tokenization"] and scores["method"]["scale"] == 100
    counts = scores["counts"]
    assert (counts["scored_shots"], counts["shots_in_split"], counts["rallies"]) == (
        len(shots),
        len(shots) + 1,
        4,
    )
    plots = [Image.open(Path("out", system["confusion_plot"])) for system in (perfect_system, partial_system)]
    assert plots[0].format == "PNG" and plots[0].tobytes() != plots[1].tobytes()


def test_evaluate_captions_saved_predictions_rescore_in_new_directory(predictions_writer, scoring_dataset):
    first_evaluation = evaluate_captions(
        scoring_dataset, predictions=predictions_writer("Mine 1.json", correct_count=20), meteor=False
    )
    saved_path = Path(first_evaluation.folder, first_evaluation.systems[0].predictions_file)
    second_evaluation = evaluate_captions(scoring_dataset, predictions=[saved_path], meteor=False)
    assert [Path(evaluation.folder) for evaluation in (first_evaluation, second_evaluation)] == [
        Path(f"runs/evaluation-dataset-test-{n}") for n in (1, 2)
    ]
    assert (second_evaluation.systems[0].name, second_evaluation.systems[0].scores) == (
        "Mine 1",
        first_evaluation.systems[0].scores,
    )


def test_evaluate_constant_baseline_uses_only_training_split(evaluate_command, split_shots):
    predictions = set()
    for split in ("test", "validation"):
        assert evaluate_command("--baselines", "--split", split, "--out", split).code == 0
        lines = Path(split, "best-constant-caption.predictions.jsonl").read_text().splitlines()
        predictions |= {(row["text"], row["shot_type"]) for row in map(json.loads, lines)}
    ((caption, shot_type),) = predictions
    training_shots = split_shots["train"][1:]
    assert caption in {shot["caption"] for shot in training_shots}
    counts = Counter(shot["shot_type"] for shot in training_shots)
    assert counts[shot_type] == max(counts.values())


def test_evaluate_special_characters_formats_table_and_latex(evaluate_command, predictions_writer):
    name = predictions_writer("[my]_run 50% & $x$.json")
    header, values, intervals, *notes = evaluate_command("--predictions", name).out.splitlines()
    assert header.split()[:7] == ["System", "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "ROUGE-L", "CIDEr"]
    assert values.startswith("[my]_run 50% & $x$") and values.split()[-3:] == ["1000.0", "100.0", "100.0"]
    assert intervals.split()[0] == "100.0-100.0" and len(header) == len(values) == len(intervals)
    assert notes[-1] == "METEOR not computed: it was switched off."

    latex = evaluate_command("--predictions", name, "--format", "latex").out
    assert r"\begin{tabular}{lcccccccc}" in latex and r"{[}my]\_run 50\% \& \$x\$ & 100.0 & " in latex
    assert [line.count(" & ") for line in latex.splitlines() if line.endswith(r"\\")] == [8] * 3


def test_evaluate_empty_captions_reports_count(evaluate_command, predictions_writer, shots):
    assert (
        f"p has no caption for {len(shots) - 3} shots"
        in evaluate_command("--predictions", predictions_writer("p.json", correct_count=3)).out
    )


def test_build_unique_names_colliding_paths_returns_distinct_names():
    parts = [("r", "a", "best"), ("r", "b", "best"), ("s", "b", "best"), ("best",), ("r", "x"), ("r", "x")]
    assert build_unique_names(parts) == ["a/best", "r/b/best", "s/b/best", "best", "x", "x #2"]


def test_evaluate_single_untyped_rally_omits_intervals(cli):
    shots = [
        {"frame": frame, "game": 1, "rally": 0, "captions": {"clean": f"Shot {frame}"}} for frame in (5, 35)
    ]
    Path("package/annotations/caption").mkdir(parents=True)
    Path("package/annotations/caption/m.json").write_text(json.dumps({"shots": shots}))
    convert_bfmd("package", "dataset")
    result = cli("evaluate", "dataset", "--baselines", "--split", "train", "--no-meteor", "--out", "out")
    assert "one rally gives no intervals" in result.out and "Type F1 not computed" in result.out
    (system,) = json.loads(Path("out/scores.json").read_bytes())["systems"]
    assert system["scores"]["bleu_1"] == {"value": pytest.approx(75), "interval": None}
    assert system["confusion_plot"] is None and not list(Path("out").glob("*.png"))


def test_evaluate_output_is_input_or_unmanaged_exits_without_overwriting(
    evaluate_command, predictions_writer
):
    Path("theirs").mkdir()
    Path("theirs/scores.json").write_text("theirs")
    result = evaluate_command("--predictions", predictions_writer("p.json"), "--out", "theirs")
    assert (result.code, Path("theirs/scores.json").read_text()) == (6, "theirs")

    assert [evaluate_command("--predictions", "p.json", "--out", "ours").code for _ in range(2)] == [0, 0]
    result = evaluate_command("--predictions", "ours/p.predictions.jsonl", "--out", "ours")
    assert result.code == 6 and "would overwrite the input" in result.err


def test_evaluate_single_caption_without_java_omits_cider_and_meteor(cli, monkeypatch):
    shot = {"frame": 5, "game": 1, "rally": 0, "captions": {"clean": "A steep\nsmash down the line."}}
    Path("package/annotations/caption").mkdir(parents=True)
    Path("package/annotations/caption/m.json").write_text(json.dumps({"shots": [shot]}))
    convert_bfmd("package", "dataset")
    Path("p.csv").write_text('match,frame,text\nm,5,"A steep smash\r\ndown the line."\n')
    monkeypatch.setenv("PATH", "")
    result = cli("evaluate", "dataset", "--predictions", "p.csv", "--split", "train", "--out", "out")
    assert "CIDEr not computed" in result.out and "METEOR not computed: it needs Java" in result.out
    scores = json.loads(Path("out/scores.json").read_bytes())
    assert scores["systems"][0]["scores"]["bleu_4"]["value"] == pytest.approx(100)
    assert not {"cider", "meteor"} & scores["systems"][0]["scores"].keys()
    assert (scores["method"]["scale"], "Java" in scores["method"]["variants"]["meteor"]) == (100, True)


def test_evaluate_failed_rerun_preserves_both_runs(evaluate_command, predictions_writer, monkeypatch):
    assert evaluate_command("--predictions", predictions_writer("p.json"), "--out", "out").code == 0
    previous_files = read_directory_files("out")
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "plot_confusion", lambda *_: os.write(-1, b""))
        assert (
            evaluate_command(
                "--predictions", predictions_writer("p.json", correct_count=3), "--out", "out"
            ).code
            == 6
        )
    current_files = read_directory_files("out")
    assert current_files.pop("unfinished/p.predictions.jsonl") != previous_files["p.predictions.jsonl"]
    assert current_files == previous_files
    assert evaluate_command("--predictions", "p.json", "--out", "out").code == 0
    assert {
        name for name, content in read_directory_files("out").items() if content == previous_files[name]
    } == {MARKER_FILE}


def test_evaluate_non_main_process_has_no_output(evaluate_command, predictions_writer, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    result = evaluate_command("--predictions", predictions_writer("p.json"), "--baselines")
    assert (result.code, result.out, list(Path().iterdir())) == (0, "", [Path("p.json")])


def test_evaluate_basketball_option_raises_usage_error(evaluate_command):
    result = evaluate_command("--baselines", "--no-generator")
    assert result.code == 2 and "a badminton dataset" in result.err


def test_evaluate_missing_extra_exits_before_inference(evaluate_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    result = evaluate_command("--model", "absent")
    assert result.code == 7 and "pycocoevalcap" in result.err and "[metrics]" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to score"),
        ("--model absent --predictions absent.jsonl", "absent.jsonl cannot be read"),
        ("--model absent --predictions p.json --split train", "Not in the train split"),
        ("--baselines --split dev", "no 'dev' split"),
        ("--baselines --discipline doubles", "none of the discipline 'doubles'"),
        ("--baselines --discipline mixed", "choose one of singles, doubles, all"),
        ("--baselines --inputs rgb", "no --model was given"),
        ("--model absent --inputs rgb,pose", "expected some of rgb,positions,poses,shuttle"),
        ("--model absent --batch-size 0", "--batch-size is 0"),
    ],
)
def test_evaluate_invalid_arguments_exits_without_output(
    evaluate_command, predictions_writer, arguments, message
):
    predictions_writer("p.json")
    result = evaluate_command(*arguments.split())
    assert (result.code, result.out) == (3, "") and message in result.err
    assert not Path("runs").exists()


def test_evaluate_with_locked_output_directory_exits_without_writing(evaluate_command, predictions_writer):
    arguments = "--predictions", predictions_writer("mine.json"), "--out", "out"
    with lock_results_directory(Path("out")):
        result = evaluate_command(*arguments)
        assert (result.code, "Another command is writing out" in result.err) == (6, True)
        assert not list(Path("out").glob("[!.]*"))
    assert evaluate_command(*arguments).code == 0
