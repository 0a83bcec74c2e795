import json
import logging
import os
import pickle
import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

from courtside.captioning import load_captioner
from courtside.training import list_recipe_names, load_recipe
from courtside.training.loop import TrainingLoop
from courtside.training.runs import train_model
from courtside.training.shot_captioning import shot_captioning_task
from courtside_core.errors import InputError, ModelError, OutputError
from modeling_bfmd import BfmdForShotCaptioning
from tests.utils.tiny_captioner import VISION_CONFIG, save_backbone_checkpoint

NO_DROPOUT = ["model.config.modality_dropout=0", "model.config.text_config.dropout=0"]


@pytest.fixture
def train(recipe, dataset, tmp_path):
    def train_run(run_name, *changes):
        return train_model(load_recipe(recipe, changes), tmp_path / run_name, data=dataset)

    return train_run


def load_weights(run):
    return load_file(run / "model.safetensors")


def get_validation_losses(state):
    return [epoch["validation_loss"] for epoch in state.history]


def create_initial_task(recipe, dataset, *changes):
    torch.manual_seed(0)
    task = shot_captioning_task(load_recipe(recipe, changes), dataset, recipe.parent)
    task.prepare_data()
    return task


def test_training_loop_equals_reference_adamw_loop(train, recipe, dataset):
    changes = [*NO_DROPOUT, "batch_size=1000", "epochs=3"]
    task = create_initial_task(recipe, dataset, *changes)
    optimizer = torch.optim.AdamW([p for p in task.model.parameters() if p.requires_grad], 3e-3)
    expected = []
    for _ in range(3):
        optimizer.zero_grad()
        task.model(**task.collate(task.train_set, None)).loss.backward()
        optimizer.step()
        expected.append(task.model(**task.collate(task.validation_set, None)).loss.item())
    assert get_validation_losses(train("run", *changes)) == pytest.approx(expected, abs=1e-4)
    assert expected[2] < expected[0]


def test_train_model_saves_epoch_with_best_validation_loss(train, tmp_path, monkeypatch):
    snapshots = []

    def get_scripted_loss(loop):
        snapshots.append({name: value.clone() for name, value in loop.model.state_dict().items()})
        return [3.0, 1.0, 2.0][len(snapshots) - 1]

    monkeypatch.setattr(TrainingLoop, "compute_validation_loss", get_scripted_loss)
    train("run", "epochs=3")
    assert_close(load_weights(tmp_path / "run"), snapshots[1], atol=0, rtol=0)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["best"]["epoch"] == 2


def test_train_model_with_accumulation_has_same_losses(train):
    assert get_validation_losses(train("a", *NO_DROPOUT, "accumulation_steps=7")) == pytest.approx(
        get_validation_losses(train("b", *NO_DROPOUT)), abs=1e-4
    )


def test_train_model_with_feature_cache_has_same_losses(train):
    assert get_validation_losses(train("a")) == pytest.approx(
        get_validation_losses(train("b", "data.cache_features=false", "workers=1")), abs=2e-3
    )


def test_train_model_with_bf16_approximates_float32(train, tmp_path):
    float32_losses, bf16_losses = (
        get_validation_losses(train("a")),
        get_validation_losses(train("b", "mixed_precision=bf16")),
    )
    assert bf16_losses != float32_losses
    assert bf16_losses == pytest.approx(float32_losses, abs=0.1)
    assert {value.dtype for value in load_weights(tmp_path / "b").values()} == {torch.float32}


def test_train_model_after_interrupt_resumes_to_same_weights(train, tmp_path, monkeypatch):
    expected, run_step = train("reference"), TrainingLoop._run_step
    interrupt_step = expected.step // 2 + 2

    def run_or_interrupt_step(loop, micro_batches, size, step):
        if step == interrupt_step:
            raise KeyboardInterrupt
        return run_step(loop, micro_batches, size, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingLoop, "_run_step", run_or_interrupt_step)
        train("stopped", "checkpoint_steps=1")
    assert train("stopped") == expected
    assert_close(load_weights(tmp_path / "stopped"), load_weights(tmp_path / "reference"), atol=0, rtol=0)


def test_train_model_with_more_epochs_extends_finished_run(train):
    train("a", "epochs=1")
    assert train("a") == train("b")


