"""`save_pretrained(push_to_hub=True)` uploads a repo that loads without Courtside."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from courtside_core.heatmap_tracker import HeatmapTracker, HeatmapTrackerConfig
from modeling_bfmd import ShotCaptioningPipeline
from modeling_bfmd.detection.hit_spotter import HitSpotter, HitSpotterConfig
from modeling_nbastream import LiveCommentaryPipeline
from tests.utils.tiny_captioner import build_tiny_captioner
from tests.utils.tiny_commentator import build_tiny_commentator

LOADER = """
import json, sys
for package in ("courtside", "courtside_core", "dataset_scripts", "modeling_bfmd", "modeling_nbastream"):
    sys.modules[package] = None

from transformers import AutoModel, pipeline

loaded = {}
for name, task in json.loads(sys.argv[1]).items():
    if task:
        model = pipeline(task, model=name, trust_remote_code=True).model
    else:
        model = AutoModel.from_pretrained(name, trust_remote_code=True)
    loaded[name] = sum(parameter.abs().sum().item() for parameter in model.parameters())
print(json.dumps(loaded))
"""


@pytest.fixture(scope="module")
def saved_objects():
    """By repo name: the model, the objects that are saved in order, and the task."""
    captioner, commentator = build_tiny_captioner(), build_tiny_commentator()
    tracker = HeatmapTracker(HeatmapTrackerConfig(image_size=[48, 80], widths=[4, 4, 4]))
    spotter = HitSpotter(HitSpotterConfig(width=8, dilations=[1]))
    return {
        "captioner": (captioner[0], captioner, "shot-captioning"),
        "commentator": (commentator[0], commentator[::-1], "live-commentary"),
        "captioning": (captioner[0], [ShotCaptioningPipeline(*captioner)], "shot-captioning"),
        "commentary": (commentator[0], [LiveCommentaryPipeline(*commentator)], "live-commentary"),
        "tracker": (tracker, [tracker], None),
        "spotter": (spotter, [spotter], None),
    }


def test_save_pretrained_with_push_to_hub_uploads_every_saved_file(hub, saved_objects):
    for name, (_, objects, _) in saved_objects.items():
        for index, component in enumerate(objects):
            directory = Path(f"{name}-{index}")
            component.save_pretrained(directory)
            expected_files = {path.name for path in directory.iterdir()}
            (directory / "notes.py").write_text("private = True")
            component.save_pretrained(directory, push_to_hub=True, repo_id=f"ann/{directory}", private=True)
            repo = hub.repos["model", f"ann/{directory}"]
            assert any(file.endswith(".py") for file in expected_files)
            assert set(repo.files) - {".gitattributes", "README.md"} == expected_files
            assert (repo.private, repo.commits) == (True, 1)


@pytest.mark.slow
def test_save_pretrained_with_push_to_hub_loads_without_courtside(hub, saved_objects):
    expected, tasks = {}, {}
    for name, (model, objects, task) in saved_objects.items():
        for component in objects:
            component.save_pretrained(name, push_to_hub=True, repo_id=f"ann/{name}")
        tasks[f"ann/{name}"] = task
        expected[f"ann/{name}"] = sum(parameter.abs().sum().item() for parameter in model.parameters())
    command = [sys.executable, "-c", LOADER, json.dumps(tasks)]
    process = subprocess.run(command, capture_output=True, text=True, input="")
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == pytest.approx(expected)
