"""Tests of training with missing videos, and of the video coverage that the model card reports."""

import json
import shutil

import pytest

from courtside.training import load_recipe
from courtside.training.commentary.plan import CommentaryTrainingPlan
from courtside_core.errors import InputError
from dataset_scripts.folder import open_dataset
from tests.utils.mock_hub import read_card
from tests.utils.toy_basketball_dataset import build_toy_basketball_dataset


def test_train_captioner_with_missing_video_raises_unless_allowed(
    cli, hub, rendered_dataset, train_captioner, tmp_path
):
    source = shutil.copytree(rendered_dataset.parent / "source", tmp_path / "source")
    matches = sorted(path.stem for path in source.glob("videos/*/*.mp4"))
    (tmp_path / "splits.csv").write_text("match,split\n{},train\n{},train\n{},validation\n".format(*matches))
    assert cli("dataset", "bfmd", source, "shots", "--split-file", "splits.csv").code == 0
    next(source.glob(f"videos/*/{matches[0]}.mp4")).unlink()
    overrides = [f"data.videos={source}"]
    with pytest.raises(
        InputError, match=f"1 of the 3 training and validation videos are missing.*{matches[0]}"
    ):
        train_captioner(*overrides, data="shots")

    captioner_run = train_captioner(*overrides, "data.allow_missing_videos=true", data="shots")
    shot_matches = list(open_dataset("shots").load("shots", "train")["match"])
    expected_permille = 1000 * shot_matches.count(matches[1]) // len(shot_matches)
    assert cli("push", captioner_run, "ann/model").code == 0
    assert (
        f"Only {expected_permille / 10:g}% of its training shots had video"
        in read_card(hub, "ann/model").text
    )


def test_push_card_mentions_video_coverage_only_if_unknown_or_partial(cli, hub, captioner_run, tmp_path):
    assert cli("push", captioner_run, "ann/model").code == 0
    assert "had video" not in read_card(hub, "ann/model").text
    record_path = shutil.copytree(captioner_run, tmp_path / "old") / "run.json"
    record = json.loads(record_path.read_text())
    del record["rgb_fraction"]
    record_path.write_text(json.dumps(record))
    assert cli("push", "old", "ann/old").code == 0
    assert "training shots that had video is not recorded" in read_card(hub, "ann/old").text


def test_commentary_plan_with_missing_video_raises_unless_allowed(tmp_path):
    dataset = build_toy_basketball_dataset(tmp_path, with_ball=False)
    splits = open_dataset(dataset).manifest["match_splits"]
    missing_game, *other_games = (game for game, split in splits.items() if split == "train")
    (tmp_path / "games" / missing_game / "Q1.mp4").unlink()
    with pytest.raises(InputError, match=f"1 of the 3 train periods have no video, such as {missing_game}"):
        CommentaryTrainingPlan(load_recipe("nbastream-tiny"), dataset, tmp_path)
    plan = CommentaryTrainingPlan(
        load_recipe("nbastream-tiny", ["data.allow_missing_videos=true"]), dataset, tmp_path
    )
    assert [period.game for period in plan.splits[0]] == other_games