def test_train_model_with_changed_recipe_or_dataset_raises(train, recipe, dataset, tmp_path):
    train("run", "epochs=1")
    original_record = (tmp_path / "run" / "run.json").read_text()
    with pytest.raises(OutputError, match="seed was 0, is 1"):
        train("run", "seed=1")
    other_dataset = shutil.copytree(dataset, tmp_path / "other")
    manifest = json.loads((other_dataset / "courtside.json").read_text())
    (other_dataset / "courtside.json").write_text(json.dumps(manifest | {"fingerprint": "other"}))
    with pytest.raises(OutputError, match="a run on other data"):
        train_model(load_recipe(recipe), tmp_path / "run", data=other_dataset)
    assert (tmp_path / "run" / "run.json").read_text() == original_record


def test_train_model_resume_accepts_moved_and_rejects_modified_videos(train, dataset, tmp_path):
    videos_override = f"data.videos={shutil.copytree(dataset.parent / 'source', tmp_path / 'moved')}"
    train("run", "epochs=1")
    assert len(train("run", videos_override).history) == 2
    for video in (tmp_path / "moved").rglob("*.mp4"):
        video.write_bytes(video.read_bytes() + bytes(8))
    with pytest.raises(OutputError, match="a run on other data"):
        train("run", videos_override, "epochs=3")


def test_train_model_with_deleted_checkpoints_raises(train, tmp_path):
    train("run", "epochs=1")
    shutil.rmtree(tmp_path / "run" / "checkpoints")
    with pytest.raises(OutputError, match="checkpoints were deleted"):
        train("run", "seed=1")


def test_train_with_nan_loss_fails_and_keeps_saved_weights(
    cli, train, recipe, dataset, tmp_path, monkeypatch
):
    train("run", "epochs=1")
    original_files = {path: path.read_bytes() for path in (tmp_path / "run").rglob("*.safetensors")}
    monkeypatch.setattr(
        "modeling_bfmd.modeling_bfmd._compute_caption_loss", lambda logits, _: logits.sum() * torch.nan
    )
    result = cli("train", recipe, "--data", dataset, "--out", tmp_path / "run", "--set", "checkpoint_steps=1")
    assert (result.code, "training loss is nan" in result.err) == (8, True)
    assert {path: path.read_bytes() for path in (tmp_path / "run").rglob("*.safetensors")} == original_files


def test_train_with_overflowing_weights_saves_no_checkpoint(cli, recipe, dataset, tmp_path):
    changes = ["--set", "learning_rate=1e37", "--set", "checkpoint_steps=1"]
    result = cli("train", recipe, "--data", dataset, "--out", tmp_path / "run", *changes)
    assert (result.code, "weight norm is" in result.err) == (8, True)
    assert not list((tmp_path / "run").rglob("*.safetensors"))


def test_train_model_with_stale_record_restores_checkpoint_history(train, tmp_path):
    record = tmp_path / "run" / "run.json"
    train("run")
    expected = json.loads(record.read_text())
    record.write_text(json.dumps(expected | {"history": expected["history"][:1]}))
    train("run")
    assert json.loads(record.read_text()) == expected


def test_train_model_with_corrupt_checkpoint_raises(train, tmp_path):
    train("run", "epochs=1")
    (state,) = (tmp_path / "run").glob("checkpoints/*/optimizer.bin")
    state.write_bytes(state.read_bytes()[:500])
    with pytest.raises(InputError, match=r"step-\d+, which is corrupt"):
        train("run")


def test_train_model_with_lora_saves_merged_low_rank_update(train, tmp_path):
    train("base", "epochs=1")
    train("tuned", f"model.init_from={tmp_path / 'base'}", "lora.rank=2")
    base_weights, tuned_weights = load_weights(tmp_path / "base"), load_weights(tmp_path / "tuned")
    assert base_weights.keys() == tuned_weights.keys()
    changed_names = {
        name for name in base_weights if not torch.equal(base_weights[name], tuned_weights[name])
    }
    assert {"decoder.layers.0.fc1.weight", "encoder.backbone.layer.2.output.dense.weight"} <= changed_names
    assert not [name for name in changed_names if name.endswith("bias") or "backbone.layer.0" in name]
    for name in changed_names:
        assert torch.linalg.matrix_rank(tuned_weights[name] - base_weights[name], atol=1e-5) <= 2


