"""Training and evaluation reject a copy of a video that does not match the dataset's labels."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from courtside.evaluation.badminton.predict import predict_shots
from courtside.evaluation.basketball.comparison import create_model_systems
from courtside.evaluation.basketball.recordings import load_recordings
from courtside.pretrained import STARTER
from courtside.training import load_recipe
from courtside.training.commentary.plan import CommentaryTrainingPlan
from courtside.training.shot_captioning import shot_captioning_task
from courtside_core.errors import InputError
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from dataset_scripts.badminton import convert_bfmd, convert_label_studio
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.folder import open_dataset
from tests.utils.bfmd_package import build_mark, build_task
from tests.utils.tiny_captioner import build_tiny_captioner


def write_blank_video(path, duration_s, fps, size=(18, 32)):
    path.unlink(missing_ok=True)
    write_video(path, np.zeros((round(duration_s * fps), *size, 3), np.uint8), fps)


@pytest.fixture(scope="module")
def captioner_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("captioner")
    for part in build_tiny_captioner():
        part.save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="module")
def dataset_without_videos(dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("without-videos")
    convert_bfmd(dataset.parent / "source", directory / "dataset", videos=tmp_path_factory.mktemp("empty"))
    return directory / "dataset"


def copy_videos(dataset, directory, fps_factor=1, extra_s=0, size=(18, 32)):
    """Copy the videos of `dataset` to `directory`, and replace that of its training match."""
    shutil.copytree(dataset.parent / "source/videos", directory / "videos")
    source = open_dataset(dataset, directory)
    path = source.video_path(source.load("shots", "train")[0]["video"])
    video = Video(path)
    write_blank_video(path, video.duration_s + extra_s, round(video.fps * fps_factor), size)
    return directory


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fps_factor": 2}, "shows that frame at"),
        ({"fps_factor": 5 / 6}, "shows that frame at"),
        ({"extra_s": 2}, "their times may be offset"),
        ({"extra_s": -0.5}, "their times may be offset"),
        ({"size": (24, 32)}, "expected the same aspect ratio"),
    ],
)
def test_shots_with_mismatched_copy_raise(dataset, recipe, captioner_directory, tmp_path, changes, message):
    videos = copy_videos(dataset, tmp_path / "copy", **changes)
    with pytest.raises(InputError, match=message):
        shot_captioning_task(load_recipe(recipe, [f"data.videos={videos}"]), dataset, tmp_path)
    source = open_dataset(dataset, videos)
    with pytest.raises(InputError, match=message):
        predict_shots(captioner_directory, source, source.load("shots", "train"))


def test_shot_captioning_task_with_resized_copy_keeps_every_shot(
    dataset, dataset_without_videos, recipe, tmp_path
):
    settings = load_recipe(recipe, [f"data.videos={copy_videos(dataset, tmp_path / 'copy')}"])
    expected_frames = list(open_dataset(dataset).load("shots", "train")["frame"])
    for data in (dataset, dataset_without_videos):
        samples = shot_captioning_task(settings, data, tmp_path).train_set
        assert [sample.frame for sample in samples if sample.video] == expected_frames


def test_shot_captioning_task_with_later_download_at_other_fps_raises(
    dataset, dataset_without_videos, recipe, tmp_path
):
    videos = copy_videos(dataset, tmp_path / "copy", fps_factor=2)
    with pytest.raises(InputError, match="shows that frame at"):
        shot_captioning_task(load_recipe(recipe, [f"data.videos={videos}"]), dataset_without_videos, tmp_path)


def test_predict_shots_without_frame_indices_raises(captioner_directory, tmp_path):
    (tmp_path / "export.json").write_text(json.dumps([build_task([build_mark("hit", 5)], "final.mp4")]))
    convert_label_studio(tmp_path / "export.json", tmp_path / "dataset", label_fps=24)
    write_blank_video(tmp_path / "final.mp4", 1, 30)
    source = open_dataset(tmp_path / "dataset")
    with pytest.raises(InputError, match=r"has no frame index.*Convert the dataset again"):
        predict_shots(captioner_directory, source, source.load("shots", "train"))


def test_predict_shots_without_rgb_needs_no_video_directory(dataset):
    source = open_dataset(dataset)
    shots = source.load("shots", "train").select([0])
    assert predict_shots(STARTER, replace(source, video_root=None), shots) == predict_shots(
        STARTER, source, shots
    )


@pytest.mark.parametrize(
    ("converted_s", "copy_s", "message"),
    [
        (20, 20, None),
        (None, 25, None),
        (20, 25, "lasts 25.00 s, but the dataset was converted with a video of 20.00 s"),
        (20, 17, "lasts 17.00 s, but the dataset was converted with a video of 20.00 s"),
        (None, 8, "lasts 8.00 s, but its last event starts at 12.00 s"),
    ],
)
def test_periods_with_copy_raise_unless_duration_fits(tmp_path, converted_s, copy_s, message):
    event = {"caption": "Ann Alder commits a personal foul.", "start_time": 12, "end_time": 15}
    paths = [tmp_path / "games" / f"002250000{index}" / "Q1.mp4" for index in range(3)]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.with_suffix(".json").write_text(json.dumps([event]))
        if converted_s:
            write_blank_video(path, converted_s, 6)
    dataset = convert_nba_streaming(tmp_path / "games", tmp_path / "dataset").out
    for path in paths:
        write_blank_video(path, copy_s, 10)
    recipe = load_recipe("nbastream-tiny", [f"data.videos={tmp_path / 'games'}"])
    recordings = load_recordings(open_dataset(dataset, tmp_path / "games"), "test")
    options = {"generate": False, "shuffle": False, "precision": "auto"}
    if message is None:
        assert [
            period.video in paths for period in CommentaryTrainingPlan(recipe, dataset, tmp_path).splits[0]
        ] == [True]
        assert create_model_systems("model", recordings, **options)[0].source["model"] == "model"
        return
    with pytest.raises(InputError, match=message):
        CommentaryTrainingPlan(recipe, dataset, tmp_path)
    with pytest.raises(InputError, match=message):
        create_model_systems("model", recordings, **options)
