"""Tests of the files and the card in a pushed model repo."""

import json
import os
import shutil

import pytest
import torch
import yaml
from safetensors.torch import load, load_file, save_file

from courtside.data.provenance import TrainingOrigin
from courtside.hub.licenses import DATASET_LICENSES, LicenseInfo, resolve_license
from courtside.training import load_recipe
from courtside.training.origins import collect_run_origins
from tests.utils.mock_hub import TOKEN, MockRepo, extract_code_block, read_card
from tests.utils.synthetic_nba_release import build_tiny_language_model
from tests.utils.tiny_commentator import build_tiny_commentator


@pytest.fixture
def run_copy(captioner_run, tmp_path):
    """A copy of the captioner run that a test may modify."""
    return shutil.copytree(captioner_run, tmp_path / "run")


def edit_json(path, change):
    settings = json.loads(path.read_text())
    change(settings)
    path.write_text(json.dumps(settings))


def push_and_read_card(cli, hub, *arguments, name="ann/model"):
    result = cli("push", arguments[0], name, *arguments[1:])
    assert result.code == 0, result.err
    return read_card(hub, name)


def test_push_model_uploads_only_required_files_without_paths(cli, hub, run_copy, captioner_run, tmp_path):
    unrelated_files = (
        "stages/ball/model.safetensors",
        "logs/events",
        "features/a.safetensors",
        "dataset/a.mp4",
    )
    for name in (
        *unrelated_files,
        "optimizer.bin",
        "match.mp4",
        "mine.py",
        "token",
        "notes.json",
        "old.safetensors",
    ):
        (run_copy / name).parent.mkdir(parents=True, exist_ok=True)
        (run_copy / name).write_text(f"stray = '{TOKEN}'")
    edit_json(
        run_copy / "config.json", lambda config: config["vision_config"].update(_name_or_path="my/secret")
    )
    edit_json(run_copy / "tokenizer_config.json", lambda config: config.update(other_file=r"C:\secret\a.txt"))
    assert any((run_copy / "checkpoints").iterdir())
    assert str(captioner_run.parent) in (run_copy / "run.json").read_text()
    push_and_read_card(cli, hub, run_copy)
    repo = hub.repos["model", "ann/model"]
    assert (repo.private, repo.commits) == (True, 1)
    assert {name for name in repo.files if not name.endswith(".py")} == {
        *(
            ".gitattributes",
            "README.md",
            "courtside_push.json",
            "run.json",
            "example.mp4",
            "requirements.txt",
        ),
        *("config.json", "generation_config.json", "model.safetensors", "processor_config.json"),
        *("tokenizer.json", "tokenizer_config.json"),
    }
    assert {"handler.py", "modeling_bfmd.py", "pipeline_bfmd.py"} <= set(repo.files)
    for secret in ("stray =", "secret", str(tmp_path.parent)):
        assert [name for name, content in repo.files.items() if secret.encode() in content] == []
    torch.testing.assert_close(
        load(repo.files["model.safetensors"]), load_file(captioner_run / "model.safetensors")
    )


