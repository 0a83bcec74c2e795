"""Tests of the detection of evaluation matches in a model's training data, for every model source."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from courtside.bundled.rebuild.sources import get_split
from courtside.data.provenance import hash_seen_matches
from courtside.evaluation.shared.leakage import SEEN_KEY, UNVERIFIED_KEY, validate_held_out
from courtside.pretrained import STARTER, WEIGHTS_DIRECTORY
from courtside_core.errors import InputError, ModelError
from modeling_bfmd.layers.pretrained_backbone import DEFAULT_BACKBONE
from modeling_nbastream.generator import DEFAULT_LANGUAGE_MODEL
from tests.utils.mock_hub import MockRepo, read_card

DATASET = SimpleNamespace(path="shots", fingerprint="scored")
CONFIG = {"model_type": "bfmd", "format_version": 1}


def build_record(match, *origins, **model_settings):
    data = {
        "role": "data",
        "fingerprint": match,
        "seen": hash_seen_matches({"match_splits": {match: "train"}}),
    }
    return {"recipe": {"model": model_settings}, "origins": [data, *origins]}


def add_repo(hub, name, **files):
    contents = {f"{stem}.json": json.dumps(value).encode() for stem, value in files.items()}
    hub.repos["model", name] = MockRepo(private=False, files=contents)


def add_directory(name, **files):
    Path(name).mkdir(parents=True)
    for stem, value in files.items():
        Path(name, f"{stem}.json").write_text(json.dumps(value))


def validate_model_held_out(model, match="final", allow_seen=False):
    return validate_held_out([model], DATASET, "test", [match], allow_seen)


def test_validate_held_out_record_fetch_fails_raises(hub):
    add_repo(hub, "ann/model", config=CONFIG, run=build_record("semi"))
    hub.failing = "run.json"
    with pytest.raises(ModelError, match=r"run\.json cannot be fetched.*--allow-seen"):
        validate_model_held_out("ann/model")
    hub.failing = "run.json"
    assert validate_model_held_out("ann/model", allow_seen=True) == {
        UNVERIFIED_KEY: {"ann/model": "a training record could not be fetched"}
    }
    assert validate_model_held_out("ann/model") == {}


def test_validate_held_out_offline_raises(hub, monkeypatch):
    add_repo(hub, "ann/model", config=CONFIG, run=build_record("final"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="Cannot check whether ann/model was trained on the test matches"):
        validate_model_held_out("ann/model")


def test_validate_held_out_without_complete_record_returns_unverified(hub):
    add_repo(hub, "ann/model", config=CONFIG)
    add_directory("no-record", config=CONFIG)
    add_directory("no-matches", config=CONFIG, run={"origins": [{"role": "data", "fingerprint": "other"}]})
    add_directory("local-parent", config=CONFIG, run=build_record("semi", {"role": "model"}, init_from="old"))
    hub_parent = {"role": "model", "name": "ann/model"}
    add_directory("hub-parent", config=CONFIG, run=build_record("semi", hub_parent, init_from="ann/model"))
    for model, reason in {
        "ann/model": "it has no training record",
        "no-record": "it has no training record",
        "no-matches": "its record does not list the matches of a training dataset",
        "local-parent": "an ancestor has no training record",
        "hub-parent": "an ancestor has no training record",
    }.items():
        assert validate_model_held_out(model) == {UNVERIFIED_KEY: {model: reason}}


def test_validate_held_out_ancestor_or_adapter_base_trained_on_match_raises(hub):
    add_repo(hub, "ann/first", config=CONFIG, run=build_record("final"))
    parent = {"role": "model", "name": "ann/first"}
    add_repo(hub, "ann/second", config=CONFIG, run=build_record("semi", parent, init_from="ann/first"))
    grandparent = {"role": "model", "name": "ann/second", "inherited": True}
    add_directory("fourth", config=CONFIG, run=build_record("semi", grandparent, init_from="third"))
    add_directory("fourth/adapter", adapter_config={"base_model_name_or_path": "fourth/base"})
    add_repo(hub, "ann/lora", adapter_config={"base_model_name_or_path": "ann/first"})
    add_directory("downloaded-lora", adapter_config={}, run=build_record("final"))
    for model in ("ann/second", "fourth", "fourth/adapter", "ann/lora", "downloaded-lora"):
        with pytest.raises(InputError, match=f"{model} was trained on 1 of the 1 test matches"):
            validate_model_held_out(model)
    assert validate_model_held_out("fourth/adapter", "other") == {}
    assert validate_model_held_out("fourth", allow_seen=True) == {SEEN_KEY: {"fourth": 1}}
    shutil.rmtree(constants.HF_HUB_CACHE)
    hub.failing = "ann/first"
    with pytest.raises(ModelError, match="ann/first is not a directory"):
        validate_model_held_out("fourth", "other")


def test_validate_held_out_third_party_backbone_needs_no_record(hub):
    backbone = {"role": "model", "name": "lab/encoder"}
    add_directory("first", config=CONFIG, run=build_record("semi", backbone, backbone="lab/encoder"))
    assert (validate_model_held_out("first"), hub.received) == ({}, [])
    add_repo(hub, "lab/encoder", config={"model_type": "dinov2"})
    add_directory(
        "second", config=CONFIG, run=build_record("semi", backbone | {"inherited": True}, init_from="first")
    )
    assert validate_model_held_out("second") == {}


def test_validate_held_out_default_base_models_need_no_network(hub):
    generator = {"role": "model", "name": DEFAULT_LANGUAGE_MODEL}
    backbone = {"role": "model", "name": DEFAULT_BACKBONE, "inherited": True}
    record = build_record("semi", generator, backbone, generator=DEFAULT_LANGUAGE_MODEL)
    add_directory("model", config=CONFIG, run=record)
    assert (validate_model_held_out("model"), hub.received) == ({}, [])


def test_validate_held_out_record_fetch_fails_on_validation_returns_unverified(hub):
    add_repo(hub, "ann/model", config=CONFIG, run=build_record("semi"))
    hub.failing = "run.json"
    assert validate_held_out(["ann/model"], DATASET, "validation", ["final"], allow_seen=False) == {
        UNVERIFIED_KEY: {"ann/model": "a training record could not be fetched"}
    }


def test_validate_held_out_starter_training_match_raises():
    starter = {"role": "model", "kind": STARTER}
    add_directory("tuned", config=CONFIG, run=build_record("semi", starter, init_from=STARTER))
    for model in (STARTER, str(WEIGHTS_DIRECTORY / STARTER), "tuned"):
        assert validate_model_held_out(model, "0014") == {}
        with pytest.raises(InputError, match="was trained on 1 of the 1 test matches"):
            validate_model_held_out(model, "0011")


def test_validate_held_out_starter_record_equals_rebuild_splits(real_data):
    tracked_matches = {path.stem for path in real_data.glob("tracked_matches/*.npz")}
    matches = {path.parent.name for path in real_data.glob("shuttleset22/**/set1.csv")}
    matches = {name for name in matches if name.replace(".", "_") in tracked_matches}
    matches |= {path.stem.split("_")[0] for path in real_data.glob("finebadminton/videos/*.mp4")}
    assert len(matches) == 42
    for match in matches:
        assert bool(validate_model_held_out(STARTER, match, allow_seen=True)) == (
            get_split(match) != "test"
        ), match


def test_evaluate_model_without_record_reports_unverified_scores(
    cli, hub, captioner_run, rendered_dataset, offline_scoring
):
    shutil.copytree(captioner_run, "unrecorded", ignore=shutil.ignore_patterns("run.json"))
    result = cli("evaluate", rendered_dataset, "--model", "unrecorded", "--no-meteor", "--out", "scores")
    assert "NOT VERIFIED AS HELD OUT: unrecorded may have been trained on these matches" in result.out
    assert list(json.loads(Path("scores/scores.json").read_text())["dataset"][UNVERIFIED_KEY]) == [
        "unrecorded"
    ]
    assert cli("push", "unrecorded", "ann/model", "--scores", "scores").code == 0
    card = read_card(hub, "ann/model")
    assert "NOT VERIFIED AS HELD OUT: This model" in card.text and "unrecorded" not in card.content
    assert {"not verified as held out" in result.dataset_name for result in card.data.eval_results} == {True}
