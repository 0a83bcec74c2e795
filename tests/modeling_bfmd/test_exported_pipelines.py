"""Saved repos, loaded offline in a process that cannot import Courtside."""

import shutil
from dataclasses import asdict
from importlib.metadata import EntryPoints

import pytest
import torch
from huggingface_hub import ModelCard
from transformers import pipeline

from courtside.bundled.repo import write_bundled_repo
from courtside.captioning import caption_video, load_captioner
from courtside.pretrained import WEIGHTS_DIRECTORY, load_bundled_finder
from courtside_core import read_frames
from courtside_core.errors import ModelError, OutputError
from courtside_core.video.reader import Video
from modeling_bfmd.detection.rally_finder import get_rally_finder

PIPELINES_SCRIPT = """
rally, commentator, video, copy = sys.argv[1:]
raw = pipeline("shot-captioning", model="club/captioner", revision="v1", trust_remote_code=True)
trained = pipeline("shot-captioning", model="club/captioner", trust_remote_code=True)
pipeline(model=commentator, trust_remote_code=True).save_pretrained(copy)
live = pipeline("live-commentary", model=copy, trust_remote_code=True)
try:
    trained(video)
except Exception as error:
    error_message = str(error)
print(json.dumps([raw(rally), trained(video, hits=[5, 20]), list(live(video)), error_message]))
"""


@pytest.fixture(scope="module")
def bundled_repo(tmp_path_factory):
    return write_bundled_repo(tmp_path_factory.mktemp("bundled"))


def test_write_bundled_repo_includes_trackers_and_license(bundled_repo):
    model, _ = load_captioner(bundled_repo, "cpu")
    assert get_rally_finder(model) is model.finder
    torch.testing.assert_close(model.finder.state_dict(), load_bundled_finder(model.device).state_dict())
    assert ModelCard.load(bundled_repo / "README.md").data.license == "cc-by-nc-4.0"
    bfloat16_model = pipeline("shot-captioning", model=bundled_repo, dtype="bfloat16").model
    assert (bfloat16_model.dtype, bfloat16_model.finder.shuttle.dtype) == (torch.bfloat16, torch.float32)
    with pytest.raises(OutputError, match="already exists"):
        write_bundled_repo(bundled_repo)


@pytest.mark.slow
def test_pipelines_without_courtside_match_installed_code(
    run_without_courtside, bundled_repo, captioner_directory, commentator_directory, rally, video, tmp_path
):
    # Reproduce the Hub cache after a download; offline mode reads nothing else.
    repo = tmp_path / "hf" / "hub" / "models--club--captioner"
    (repo / "refs").mkdir(parents=True)
    for revision, commit, directory in (
        ("main", "a" * 40, captioner_directory),
        ("v1", "b" * 40, bundled_repo),
    ):
        shutil.copytree(directory, repo / "snapshots" / commit)
        (repo / "refs" / revision).write_text(commit)
    detected_shots, shots, lines, error_message = run_without_courtside(
        PIPELINES_SCRIPT, rally.video, commentator_directory, video, tmp_path / "copy"
    )
    assert [shot["frame"] for shot in detected_shots] == pytest.approx(rally.frames, abs=3)
    assert detected_shots == [asdict(shot) for shot in caption_video(rally.video)]
    assert shots == pipeline("shot-captioning", model=captioner_directory)(video, hits=[5, 20])
    assert lines == list(pipeline("live-commentary", model=commentator_directory)(video))
    assert "carries no trackers" in error_message


@pytest.mark.slow
def test_pipeline_detects_hits_with_included_or_installed_trackers(bundled_repo, captioner_directory, rally):
    frames = read_frames(rally.video, range(Video(rally.video).frame_count))
    for shots in (
        pipeline("shot-captioning", model=bundled_repo, dtype="bfloat16")(frames, fps=30),
        pipeline("shot-captioning", model=captioner_directory)(rally.video),
    ):
        assert [shot["frame"] for shot in shots] == pytest.approx(rally.frames, abs=3)


def test_get_rally_finder_without_entry_point_requires_weights_directory(captioner_directory, monkeypatch):
    model = load_captioner(captioner_directory, "cpu").model
    bundled_finder = load_bundled_finder(model.device)
    assert get_rally_finder(model) is bundled_finder
    monkeypatch.setattr("modeling_bfmd.detection.rally_finder.entry_points", lambda group: EntryPoints())
    with pytest.raises(ModelError, match="carries no trackers"):
        get_rally_finder(model)
    assert get_rally_finder(model, WEIGHTS_DIRECTORY) is bundled_finder
