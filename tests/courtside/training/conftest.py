import pytest
import yaml

from courtside.rendering import render_badminton
from dataset_scripts.badminton import convert_bfmd
from tests.utils.tiny_captioner import TEXT_CONFIG, VISION_CONFIG


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Three short rendered matches, one for each split."""
    directory = tmp_path_factory.mktemp("rendered")
    render_badminton(directory / "source", matches=3, rallies=2, width=160)
    convert_bfmd(directory / "source", directory / "dataset")
    return directory / "dataset"


@pytest.fixture
def recipe(tmp_path):
    """The path of a recipe file that trains a tiny captioner in about 2 s."""
    text_config = TEXT_CONFIG | {"init_std": 0.05, "max_position_embeddings": 40}
    settings = {
        "epochs": 2,
        "batch_size": 5,
        "learning_rate": 3e-3,
        "tracker": None,
        "data": {"cache_dir": str(tmp_path / "cache")},
        "model": {
            "backbone": None,
            "tokenizer": "captions",
            "config": {"vision_config": VISION_CONFIG, "text_config": text_config, "fusion_heads": 4},
        },
    }
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(settings))
    return tmp_path / "recipe.yaml"