def test_push_model_card_reports_run_and_matching_scores(
    cli, hub, run_copy, captioner_run, rendered_dataset, tmp_path, offline_scoring
):
    assert cli("push", rendered_dataset, "ann/shots").code == 0
    assert cli("evaluate", rendered_dataset, "--model", "run", "--baselines", "--no-meteor").code == 0
    (path,) = tmp_path.glob("runs/evaluation-*/scores.json")
    measured_scores = json.loads(path.read_text())["systems"][0]["scores"]
    card = push_and_read_card(cli, hub, run_copy, "--data", "ann/shots", "--public")
    metadata = card.data
    assert (metadata.license, metadata.datasets) == ("apache-2.0", ["ann/shots"])
    assert metadata.pipeline_tag == "video-text-to-text"
    assert {result.metric_type: result.metric_value for result in metadata.eval_results} == {
        metric: round(score["value"], 2) for metric, score in measured_scores.items()
    }
    assert {(result.dataset_type, result.dataset_split) for result in metadata.eval_results} == {
        ("ann/shots", "test")
    }
    record = json.loads((run_copy / "run.json").read_text())
    loss = f"{record['best']['validation_loss']:.4f}"
    for phrase in ("This model, shuffled clips", "best constant", "is rendered video", "@misc{bfmd,", loss):
        assert phrase in card.text
    assert metadata.widget[0]["src"].endswith("ann/model/resolve/main/example.mp4")
    assert metadata.widget[0]["output"]["text"] in card.text
    (tmp_path / "recipe.yaml").write_text(extract_code_block(card, "yaml"))
    (tmp_path / "real.yaml").write_text(
        yaml.safe_dump(record["recipe"] | {"data": {"allow_missing_videos": False}})
    )
    assert load_recipe(tmp_path / "recipe.yaml") == load_recipe(tmp_path / "real.yaml")

    os.utime(path, (0, 0))
    moved_run = run_copy.rename(tmp_path / "moved")
    assert push_and_read_card(cli, hub, moved_run, "--public").data.eval_results
    # Replace the weights in the evaluated directory, and make the scores newer than them.
    weights = load_file(moved_run.rename(run_copy) / "model.safetensors")
    save_file({name: weight * 2 for name, weight in weights.items()}, run_copy / "model.safetensors")
    path.touch()
    assert push_and_read_card(cli, hub, run_copy, "--public").data.eval_results is None
    assert "with its current weights" in cli("push", run_copy, "ann/other", "--scores", path.parent).err
    shutil.copy(captioner_run / "model.safetensors", run_copy)
    edit_json(path, lambda scores: scores["systems"][0]["source"].update(precision="int8"))
    assert "This model, int8" in push_and_read_card(cli, hub, run_copy, "--public").text
    assert "has no scores of starter" in cli("push", "starter", "ann/other", "--scores", path).err
    assert (
        "contains no scores" in cli("push", run_copy, "ann/other", "--scores", run_copy / "config.json").err
    )


def test_evaluate_training_matches_are_rejected_or_marked_and_unpublished(
    cli, hub, run_copy, rendered_dataset, offline_scoring
):
    splits = json.loads((rendered_dataset / "courtside.json").read_text())["match_splits"]
    (training_match,) = (match for match, split in splits.items() if split == "train")
    assert (
        cli("dataset", "bfmd", rendered_dataset.parent / "source", "again", "--test", training_match).code
        == 0
    )
    assert cli("push", run_copy, "ann/model").code == 0
    for model in ("run", "ann/model"):
        rejected_result = cli("evaluate", "again", "--model", model, "--no-meteor")
        assert (
            rejected_result.code,
            f"{model} was trained on 1 of the 1 test matches" in rejected_result.err,
        ) == (3, True)
    for data, *options in (("again", "--allow-seen"), (rendered_dataset, "--split", "train")):
        result = cli("evaluate", data, "--model", "run", "--no-meteor", *options)
        assert "NOT HELD OUT: run was trained on 1 of these matches" in result.out
    assert push_and_read_card(cli, hub, run_copy).data.eval_results is None
    assert not any(
        training_match.encode() in content for content in hub.repos["model", "ann/model"].files.values()
    )


def test_evaluate_split_by_shot_accepts_only_training_seed(
    cli, hub, rendered_dataset, train_captioner, offline_scoring
):
    for seed in "01":
        cli("dataset", "bfmd", rendered_dataset.parent / "source", seed, "--split-by", "shot", "--seed", seed)
    options = "--model", train_captioner(data="0"), "--no-meteor"
    for split in ("test", "validation"):
        result = cli("evaluate", "0", "--split", split, *options)
        assert (result.code, "NOT HELD OUT" in result.out) == (0, False)
    assert "--allow-seen" in cli("evaluate", "1", *options).err


