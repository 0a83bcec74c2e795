import json

import pytest
import yaml
from tokenizers import Tokenizer

from courtside.evaluation.metrics import text_metrics
from courtside.rendering import render_badminton
from courtside.training import load_recipe
from courtside.training.runs import train_model
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from tests.utils.bfmd_package import write_bfmd_package
from tests.utils.hub_fixtures import _transformers_client, hub  # noqa: F401
from tests.utils.synthetic_nba_release import CAPTIONS, GAMES, build_annotations
from tests.utils.tiny_captioner import TEXT_CONFIG, VISION_CONFIG


@pytest.fixture(scope="session")
def rendered_dataset(tmp_path_factory):
    """A dataset of three rendered matches, whose videos are in `../source`."""
    directory = tmp_path_factory.mktemp("rendered")
    convert_bfmd(
        render_badminton(directory / "source", matches=3, rallies=2, width=128), directory / "dataset"
    )
    return directory / "dataset"


@pytest.fixture(scope="session")
def bfmd_dataset(tmp_path_factory):
    """A dataset of synthetic labels with the layout and names of the published BFMD package."""
    directory = tmp_path_factory.mktemp("bfmd")
    return convert_bfmd(write_bfmd_package(directory / "BFMD_data"), directory / "dataset").out


@pytest.fixture(scope="session")
def nba_dataset(tmp_path_factory):
    """Three games with no videos. Their ball tables are copied into the dataset."""
    directory = tmp_path_factory.mktemp("nba")
    (directory / "videos").mkdir()
    for game in GAMES:
        (directory / "release" / game).mkdir(parents=True)
        (directory / "release" / game / "Q1.json").write_text(json.dumps(build_annotations(CAPTIONS)))
        (directory / "release" / game / "Q1.ball.csv").write_text("frame,ball_x,ball_y\n0,1,2\n")
    return convert_nba_streaming(
        directory / "release", directory / "dataset", videos=directory / "videos"
    ).out


@pytest.fixture(scope="session")
def train_captioner(rendered_dataset, tmp_path_factory):
    def run_training(*overrides, data=rendered_dataset):
        directory = tmp_path_factory.mktemp("captioner")
        config = {
            "vision_config": VISION_CONFIG,
            "text_config": TEXT_CONFIG | {"max_position_embeddings": 40},
        }
        settings = {
            "epochs": 1,
            "tracker": None,
            "data": {
                "cache_dir": str(directory / "cache"),
                "videos": str(rendered_dataset.parent / "source"),
            },
            "model": {"backbone": None, "tokenizer": "captions", "config": config | {"fusion_heads": 4}},
        }
        (directory / "recipe.yaml").write_text(yaml.safe_dump(settings))
        train_model(load_recipe(directory / "recipe.yaml", overrides), directory / "run", data=data)
        return directory / "run"

    return run_training


@pytest.fixture(scope="session")
def captioner_run(train_captioner):
    return train_captioner()


@pytest.fixture
def offline_scoring(captioner_run, monkeypatch):
    """Scoring with a local tokenizer, since the mock Hub has none."""
    monkeypatch.setattr(
        text_metrics, "_load_tokenizer", lambda: Tokenizer.from_file(f"{captioner_run}/tokenizer.json")
    )
