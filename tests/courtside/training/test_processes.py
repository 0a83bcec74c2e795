"""Training and evaluation in subprocesses: with injected faults, and distributed."""

import json

import pytest

from courtside.captioning import load_captioner
from courtside.training import load_recipe
from courtside.training.runs import train_model
from tests.utils.distributed import TRAIN_SCRIPT, launch_processes
from tests.utils.training_command import TrainingCommand

pytestmark = pytest.mark.slow


def test_train_after_kills_and_full_disk_equals_uninterrupted_run(recipe, dataset, tmp_path):
    changes = ["epochs=6", "checkpoint_steps=1", "tracker=tensorboard"]
    reference_command, faulty_command = (
        TrainingCommand(recipe, dataset, tmp_path / name, changes) for name in ("reference", "faulty")
    )
    assert reference_command.run().code == 0
    # The file size limits are too low for a cache entry, for the weights, and then for the optimizer state.
    faulty_command.assert_fails_on_full_disk(2_000, "")
    faulty_command.kill_after_file_appears("cache/*/*/*.safetensors")
    faulty_command.assert_fails_on_full_disk(50_000, "resumes from the last checkpoint")
    for pattern in ["run/checkpoints/partial/*", "run/.partial/new/*", "run/checkpoints/step-*1?"]:
        faulty_command.kill_after_file_appears(pattern)
    weight_bytes = (reference_command.run_directory / "model.safetensors").stat().st_size
    faulty_command.assert_fails_on_full_disk(weight_bytes + 5_000, "resumes from the last checkpoint")
    assert load_captioner(faulty_command.run_directory)
    assert "from step 1" in faulty_command.assert_finishes_like(reference_command).err


def test_train_with_two_processes_equals_single_process(recipe, dataset, tmp_path):
    changes = [
        "model.config.modality_dropout=0",
        "model.config.text_config.dropout=0",
        "accumulation_steps=2",
    ]
    options = [part for change in changes for part in ("--set", change)]
    run = launch_processes(2, TRAIN_SCRIPT, recipe, "--data", dataset, "--out", tmp_path / "two", *options)
    assert run.stderr.count("Epoch 2:") == 1
    assert len(list((tmp_path / "two").glob("checkpoints/*/random_states_*"))) == 2
    single_process = train_model(load_recipe(recipe, changes), tmp_path / "one", data=dataset)
    distributed_history = json.loads((tmp_path / "two" / "run.json").read_text())["history"]
    assert distributed_history == [pytest.approx(epoch, abs=1e-4) for epoch in single_process.history]


@pytest.mark.parametrize("process_count", [2, 3])
def test_evaluate_with_multiple_processes_equals_single_process(cli, dataset, tmp_path, process_count):
    arguments = ["evaluate", dataset, "--model", "starter", "--no-meteor", "--batch-size", 4]
    single_process = cli(*arguments, "--out", tmp_path / "one")
    distributed_result = launch_processes(
        process_count, "-m", "courtside", *arguments, "--out", tmp_path / "several"
    )
    assert (single_process.code, single_process.out) == (0, distributed_result.stdout)
    texts = [
        [
            json.loads(line)["text"]
            for line in next((tmp_path / name).rglob("*.jsonl")).read_text().splitlines()
        ]
        for name in ("one", "several")
    ]
    assert texts[0] == texts[1]
    assert len(set(texts[0])) > 1