def test_push_incomplete_or_unrecorded_run_adds_caveat(cli, hub, run_copy):
    edit_json(run_copy / "run.json", lambda record: record["recipe"].update(epochs=30))
    assert "Training stopped after 1 of its 30 epochs" in push_and_read_card(cli, hub, run_copy).text
    (run_copy / "run.json").unlink()
    assert "they may be untrained" in push_and_read_card(cli, hub, run_copy).text
    assert cli("push", run_copy, "ann/public", "--public").code == 3


@pytest.mark.slow
def test_push_example_video_is_used_but_not_uploaded(cli, hub, rendered_dataset):
    clip = next(rendered_dataset.parent.glob("source/videos/*/*.mp4"))
    card = push_and_read_card(cli, hub, "starter", "--example", clip)
    assert card.data.widget[0]["output"]["text"].splitlines() == [
        line.strip() for line in cli("caption", clip).out.splitlines()[:4]
    ]
    assert card.data.license == "cc-by-nc-4.0"
    assert "ShuttleSet22" in card.text
    assert clip.stem not in card.content
    assert not any(name.endswith(".mp4") for name in hub.repos["model", "ann/model"].files)


@pytest.mark.parametrize(
    ("sources", "requested", "expected"),
    [
        (["rendered", "apache-2.0"], None, "apache-2.0"),
        (["rendered"], "mit", "mit"),
        (["rendered", "cc-by-nc-4.0"], "mit", "cc-by-nc-4.0"),
        (["nba-streaming", "apache-2.0"], None, "cc-by-nc-4.0"),
        (["bfmd", "cc-by-nc-4.0"], "apache-2.0", "other"),
        (["rendered", "llama3.1"], None, "llama3.1"),
        (["rendered", None], None, "unknown"),
        (["rendered", None], "cc-by-sa-4.0", "cc-by-sa-4.0"),
    ],
)
def test_resolve_license_several_sources_returns_strictest(sources, requested, expected):
    assert (
        resolve_license([DATASET_LICENSES.get(name) or LicenseInfo("", name) for name in sources], requested)
        == expected
    )


def test_collect_run_origins_includes_default_backbone_and_parent_origins(bfmd_dataset, run_copy, tmp_path):
    origins = collect_run_origins(load_recipe("bfmd-paper"), bfmd_dataset, tmp_path)
    assert [origin.kind or origin.name for origin in origins] == [
        *("bfmd", "MCG-NJU/videomae-base", "google-bert/bert-base-uncased")
    ]
    origins = collect_run_origins(load_recipe("bfmd-paper", ["model.init_from=run"]), bfmd_dataset, tmp_path)
    assert [(origin.kind, origin.name, origin.inherited) for origin in origins] == [
        *(("bfmd", None, False), ("rendered", None, True))
    ]
    assert collect_run_origins(load_recipe("bfmd-starter"), None, tmp_path) == [TrainingOrigin("data")]


def test_push_card_inherits_backbone_and_tracker_licenses(cli, hub, run_copy):
    assert (
        push_and_read_card(cli, hub, run_copy, "--with-trackers", "--license", "mit").data.license
        == "cc-by-nc-4.0"
    )
    hub.repos["model", "bo/vit"] = MockRepo(
        False, files={"README.md": b"---\nlicense: cc-by-nc-sa-4.0\n---\n"}
    )
    edit_json(
        run_copy / "run.json", lambda record: record["origins"].append({"role": "model", "name": "bo/vit"})
    )
    card = push_and_read_card(cli, hub, run_copy)
    assert (card.data.license, card.data.base_model) == ("cc-by-nc-sa-4.0", ["bo/vit"])
    assert "non-commercial use only" in card.text


