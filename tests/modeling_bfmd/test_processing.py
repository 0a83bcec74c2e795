import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from courtside_core.errors import InputError
from courtside_core.shot_labels import parse_shot_type
from courtside_core.video_writer import write_video
from modeling_bfmd import BfmdProcessor, learn_tokenizer, load_tokenizer
from modeling_bfmd.shot_vocabulary import (
    SEMANTIC_LABELS,
    build_semantic_targets,
    find_shot_types,
)
from tests.utils.tiny_captioner import CAPTIONS


@pytest.fixture(scope="module")
def processor():
    return BfmdProcessor(
        learn_tokenizer(CAPTIONS), image_size=(16, 16), image_mean=[0] * 3, image_std=[1] * 3
    )


def write_timestamp_video(path, fps):
    """Write a one-second video whose gray level is 240 times the timestamp."""
    write_video(path, (np.full((32, 32, 3), round(240 * i / fps), np.uint8) for i in range(fps)), fps, crf=0)
    return path


def decode_timestamps(pixel_values):
    return pixel_values.mean((2, 3, 4)).numpy() * 255 / 240


@pytest.mark.parametrize("fps", [25, 30, 60])
def test_processor_any_frame_rate_samples_paper_window(processor, tmp_path, fps):
    clip = processor(write_timestamp_video(tmp_path / "clock.mp4", fps), hits=[round(0.4 * fps)])[
        "pixel_values"
    ]
    assert_allclose(decode_timestamps(clip)[0], 0.4 + np.arange(-3, 13) / 30, atol=0.012 + (fps == 25) * 0.02)


def test_processor_repeats_edge_frames_and_keeps_hit_order(processor, tmp_path):
    video = write_timestamp_video(tmp_path / "clock.mp4", 30)
    frames = np.clip(np.array([[25], [1], [25]]) + np.arange(-3, 13), 0, 29)
    assert_allclose(
        decode_timestamps(processor(video, hits=[25, 1, 25])["pixel_values"]), frames / 30, atol=0.012
    )
    with pytest.raises(InputError, match=r"frame 30, but .* has frames 0 to 29"):
        processor(video, hits=[30])


def test_processor_clips_are_resized_normalized_and_masked():
    processor = BfmdProcessor(learn_tokenizer(CAPTIONS), num_frames=4, image_size=(8, 12))
    batch = processor([np.full((9, 40, 70, 3), (255, 0, 51), np.uint8), None])
    assert batch["pixel_values"].shape == (2, 4, 3, 8, 12)
    expected = [(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225]
    assert_allclose(batch["pixel_values"][0, 2, :, 3, 5], expected, rtol=1e-5)
    assert batch["frame_mask"].tolist() == [[True] * 4, [False] * 4]
    with pytest.raises(InputError, match="expected uint8"):
        processor([np.zeros((4, 8, 12, 3))])
    with pytest.raises(InputError, match="1 in pixel_values, 2 in labels"):
        processor(np.zeros((4, 8, 12, 3), np.uint8), text=CAPTIONS[:2])


@pytest.mark.parametrize("fps", [25, 30, 60])
def test_processor_cues_are_resampled_by_time(processor, fps):
    offsets = np.arange(-fps, fps) / fps
    shot = {"cue_offsets_s": offsets, "shuttle": np.stack([offsets, 2 * offsets], 1), "poses": None}
    batch = processor(cues=[shot, None])
    assert list(batch) == ["shuttle"]
    assert_allclose(batch["shuttle"][0, :, 1], 2 * np.arange(-3, 13) / 30, atol=1e-6)
    assert batch["shuttle"][1].isnan().all()


def test_resample_cues_missing_points_stay_nan(processor):
    offsets = np.array([-1, 0, 1, 2, 9, 10], np.float32) / 30
    track = np.ones((6, 2))
    track[2] = np.nan
    is_visible = ~np.isnan(
        processor.resample_cues({"cue_offsets_s": offsets, "shuttle": track})["shuttle"][:, 0]
    )
    assert (np.flatnonzero(is_visible) - 3).tolist() == [-1, 0, 2, 9, 10]


def test_processor_labels_end_with_eos_within_max_length(processor):
    labels = processor(text=["[PLAYER] lifts", "lift " * 300])["labels"]
    eos_token_id = processor.tokenizer.eos_token_id
    assert labels.shape == (2, 119)
    assert labels[0, 2:].tolist() == [eos_token_id] + [-100] * 116
    assert labels[1, -1] == eos_token_id


@pytest.mark.parametrize("tokenizer_type", ["learned", "bert"])
def test_batch_decode_round_trips_captions(tokenizer_type):
    processor = BfmdProcessor(learn_tokenizer(CAPTIONS) if tokenizer_type == "learned" else load_tokenizer())
    captions = [*CAPTIONS, "[PLAYER]'s drop isn't tight (again). It lands mid-court."]
    assert processor.batch_decode(torch.clamp(processor(text=captions)["labels"], min=0)) == captions


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A flick serve, which preserves the pressure", ["flick_serve"]),
        ("Answers the SMASH with a block that barely clears the net", ["smash", "block"]),
        ("a push-lift, then a net kill, then a push", ["lift", "net_kill", "push"]),
        ("clearly an impressive backdrop", []),
    ],
)
def test_find_shot_types_matches_whole_words(caption, expected):
    assert find_shot_types(caption) == expected


def test_parse_shot_type_accepts_alternative_spellings():
    assert [parse_shot_type(label) for label in (" Net Shot", "long serve", "hit")] == [
        "net_shot",
        "flick_serve",
        None,
    ]


def test_build_semantic_targets_prefers_labels_to_caption_words():
    targets = build_semantic_targets(
        "A flat, aggressive drive amid highlights at the net", "push", {"region": ["back"]}
    )
    assert {name for name, target in zip(SEMANTIC_LABELS, targets, strict=True) if target} == {
        "push",
        "flat",
        "back",
        "attack",
    }
    assert [math.isnan(value) for value in build_semantic_targets("smash", None, {})] == [True] * 12 + [
        False
    ] * 9