def test_train_model_with_lora_on_new_model_adapts_only_backbone(train, recipe, dataset, tmp_path):
    transformers.VideoMAEModel(transformers.VideoMAEConfig(**VISION_CONFIG)).save_pretrained(
        tmp_path / "videomae"
    )
    (tmp_path / "videomae" / "preprocessor_config.json").write_text(
        '{"image_mean":[0,0,0],"image_std":[1,1,1]}'
    )
    backbone = f"model.backbone={tmp_path / 'videomae'}"
    train("run", backbone, "lora.rank=2")
    initial_weights, final_weights = (
        create_initial_task(recipe, dataset, backbone).model.state_dict(),
        load_weights(tmp_path / "run"),
    )
    ranks = [
        torch.linalg.matrix_rank(final_weights[name] - initial_weights[name], atol=1e-5).item()
        for name in ("encoder.backbone.layer.2.output.dense.weight", "decoder.layers.0.fc1.weight")
    ]
    assert ranks[0] == 2 < ranks[1]


def test_train_model_logs_losses_to_tensorboard(train, tmp_path):
    state = train("run", "tracker=tensorboard")
    events = EventAccumulator(str(tmp_path / "run" / "logs" / "courtside")).Reload()
    assert [event.value for event in events.Scalars("validation/loss")] == pytest.approx(
        get_validation_losses(state)
    )
    assert len(events.Scalars("train/loss")) == state.step


@pytest.mark.parametrize("name", [name for name in list_recipe_names() if "ablation" in name])
def test_train_model_ablation_recipe_trains_and_loads(train, recipe, tmp_path, name):
    recipe.write_text(f"extends: {name}\n{recipe.read_text()}")
    assert train("run", "epochs=1").best["validation_loss"] < 6.5
    model, _ = load_captioner(tmp_path / "run")
    assert type(model) is BfmdForShotCaptioning
    assert model.config.to_dict().items() >= load_recipe(name).model["config"].items()


def test_train_with_legacy_bias_names_loads_biases_and_rejects_missing_weight(cli, recipe, dataset, tmp_path):
    config, directory = transformers.VideoMAEConfig(**VISION_CONFIG), tmp_path / "backbone"
    original_weights = save_backbone_checkpoint(
        transformers.VideoMAEForPreTraining(config), directory
    ).state_dict()
    legacy_weights = {
        name.replace("query.bias", "q_bias").replace("value.bias", "v_bias"): original_weights[name]
        for name in original_weights
    }

    def train_with_backbone(weights, run_name):
        save_file(weights, directory / "model.safetensors")
        changes = ("epochs=1", f"model.backbone={directory}", "model.config.trainable_blocks=1")
        options = (word for change in changes for word in ("--set", change))
        return cli("train", recipe, "--data", dataset, "--out", tmp_path / run_name, *options)

    assert train_with_backbone(legacy_weights, "run").code == 0
    frozen_prefix, trained_weights = "layer.0.attention.attention.", load_weights(tmp_path / "run")
    for name, old_name in (("query.bias", "q_bias"), ("value.bias", "v_bias")):
        assert trained_weights[f"encoder.backbone.{frozen_prefix}{name}"].equal(
            legacy_weights[f"videomae.encoder.{frozen_prefix}{old_name}"]
        )
    del legacy_weights[f"videomae.encoder.{frozen_prefix}q_bias"]
    result = train_with_backbone(legacy_weights, "lacking")
    assert (result.code, "lacks 1 of" in result.err) == (ModelError.exit_code, True)
    assert not (tmp_path / "lacking" / "model.safetensors").exists()


def test_prepare_data_with_spawned_workers_builds_cache(recipe, dataset, tmp_path, monkeypatch):
    def map_after_pickling(build_batch, jobs, *_):
        return map(pickle.loads(pickle.dumps(build_batch)), jobs)

    monkeypatch.setattr("courtside.training.shot_captioning.collator.prefetch_batches", map_after_pickling)
    task = create_initial_task(recipe, dataset)
    assert len(list((tmp_path / "cache").rglob("*.safetensors"))) == len(task.train_set + task.validation_set)


def test_prepare_data_rebuilds_only_stale_cache_entries(recipe, dataset, tmp_path, caplog):
    videos = shutil.copytree(dataset.parent / "source", tmp_path / "videos")
    caplog.set_level(logging.INFO, "courtside")

    def count_new_entries(*changes):
        existing_entries = set((tmp_path / "cache").rglob("*.safetensors"))
        task = create_initial_task(recipe, dataset, f"data.videos={videos}", *changes)
        return len(set((tmp_path / "cache").rglob("*.safetensors")) - existing_entries), task

    entry_count, task = count_new_entries()
    assert entry_count == len(task.train_set) + len(task.validation_set)
    assert f"Caching {entry_count} samples' frozen features will take 0.00 GB" in caplog.text
    assert count_new_entries("model.config.use_token_refiner=true", "learning_rate=1")[0] == 0
    for change in ("model.window_s=[-0.2,0.4]", "model.preset=fast", "model.config.trainable_blocks=1"):
        assert count_new_entries(change)[0] == entry_count
    os.utime(task.train_set[0].video, (1, 1))
    assert count_new_entries()[0] == len(task.train_set)


