"""Installation of Courtside outside the checkout, from a wheel and from Git."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.utils.pipeline_fixtures import rally as rally

CHECKOUT = Path(__file__).parents[2]
PACKAGES = ["courtside", "courtside_core", "dataset_scripts", "modeling_bfmd", "modeling_nbastream"]
# Reuse this environment's dependencies and build backend, so that nothing is downloaded.
PIP_OPTIONS = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]


def run_command(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert process.returncode == 0, process.stderr


def list_package_files(directory):
    paths = (path for package in PACKAGES for path in (directory / package).rglob("*"))
    return {
        path.relative_to(directory) for path in paths if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture
def source(tmp_path):
    """A Git repository with a copy of the working tree, so that the build does not modify the checkout."""
    directory = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(CHECKOUT / package, directory / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, directory)
    git = ["git", "-C", directory, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run_command(*git, *step)
    return directory


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_captions_with_bundled_weights(origin, source, rally, tmp_path):
    pip, site, requirement = [sys.executable, "-m", "pip"], tmp_path / "site", f"git+{source.as_uri()}"
    if origin == "wheel":
        run_command(*pip, "wheel", *PIP_OPTIONS, "--wheel-dir", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")
    run_command(*pip, "install", *PIP_OPTIONS, "--no-compile", "--target", site, requirement)
    assert list_package_files(site) == list_package_files(source)

    environment = os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
    run_command(
        site / "bin" / "courtside",
        "caption",
        rally.video,
        "--out",
        "shots.jsonl",
        cwd=tmp_path,
        env=environment,
    )
    shots = [json.loads(line) for line in (tmp_path / "shots.jsonl").read_text().splitlines()]
    assert [shot["frame"] for shot in shots] == pytest.approx(rally.frames, abs=3)
