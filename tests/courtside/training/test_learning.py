"""End-to-end training of `bfmd-tiny` and captioning with it, through the CLI."""

import json

import pytest

from courtside.evaluation import evaluate_captions

pytestmark = pytest.mark.slow


def test_train_tiny_recipe_learns_shot_types_from_rgb_and_from_cues(cli, tmp_path):
    run = tmp_path / "tiny"
    assert cli("train", "bfmd-tiny", "--out", run).code == 0
    for name, inputs in {"rgb": ["rgb"], "cues": ["positions", "poses", "shuttle"]}.items():
        scores = evaluate_captions(
            run / "dataset",
            models=[str(run)],
            inputs=inputs,
            baselines=True,
            meteor=False,
            out=tmp_path / name,
        )
        accuracy, shuffled_accuracy, _ = (system.scores["type_accuracy"].value for system in scores.systems)
        assert accuracy >= 90
        assert shuffled_accuracy < 16  # Random guessing scores 8.5 ± 4 on this sample.

    assert (
        cli("render", "badminton", tmp_path / "new", "--seed", 77, "--matches", 1, "--rallies", 5).code == 0
    )
    (video,), (labels,) = tmp_path.glob("new/videos/*/*.mp4"), tmp_path.glob("new/annotations/caption/*.json")
    assert (
        cli("caption", video, "--hits", labels, "--model", run, "--out", tmp_path / "shots.jsonl").code == 0
    )
    shots = [json.loads(line) for line in (tmp_path / "shots.jsonl").read_text().splitlines()]
    expected_shots = json.loads(labels.read_text())["shots"]
    assert sum(
        actual["shot_type"] == expected["shot_type"]
        for actual, expected in zip(shots, expected_shots, strict=True)
    ) >= 0.8 * len(expected_shots)
