"""Tests of the bundled models' training tasks on rendered footage."""

import numpy as np
import pytest
import torch

from courtside.training import load_recipe
from courtside.training.hit_spotting import read_labeled_rallies
from courtside.training.preprocessing.track_augmentation import augment_camera
from courtside.training.runs import train_model
from courtside.training.tracking.collator import TrackerCollator, TrackingClip
from courtside_core.heatmap_tracker import HeatmapTracker, HeatmapTrackerConfig, find_peaks
from courtside_core.tracks import Tracks
from dataset_scripts.folder import open_dataset
from modeling_bfmd.detection.hit_decoding import find_rallies
from modeling_bfmd.detection.hit_spotter import HitSpotter


@pytest.mark.parametrize("crop", [48, None])
def test_tracker_collator_with_augmentation_keeps_labels_on_target(crop):
    frames = np.full((5, 96, 160), 60, np.uint8)
    frames[:, 40:44, 100:104] = 255
    clip = TrackingClip(
        frames, 30, np.full((5, 1, 2), (102, 42), np.float32), np.arange(5), np.zeros((96, 160), np.float32)
    )
    batch = TrackerCollator(HeatmapTrackerConfig(), [clip], crop)([(clip, 2)] * 60, np.random.default_rng(0))
    peaks = find_peaks(batch["heatmaps"].logit(1e-6), 1)[:, 0, 0]
    is_labeled = peaks[:, 2] > 0.99
    assert is_labeled.sum() > 25
    for frame, (x, y, _) in zip(batch["frames"][is_labeled, 2], peaks[is_labeled], strict=True):
        bright_centroid = (frame > (frame.max() + frame.median()) / 2).nonzero().float().mean(0) + 0.5
        assert (bright_centroid - torch.stack([y, x])).abs().max() < 1


def test_augment_camera_transforms_all_cues_and_swaps_mirrored_joints():
    poses = np.full((4, 2, 17, 3), 0.4, np.float32)
    poses[:, :, 5, 0], poses[:, :, 6, 0] = 0.3, 0.5
    tracks = Tracks(np.arange(4), np.arange(4) / 30, poses[:, 0, 0, :2], poses[:, :, 0, :2], poses)
    rng, sides = np.random.default_rng(0), set()
    for _ in range(20):
        augmented_tracks = augment_camera(tracks, rng)
        assert np.allclose(augmented_tracks.shuttle, augmented_tracks.positions[:, 1]) and np.allclose(
            augmented_tracks.shuttle, augmented_tracks.poses[:, 0, 0, :2]
        )
        assert augmented_tracks.poses[0, 0, 5, 0] < augmented_tracks.poses[0, 0, 6, 0]
        sides.add(bool(augmented_tracks.shuttle[0, 0] > 0.5))
    assert sides == {True, False}


def test_read_labeled_rallies_reassembles_rallies_from_shots(dataset):
    source = open_dataset(dataset)
    rallies, rally_rows = read_labeled_rallies(source.load("shots", "train")), source.load("rallies", "train")
    assert [len(rally.hits_s) for rally in rallies] == list(rally_rows["shot_count"])
    assert np.diff(rallies[0].tracks.times_s) == pytest.approx(1 / 30, abs=1e-3)
    assert (np.abs(np.diff(rallies[0].sides)) == 1).all()


def test_train_model_tracking_task_learns_from_clip_table(dataset, tmp_path, caplog):
    videos = sorted((dataset.parent / "source").glob("videos/*/*.mp4"))
    rows = [
        f"{video};{video.parents[2] / 'annotations' / 'shuttle' / video.stem}.json;{split}"
        for video, split in zip([*videos, videos[2]], ["Train", "validation", "test", "Test"], strict=True)
    ]
    (tmp_path / "clips.csv").write_text("\n".join(["Video;Labels;Split", *rows]))
    changes = [
        "epochs=2",
        "warmup_steps=2",
        "tracker=null",
        "data={crop: 48, repeats: 1, validation_stride: 9}",
    ]
    recipe = load_recipe(
        "tracker-shuttle-first", [*changes, "model.config={image_size: [90, 160], widths: [8, 8, 8]}"]
    )
    history = train_model(recipe, tmp_path / "run", data=tmp_path / "clips.csv").history
    assert history[1]["train_loss"] < history[0]["train_loss"]
    assert list(HeatmapTracker.from_pretrained(tmp_path / "run").config.widths) == [8, 8, 8]

    second_recipe = load_recipe(
        "tracker-shuttle", [*changes, "epochs=1", f"model.init_from={tmp_path / 'run'}"]
    )
    (continued_epoch,) = train_model(second_recipe, tmp_path / "later", data=tmp_path / "clips.csv").history
    assert continued_epoch["validation_loss"] < history[0]["validation_loss"]
    assert "Ignoring recipe keys image_size:" in caplog.text


@pytest.mark.parametrize("name", ["tracker-shuttle-pasted", "tracker-shuttle", "bfmd-starter-finish"])
def test_train_later_stage_without_init_from_fails(cli, dataset, tmp_path, name):
    run = cli("train", name, "--data", dataset, "--out", tmp_path / "run")
    assert (run.code, "--set model.init_from=" in run.err, (tmp_path / "run").exists()) == (3, True, False)


def test_train_with_clip_in_two_splits_fails(cli, tmp_path):
    (tmp_path / "clips.csv").write_text("video,labels,split\na.mp4,a.csv,train\n./a.mp4,b.csv,Test")
    run = cli("train", "tracker-players", "--data", tmp_path / "clips.csv", "--out", tmp_path / "run")
    assert (run.code, "row 3: ./a.mp4 is in the test split, but also in the train" in run.err) == (3, True)


def test_train_hit_spotter_with_split_by_shot_fails(cli, dataset, tmp_path):
    assert (
        cli("dataset", "bfmd", dataset.parent / "source", tmp_path / "by-shot", "--split-by", "shot").code
        == 0
    )
    run = cli("train", "hit-spotter", "--data", tmp_path / "by-shot", "--out", tmp_path / "run")
    assert (run.code, "--split-by match" in run.err) == (3, True)


def test_train_model_starter_recipe_is_deterministic(dataset, tmp_path):
    recipe = load_recipe("bfmd-starter", ["epochs=3", "warmup_steps=0", "tracker=null"])
    first_history, second_history = (
        train_model(recipe, tmp_path / name, data=dataset).history for name in "ab"
    )
    assert first_history == second_history
    assert first_history[2]["validation_loss"] < first_history[0]["validation_loss"]


@pytest.mark.slow
def test_train_model_hit_spotter_learns_training_hits(dataset, tmp_path):
    changes = ["epochs=4", "warmup_steps=10", "batch_size=16", "data.repeats.Rendered=200", "tracker=null"]
    train_model(load_recipe("hit-spotter", changes), tmp_path / "run", data=dataset)
    spotter = HitSpotter.from_pretrained(tmp_path / "run")
    for rally in read_labeled_rallies(open_dataset(dataset).load("shots", "train")):
        (hits,) = find_rallies(spotter, rally.tracks)
        assert rally.tracks.times_s[[hit.frame for hit in hits]] == pytest.approx(rally.hits_s, abs=0.11)
