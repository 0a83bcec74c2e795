import json

import pytest

from courtside.rendering import render_badminton
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.folder import open_dataset


@pytest.fixture(scope="session")
def scoring_dataset(tmp_path_factory):
    """Three rendered matches, one in each split. The first shot of each has no caption."""
    directory = tmp_path_factory.mktemp("scoring")
    package = render_badminton(directory / "package", matches=3, rallies=4, width=128, fps=20)
    for path in package.glob("annotations/caption/*.json"):
        captions = json.loads(path.read_bytes())
        captions["shots"][0]["captions"] = {}
        path.write_text(json.dumps(captions))
    convert_bfmd(package, directory / "dataset")
    return directory / "dataset"


@pytest.fixture(scope="session")
def split_shots(scoring_dataset):
    """The rows of each split, without their cues."""
    dataset = open_dataset(scoring_dataset)
    columns = ["shot_id", "match", "video", "frame", "rally", "shot_type", "caption"]
    return {
        split: dataset.load("shots", split).select_columns(columns).to_list()
        for split in dataset.get_splits()
    }


@pytest.fixture(scope="session")
def shots(split_shots):
    """The captioned shots of the test split."""
    return split_shots["test"][1:]
