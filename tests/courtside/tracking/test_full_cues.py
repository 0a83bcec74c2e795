import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import (
    VitPoseBackboneConfig,
    VitPoseConfig,
    VitPoseForPoseEstimation,
    VitPoseImageProcessorPil,
)

from courtside.cues.extraction import FullCues
from courtside.cues.models import PoseEstimator
from courtside_core.errors import MissingExtraError, ModelError
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from dataset_scripts.badminton.track_files import read_tracks_file
from tests.utils.tiny_captioner import build_tiny_captioner
from tests.utils.videos import read_frame_numbers, write_numbered_video

SIZE = np.array([320, 180])


def get_true_feet(times_s):
    """Return the feet of players who cross in opposite directions; their boxes overlap after a second."""
    top = np.column_stack([100 + 60 * times_s, np.full(len(times_s), 95)])
    bottom = np.column_stack([220 - 60 * times_s, np.full(len(times_s), 130)])
    return np.stack([top, bottom], axis=1)


def build_box(feet, height, score=0.9):
    return [feet[0] - height / 5, feet[1] - height, feet[0] + height / 5, feet[1], score]


class ScriptedDetector:
    """Detects both players, a line judge behind the top one, a slowly moving umpire and a distant person."""

    def __init__(self, video, top_missed=()):
        self.feet, self.top_missed, self.processed_frames = get_true_feet(video.times_s), top_missed, []

    def __call__(self, images):
        self.processed_frames += (frames := read_frame_numbers(images))
        return [np.random.default_rng(frame).permutation(self.get_boxes(frame)) for frame in frames]

    def get_boxes(self, frame):
        top, bottom = self.feet[frame]
        other_boxes = [
            build_box(bottom, 60),
            build_box((135, 66), 24, 0.99),
            build_box((290 + frame / 4, 100), 40, 0.99),
        ]
        other_boxes.append(build_box((120 + frame * 0.9, 20), 12))
        return other_boxes if frame in self.top_missed else [*other_boxes, build_box(top, 40)]


def build_empty_tracks(video, frames=slice(None)):
    frames = np.arange(video.frame_count)[frames]
    shuttle = np.column_stack([frames / 200, frames / 300])
    return Tracks(frames, video.times_s[frames], shuttle, np.full((len(frames), 2, 2), np.nan))


def build_approximate_tracks(video):
    """Return foot tracks like a small tracker's: noisy, with gaps, and briefly on the line judge."""
    feet = get_true_feet(video.times_s) + np.random.default_rng(0).normal(0, 3, (video.frame_count, 2, 2))
    feet[:3], feet[40:50, 1], feet[8:11, 0] = np.nan, np.nan, (135, 66)
    return replace(build_empty_tracks(video), positions=feet / SIZE)


@pytest.fixture(scope="module")
def pose_model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vitpose")
    torch.manual_seed(0)
    backbone = VitPoseBackboneConfig(
        image_size=[64, 48], hidden_size=16, num_hidden_layers=1, num_attention_heads=2, out_indices=[1]
    )
    VitPoseForPoseEstimation(VitPoseConfig(backbone_config=backbone, num_labels=17)).save_pretrained(
        directory
    )
    VitPoseImageProcessorPil(size={"height": 64, "width": 48}).save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize("build_tracks", [build_empty_tracks, build_approximate_tracks])
def test_full_cues_tracks_players_through_crossing_and_missed_frames(video, build_tracks):
    tracks = build_tracks(video)
    actual = FullCues(ScriptedDetector(video, top_missed={17, 30, 31}), None)(video, tracks)
    assert_allclose(actual.positions * SIZE, get_true_feet(video.times_s), atol=0.01)
    assert_allclose(actual.shuttle, tracks.shuttle)
    assert actual.poses is None


@pytest.mark.parametrize("build_tracks", [build_empty_tracks, build_approximate_tracks])
def test_full_cues_lost_player_is_nan_instead_of_bystander(video, build_tracks):
    actual = FullCues(ScriptedDetector(video, top_missed=range(14, 45)), None)(video, build_tracks(video))
    expected = get_true_feet(video.times_s)
    expected[14:45, 0] = np.nan
    assert_allclose(actual.positions * SIZE, expected, atol=0.01)


def test_full_cues_empty_court_returns_nan(video, pose_model_directory):
    cues = FullCues(lambda images: [np.empty((0, 5)) for _ in images], pose_model_directory)
    actual = cues(video, build_empty_tracks(video, slice(3)))
    assert np.isnan(actual.positions).all() and np.isnan(actual.poses).all()