def test_train_model_with_insufficient_cache_space_raises(train, monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(OutputError, match=r"data\.cache_features=false"):
        train("run")
    assert not list((tmp_path / "cache").rglob("*.safetensors"))


def test_prepare_data_rebuilds_truncated_entry(recipe, dataset, tmp_path):
    create_initial_task(recipe, dataset)
    entry = min((tmp_path / "cache").rglob("*.safetensors"))
    expected = entry.read_bytes()
    entry.write_bytes(expected[:-9])
    create_initial_task(recipe, dataset)
    assert entry.read_bytes() == expected


def test_train_with_missing_videos_requires_cue_only_inputs(cli, train, recipe, dataset, tmp_path):
    (tmp_path / "empty").mkdir()
    missing_videos_override = f"data.videos={tmp_path / 'empty'}"
    result = cli(
        "train", recipe, "--data", dataset, "--out", tmp_path / "run", "--set", missing_videos_override
    )
    assert (result.code, "2 of the 2 training and validation videos are missing" in result.err) == (3, True)
    train("run", missing_videos_override, "model.config.inputs=[positions,shuttle]")
    assert not [name for name in load_weights(tmp_path / "run") if "backbone" in name or "poses" in name]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model.config.keep_ration=0.5", "Did you mean keep_ratio"),
        ("model.config.text_config.decoder_layer=1", "Did you mean decoder_layers"),
        ("model.config.keep_ratio=half", "model.config.keep_ratio is 'half'"),
        ("model.config.inputs=[video]", "expected a subset of rgb"),
        ("model.config.text_config.max_position_embeddings=8", "stop in mid-sentence"),
        ("model.config.vision_config.num_attention_heads=5", "and 5 heads"),
        ("model.config.vision_config.image_size=4", "at least one tubelet"),
        ("model.config.cue_dilations=[0.5]", "expected integers >= 1"),
        ("model.bakbone=x", "Did you mean backbone"),
        ("data.discipline=doubles", "none of the discipline 'doubles'"),
        ("lora.rank=4", "no pretrained layer"),
        ("tracker=wandb", "wandb is not installed"),
        ("tracker=paper", "tracker or mixed_precision"),
        ("task=shot_captions", "Did you mean shot-captioning"),
        ("model.keep_ratio=0.5", "Did you mean model.config.keep_ratio"),
        ("data.render.match=3", "data.render.match. Did you mean matches"),
    ],
)
def test_train_with_invalid_setting_reports_key(cli, recipe, dataset, tmp_path, change, message):
    result = cli("train", recipe, "--data", dataset, "--out", tmp_path / "run", "--set", change)
    assert (result.code, message in result.err) == (3, True), result.err


def test_train_into_unrelated_directory_exits_without_writing(cli, recipe, dataset, tmp_path):
    result = cli("train", recipe, "--data", dataset, "--out", tmp_path)
    assert (result.code, [path.name for path in tmp_path.iterdir()]) == (6, ["recipe.yaml"])


IMPORT_PROBE = """
import sys, torch
from pkgutil import resolve_name
import courtside.training.runs
print(*sys.modules)
rng_state = torch.get_rng_state()
for task in ("hit_spotting", "tracking", "expansion", "shot_captioning", "commentary.stages"):
    resolve_name(f"courtside.training.{task}")
assert torch.get_rng_state().equal(rng_state)
print(*sys.modules)
"""


@pytest.mark.slow
def test_task_import_is_lazy_and_preserves_rng_state():
    # A task is imported after the run is seeded, so its import must not advance the generator.
    output = subprocess.run([sys.executable, "-c", IMPORT_PROBE], capture_output=True, text=True, check=True)
    initial_modules, final_modules = (set(line.split()) for line in output.stdout.splitlines())
    tasks = ("hit_spotting", "tracking", "expansion", "shot_captioning", "commentary")
    assert {f"courtside.training.{task}" for task in tasks} <= final_modules - initial_modules
    assert "courtside.evaluation" not in final_modules