def test_push_run_without_code_or_origins_exports_code_with_unknown_license(
    cli, hub, run_copy, rendered_dataset
):
    for code in run_copy.glob("*.py"):
        code.unlink()
    edit_json(run_copy / "run.json", lambda record: record.pop("origins"))
    edit_json(run_copy / "run.json", lambda record: record["recipe"]["model"].update(init_from="runs/moved"))
    result = cli("push", run_copy, "ann/model", "--public", "--data", rendered_dataset)
    assert (result.code, hub.received) == (3, [])
    assert "--license" in result.err
    card = push_and_read_card(cli, hub, run_copy)
    assert card.data.license == "unknown"
    files = hub.repos["model", "ann/model"].files
    assert "pipeline_bfmd.py" in files
    assert not any(b"runs/moved" in content for content in files.values())


def test_push_dry_run_with_edited_card_uploads_edits(cli, hub, captioner_run, tmp_path):
    assert cli("push", captioner_run, "ann/first", "--dry-run", "dry").code == 0
    assert hub.received == []
    with (tmp_path / "dry" / "README.md").open("a") as card:
        card.write("\nMy own words.\n")
    (tmp_path / "dry" / "match.mp4").write_text("mine")
    second_result = cli("push", captioner_run, "ann/first", "--dry-run", "dry")
    assert (second_result.code, "has been edited" in second_result.err) == (6, True)
    card = push_and_read_card(cli, hub, "dry")
    assert "My own words." in card.text
    assert 'model="ann/model"' in card.text
    assert "match.mp4" not in hub.repos["model", "ann/model"].files


def test_push_corrupt_model_or_wrong_dataset_is_rejected(cli, hub, run_copy, nba_dataset):
    assert (
        "not the dataset that this model was trained on"
        in cli("push", run_copy, "ann/b", "--data", nba_dataset).err
    )
    (run_copy / "model.safetensors").write_bytes(b"cut short")
    assert cli("push", run_copy, "ann/model").code == 5
    (run_copy / "model.safetensors").unlink()
    assert "no weights" in cli("push", run_copy, "ann/model").err
    (run_copy / "config.json").unlink()
    assert "no complete model yet" in cli("push", run_copy, "ann/model").err
    assert hub.received == []


def test_push_expander_and_adapter_card_snippets_run(cli, hub, nba_dataset, tmp_path, capsys):
    for part in build_tiny_language_model():
        part.save_pretrained(tmp_path / "chat")
    overrides = [f"--set={change}" for change in ("model.language_model=chat", "epochs=1", "tracker=null")]
    assert cli("train", "nba-expander", "--data", nba_dataset, "--out", "run", *overrides).code == 0
    card = push_and_read_card(cli, hub, "run")
    assert (card.data.license, card.data.pipeline_tag) == ("cc-by-nc-4.0", "text-generation")
    exec(extract_code_block(card, "python"), {})
    assert capsys.readouterr().out == card.data.widget[0]["output"]["text"] + "\n"

    assert "--base" in cli("push", "run/adapter", "ann/lora").err
    assert "did not save" in cli("push", "chat", "bo/chat").err
    base_files = {path.name: path.read_bytes() for path in (tmp_path / "chat").iterdir()}
    hub.repos["model", "bo/chat"] = MockRepo(False, files=base_files)
    card = push_and_read_card(cli, hub, "run/adapter", "--base", "bo/chat", name="ann/lora")
    assert (card.data.library_name, card.data.base_model) == ("peft", ["bo/chat"])
    assert not any(bytes(tmp_path) in content for content in hub.repos["model", "ann/lora"].files.values())
    exec(extract_code_block(card, "python"), namespace := {})
    for name, weight in load_file(tmp_path / "run" / "model.safetensors").items():
        torch.testing.assert_close(namespace["model"].state_dict()[name], weight)


def test_push_commentator_with_ball_files_succeeds(cli, tmp_path):
    for part in build_tiny_commentator(ball_source="file", tracker_config=None):
        part.save_pretrained(tmp_path / "model")
    result = cli("push", "model", "ann/nba", "--dry-run", "dry")
    assert result.code == 0, result.err
    assert "commentator(video, ball=ball)" in (tmp_path / "dry" / "README.md").read_text()