def test_full_cues_60_fps_subsamples_and_keeps_poses_aligned(tmp_path):
    def estimate_top_left_joints(images, boxes):
        return np.dstack([boxes[..., :2], np.ones(boxes.shape[:2])])[:, :, None].repeat(17, axis=2)

    with Video(write_numbered_video(tmp_path / "fast.mp4", 60, fps=60, size=(180, 320))) as video:
        detector = ScriptedDetector(video)
        actual = FullCues(detector, estimate_top_left_joints)(
            video, build_empty_tracks(video, slice(10, None))
        )
    feet = get_true_feet(video.times_s[10:])
    assert detector.processed_frames == [*range(10, 60, 2), 59]
    assert_allclose(actual.positions * SIZE, feet, atol=0.01)
    assert_allclose(actual.poses[:, :, 0, :2] * SIZE, feet - [(8, 40), (12, 60)], atol=0.01)


def test_pose_estimator_matches_processor_post_processing(video, pose_model_directory):
    images = list(video.read([0, 20, 40]))
    boxes = np.full((3, 2, 4), np.nan)
    boxes[0], boxes[2, 1] = [[40, 90, 70, 150], [200, 100, 240, 170]], [100, 95, 130, 160]
    poses = PoseEstimator(pose_model_directory)(images, boxes)

    model = VitPoseForPoseEstimation.from_pretrained(pose_model_directory)
    processor = VitPoseImageProcessorPil.from_pretrained(pose_model_directory)
    for frame, side, coco_box in [(0, 1, [200, 100, 40, 70]), (2, 1, [100, 95, 30, 65])]:
        with torch.no_grad():
            output = model(**processor(images[frame], boxes=[[coco_box]], return_tensors="pt"))
        [[person]] = processor.post_process_pose_estimation(output, boxes=[[coco_box]], threshold=0)
        assert len(person["labels"]) > 8
        expected = torch.column_stack([person["keypoints"], person["scores"]])
        assert_allclose(poses[frame, side, person["labels"]], expected, rtol=1e-3)
    assert np.isnan(poses[1]).all() and np.isnan(poses[2, 0]).all()


def test_full_cues_poses_affect_captioner_logits(video, pose_model_directory):
    tracks = FullCues(ScriptedDetector(video), pose_model_directory)(
        video, build_empty_tracks(video, slice(24, 44))
    )
    model, processor = build_tiny_captioner()
    with_poses, without_poses = (
        processor(cues=[variant.cues(1.0)], text="[PLAYER] smashes.")
        for variant in (tracks, replace(tracks, poses=None))
    )
    assert (
        with_poses["poses"].shape == (1, 6, 2, 17, 3) and with_poses["poses"].isfinite().float().mean() > 0.5
    )
    with torch.no_grad():
        assert (model(**with_poses).logits - model(**without_poses).logits).abs().max() > 1e-3


def test_track_full_cues_extends_bundled_tracks(cli, video, pose_model_directory, tmp_path, monkeypatch):
    segments = [
        build_approximate_tracks(video).slice_by_time(0.09, 0.21),
        build_approximate_tracks(video).slice_by_time(1.79, 1.91),
    ]
    monkeypatch.setattr(
        "courtside.tracking.video_tracking.track_video", lambda video, tracker, checkpoint: iter(segments)
    )
    monkeypatch.setattr("courtside.cues.extraction.PersonDetector", {"scripted": ScriptedDetector(video)}.get)
    options = ("--cues", "full", "--detector", "scripted", "--pose-model", pose_model_directory)
    assert cli("track", video.path, "--out", tmp_path / "t.csv", *options).code == 0
    output_tracks = read_tracks_file(tmp_path / "t.csv", video)
    pose_rows = np.flatnonzero(np.isfinite(output_tracks.poses).any(axis=(1, 2, 3)))
    assert pose_rows.tolist() == [3, 4, 5, 6, 54, 55, 56, 57]
    assert_allclose(
        output_tracks.positions[pose_rows] * SIZE, get_true_feet(video.times_s[pose_rows]), atol=0.1
    )


def test_full_cues_wrong_model_or_missing_extra_raises(pose_model_directory, tmp_path, monkeypatch):
    VitPoseConfig(num_labels=133).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="133 outputs; expected ViTPose with COCO's 17 joints"):
        PoseEstimator(str(tmp_path))
    with pytest.raises(ModelError, match="Cannot load the detector"):
        FullCues(pose_model_directory)
    monkeypatch.setitem(sys.modules, "trackers", None)
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[cues\]'"):
        FullCues()


@pytest.mark.slow
def test_full_cues_detr_detects_both_players_in_real_rally(real_data):
    # The players' foot positions in pixels, model-labelled on frame 62.
    feet = np.array([[661, 328], [713, 494]])
    with Video(real_data / "shuttle_rallies" / "00008.mp4") as video:
        size = np.array([video.width, video.height])
        tracks = replace(
            build_empty_tracks(video, slice(60, 66)), positions=np.tile((feet + 25) / size, (6, 1, 1))
        )
        actual = FullCues(pose_model=None)(video, tracks)
    assert np.isfinite(actual.positions).all()
    assert_allclose(actual.positions[2] * size, feet, atol=15)
