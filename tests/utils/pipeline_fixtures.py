"""Fixtures for the tests of both pipelines."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from courtside.rendering import render_badminton
from courtside_core.video_writer import write_video
from tests.utils.tiny_captioner import build_tiny_captioner
from tests.utils.tiny_commentator import build_tiny_commentator, generate_block_frames

_WITHOUT_COURTSIDE = """
import json, sys
for package in ("courtside", "courtside_core", "dataset_scripts", "modeling_bfmd", "modeling_nbastream"):
    sys.modules[package] = None
# A saved model must not need Courtside's other dependencies either.
sys.modules.update(dict.fromkeys(["accelerate", "datasets", "msgspec", "peft", "scipy"]))
from transformers import pipeline
"""


def save_components(directory, components):
    for component in components:
        component.save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def captioner_directory(tmp_path_factory):
    return save_components(tmp_path_factory.mktemp("captioner"), build_tiny_captioner())


@pytest.fixture(scope="session")
def commentator_directory(tmp_path_factory):
    return save_components(tmp_path_factory.mktemp("commentator"), build_tiny_commentator(generator=True))


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """The path of a synthetic video with duration_s=20 and fps=6."""
    path = tmp_path_factory.mktemp("scenes") / "scenes.mp4"
    write_video(path, generate_block_frames(120), 6)
    return path


@pytest.fixture(scope="session")
def rally(tmp_path_factory):
    """A rendered rally, and the frames of its hits."""
    package = render_badminton(tmp_path_factory.mktemp("rally") / "package", seed=5, matches=1, rallies=1)
    (path,), (labels,) = package.glob("videos/*/*.mp4"), package.glob("annotations/caption/*.json")
    return SimpleNamespace(
        video=path, frames=[shot["frame"] for shot in json.loads(labels.read_text())["shots"]]
    )


@pytest.fixture
def run_without_courtside(tmp_path):
    """A function that runs `code` offline with Courtside blocked, and returns the JSON that it prints."""

    def run_code(code, *arguments):
        overrides = {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"}
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        command = [sys.executable, "-c", _WITHOUT_COURTSIDE + code, *arguments]
        process = subprocess.run(
            command,
            cwd=tmp_path,
            env=environment | overrides,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return run_code
