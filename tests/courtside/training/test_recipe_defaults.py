"""Tests that new models and runs use the current loss defaults, and those of release 0.1.0 the old ones."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig

from courtside.hub.run_record import read_run_record
from courtside.pretrained import STARTER, WEIGHTS_DIRECTORY
from courtside.training import load_recipe
from courtside.training.run_directory import RunDirectory
from courtside.training.runs import TASKS, train_model
from courtside.training.shot_captioning import shot_captioning_task
from courtside_core.errors import InputError, OutputError
from modeling_bfmd import BfmdConfig
from modeling_nbastream import NbaStreamConfig
from modeling_nbastream.layers.losses import compute_class_balanced_weights
from modeling_nbastream.layers.semantic_heads import ActionHead, encode_event_labels
from modeling_nbastream.text.parser import parse_commentary
from tests.stored.samples import unpack_samples
from tests.utils.tiny_commentator import build_tiny_nbastream_config


@pytest.fixture
def stored_samples(tmp_path, monkeypatch):
    unpack_samples("0.1.0", tmp_path)
    monkeypatch.chdir(tmp_path)


def read_json(path):
    return json.loads(Path(path).read_text())


def get_objective(config):
    return config.semantic_loss_type, config.semantic_loss_weight


def test_config_round_trip_preserves_objective(stored_samples):
    for name, config in {
        "new-captioner": BfmdConfig(),
        "new-commentator": NbaStreamConfig(),
        "old-captioner": AutoConfig.from_pretrained("captioner"),
        "old-commentator": AutoConfig.from_pretrained("commentator"),
    }.items():
        config.save_pretrained(name)
    assert get_objective(AutoConfig.from_pretrained("new-captioner")) == ("sum", 0.03)
    assert get_objective(AutoConfig.from_pretrained("old-captioner")) == ("endpoint_mean", 1)
    assert get_objective(BfmdConfig.from_json_file("captioner/config.json")) == ("endpoint_mean", 1)
    assert AutoConfig.from_pretrained("new-commentator").class_balance_beta == "auto"
    assert AutoConfig.from_pretrained("old-commentator").class_balance_beta == 0.99


def test_config_with_invalid_objective_raises():
    with pytest.raises(InputError, match="'mean'; expected sum or endpoint_mean"):
        BfmdConfig(semantic_loss_type="mean")
    with pytest.raises(InputError, match=r"class_balance_beta is 1\.0"):
        NbaStreamConfig(class_balance_beta=1.0)


def test_starter_recipe_objective_equals_bundled_objective():
    config = BfmdConfig(**load_recipe("bfmd-starter-finish").model["config"])
    assert get_objective(config) == get_objective(BfmdConfig.from_pretrained(WEIGHTS_DIRECTORY / STARTER))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([], ("endpoint_mean", 1)),
        (["model.config.semantic_loss_weight=2"], ("endpoint_mean", 2)),
        (["model.config.semantic_loss_type=sum"], ("sum", 0.03)),
    ],
)
def test_train_model_from_old_model_inherits_objective_unless_set(stored_samples, changes, expected):
    train_model(load_recipe("recipes/run.yaml", changes), "tuned", data="shots")
    assert get_objective(BfmdConfig.from_pretrained("tuned")) == expected


@pytest.mark.slow
@pytest.mark.parametrize("task_changes", [[], ["task=wrapper", "model.preset=paper"]])
def test_train_model_resuming_old_run_preserves_loss_type(
    recipe, dataset, tmp_path, monkeypatch, task_changes
):
    monkeypatch.setitem(TASKS, "wrapper", shot_captioning_task)

    def train_run(name, *changes):
        settings = load_recipe(recipe, ["keep=last", *task_changes, *changes])
        return train_model(settings, tmp_path / name, data=dataset).history

    old_loss = "model.config.semantic_loss_type=endpoint_mean"
    expected = train_run("uninterrupted", old_loss, "epochs=3")
    train_run("resumed", old_loss, "epochs=1")
    record = read_json(tmp_path / "resumed/run.json")
    del (
        record["recipe"]["model"]["config"]["semantic_loss_type"],
        record["recipe"]["data"]["allow_missing_videos"],
    )
    (tmp_path / "resumed/run.json").write_text(json.dumps(record))

    with pytest.raises(OutputError, match="semantic_loss_type was 'endpoint_mean', is 'sum'"):
        train_run("resumed", "model.config.semantic_loss_type=sum")
    train_run("resumed", "epochs=2")
    assert train_run("resumed", "epochs=3") == expected
    assert train_run("new", "epochs=1")[0]["train_loss"] > expected[0]["train_loss"] + 0.2
    assert BfmdConfig.from_pretrained(tmp_path / "new").semantic_loss_type == "sum"


def test_run_directory_with_old_stage_checkpoint_pins_old_beta(stored_samples):
    recipe = load_recipe("recipes/stages.yaml")
    assert RunDirectory("stages", recipe).recipe.model["config"]["class_balance_beta"] == 0.99
    shutil.rmtree("stages/stages")
    assert RunDirectory("stages", recipe).recipe.model["config"]["class_balance_beta"] == "auto"


def test_read_run_record_old_run_returns_legacy_objective(stored_samples):
    assert (
        read_run_record(Path("captioner"), None).recipe["model"]["config"]["semantic_loss_type"]
        == "endpoint_mean"
    )
    assert read_run_record(Path("commentator"), None).recipe["model"]["config"]["class_balance_beta"] == 0.99


@pytest.mark.parametrize("counts", [(300, 5000), (3, 50), (30, 5_000_000)])
def test_compute_class_balanced_weights_without_beta_uses_sample_count(counts):
    beta = (sum(counts) - 1) / sum(counts)
    rare_size, common_size = (-math.expm1(count * math.log(beta)) for count in counts)
    weights = compute_class_balanced_weights(torch.tensor(counts).float())
    assert weights[0] / weights[1] == pytest.approx(common_size / rare_size, rel=1e-5)
    assert weights[0] / weights[1] > 10
    assert weights @ torch.tensor(counts).float() == pytest.approx(sum(counts), rel=1e-5)


@pytest.mark.parametrize(("setting", "beta"), [(0.99, 0.99), ("auto", 5299 / 5300)])
def test_action_head_losses_use_configured_beta(setting, beta):
    config = build_tiny_nbastream_config(class_balance_beta=setting, actions=["bad pass", "personal foul"])
    head = ActionHead(config)
    head.action.counts.copy_(torch.tensor([5000, 300]))
    labels = encode_event_labels([parse_commentary("Ann Alder commits a personal foul.")], config)
    logits = torch.zeros(1, 2), tuple(torch.zeros(1, size) for size in head.shot_attributes.sizes)
    common_weight, rare_weight = (1 / (1 - beta**count) for count in (5000, 300))
    rare_weight *= 5300 / (5000 * common_weight + 300 * rare_weight)
    assert head.compute_losses(logits, labels).item() == pytest.approx(
        (1 + 0.5 * rare_weight) * math.log(2), rel=1e-5
    )
