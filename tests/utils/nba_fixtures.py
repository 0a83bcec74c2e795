"""Fixtures for basketball tests: a synthetic NBA_Streaming release and tiny models."""

import json

import pytest

from dataset_scripts.folder import VIDEOS_ENV_VAR
from tests.utils.synthetic_nba_release import CAPTIONS, GAMES, build_annotations, build_tiny_language_model
from tests.utils.tiny_commentator import build_tiny_commentator


@pytest.fixture(autouse=True)
def unset_videos_variable(monkeypatch):
    monkeypatch.delenv(VIDEOS_ENV_VAR, raising=False)


@pytest.fixture
def release_directory(tmp_path):
    """Three games of one period each, with no videos and no rosters."""
    for game in GAMES:
        (tmp_path / "release" / game).mkdir(parents=True)
        (tmp_path / "release" / game / "Q1.json").write_text(json.dumps(build_annotations(CAPTIONS)))
    return tmp_path / "release"


@pytest.fixture(scope="session")
def chat_model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tiny-chat-model")
    for part in build_tiny_language_model():
        part.save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def commentator():
    return build_tiny_commentator()


@pytest.fixture(scope="session")
def saved_commentator_directory(tmp_path_factory):
    """The directory of a saved tiny commentator with a generator."""
    directory = tmp_path_factory.mktemp("commentator")
    for part in build_tiny_commentator(generator=True):
        part.save_pretrained(directory)
    return directory
