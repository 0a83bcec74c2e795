import shutil

import pytest

from dataset_scripts.folder import VIDEOS_ENV_VAR, open_dataset
from tests.utils.bfmd_package import SINGLES, TOURNAMENT, write_bfmd_package, write_clip
from tests.utils.dataset_command import run_dataset_command


@pytest.fixture(autouse=True)
def _unset_videos_variable(monkeypatch):
    monkeypatch.delenv(VIDEOS_ENV_VAR, raising=False)


@pytest.fixture(scope="session")
def bfmd_source(tmp_path_factory):
    """A BFMD package of three singles and three doubles matches. Only SINGLES[0] has a video (29.97 fps)."""
    root = write_bfmd_package(tmp_path_factory.mktemp("source") / "BFMD_data")
    write_clip(root / "videos" / TOURNAMENT / f"{SINGLES[0]}.mp4", fps=30000 / 1001)
    return root


@pytest.fixture(scope="session")
def bfmd_report(bfmd_source, tmp_path_factory):
    return run_dataset_command("bfmd", bfmd_source, tmp_path_factory.mktemp("converted") / "bfmd")


@pytest.fixture
def package(bfmd_source, tmp_path):
    """A copy of `bfmd_source` that a test may change."""
    return shutil.copytree(bfmd_source, tmp_path / "BFMD_data")


@pytest.fixture(scope="session")
def load_rows():
    """A function that loads all rows of a config from every split, optionally for one match."""

    def read_rows(directory, config="shots", match=None):
        dataset = open_dataset(directory)
        rows = [row for split in dataset.get_splits(config) for row in dataset.load(config, split).to_list()]
        return [row for row in rows if match in (None, row["match"])]

    return read_rows
