"""Captions, labels and courts that were made on another copy of the video."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from courtside.analysis import load_match
from courtside.analysis.court.geometry import CORNERS_M, compute_homography, project_points
from courtside.analysis.court.reader import read_court
from courtside_core.errors import InputError
from tests.utils.moving_scene import CORNERS, DURATION_S, get_feet, get_feet_m, write_scene
from tests.utils.synthetic_match import simulate_rallies, write_shuttleset

SIZE = (640, 360)
HIT_TIMES_S = np.arange(0.5, 5.6, 0.5).tolist()
# Each hitter's position in their own view, which for the far player is rotated by 180 degrees.
EXPECTED_M = [get_feet_m(time_s)[index % 2] * (-1, 1)[index % 2] for index, time_s in enumerate(HIT_TIMES_S)]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("scene") / "scene.mp4", SIZE, fps=10)


def write_captions(path, size, *, is_sized=True, hit_count=None, **overrides):
    records = [
        {"frame": round(30 * time_s), "start_s": time_s, "end_s": time_s + 0.5, "rally": 0, "text": "A shot."}
        | {"side": ("top", "bottom")[index % 2], "shot_type": "drive" if index else "serve"}
        | dict(zip("xy", (get_feet(time_s)[index % 2] * size).tolist(), strict=True))
        | (
            {"frame_width": size[0], "frame_height": size[1], "video_duration_s": DURATION_S}
            if is_sized
            else {}
        )
        | overrides
        for index, time_s in enumerate(HIT_TIMES_S[:hit_count])
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def format_corners(size):
    return ",".join(f"{value:.1f}" for value in (CORNERS * size).flat)


def assert_true_positions(match):
    assert_allclose([stroke.from_m for stroke in match.strokes], EXPECTED_M, atol=0.15)


@pytest.mark.parametrize(("size", "is_sized"), [((426, 240), True), ((1920, 1080), True), (SIZE, False)])
def test_load_match_captions_of_known_or_same_size_return_true_positions(scene, tmp_path, size, is_sized):
    assert_true_positions(
        load_match(write_captions(tmp_path / "a.jsonl", size, is_sized=is_sized), video=scene)
    )


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        ((480, 360), {}, "480x360, but this one is 640x360"),
        (SIZE, {"video_duration_s": 7.5}, r"7\.50 s, but .* 6\.00 s"),
        (SIZE, {"frame_height": None}, "frame_height is blank"),
        (SIZE, {"is_sized": False, "start_s": 70.0}, r"ends at 0:06\.0, but .* 1:10\.0"),
        ((1280, 720), {"is_sized": False}, "outside the frame.* frame_width and frame_height"),
        ((426, 240), {"is_sized": False}, "moving object.* frame_width and frame_height"),
        ((426, 240), {"is_sized": False, "hit_count": 3}, "own end.* frame_width and frame_height"),
    ],
)
def test_load_match_mismatched_captions_raises_input_error(scene, tmp_path, size, options, message):
    with pytest.raises(InputError, match=message):
        load_match(write_captions(tmp_path / "a.jsonl", size, **options), video=scene)


@pytest.mark.parametrize("has_video", [True, False])
def test_load_match_court_with_frame_size_returns_true_positions(scene, tmp_path, has_video):
    captions, court = write_captions(tmp_path / "a.jsonl", (960, 540)), format_corners((1280, 720))
    assert_true_positions(load_match(captions, video=scene if has_video else None, court=f"{court}@1280x720"))


def test_load_match_unsized_court_is_accepted_only_in_video_pixels(scene, tmp_path):
    captions = write_captions(tmp_path / "a.jsonl", (960, 540))
    assert_true_positions(load_match(captions, video=scene, court=format_corners(SIZE)))
    with pytest.raises(InputError, match=r"about 5[78]\dx32\d.*@WIDTHxHEIGHT"):
        load_match(captions, video=scene, court=format_corners((576, 324)))
    with pytest.raises(InputError, match="same aspect ratio"):
        load_match(captions, video=scene, court=f"{format_corners((480, 360))}@480x360")


def test_load_match_hitter_in_opponents_half_has_no_position(tmp_path):
    captions = write_captions(tmp_path / "a.jsonl", SIZE)
    records = [json.loads(line) for line in captions.read_text().splitlines()]
    records[3] |= {axis: records[2][axis] for axis in "xy"}
    captions.write_text("\n".join(map(json.dumps, records)))
    strokes = load_match(captions, court=format_corners(SIZE)).strokes
    assert [index for index, stroke in enumerate(strokes) if stroke.from_m is None] == [3]
    assert strokes[2].to_m is None


def test_load_match_short_unsized_rally_with_one_tracker_error_is_accepted(scene, tmp_path):
    captions = write_captions(tmp_path / "a.jsonl", SIZE, is_sized=False, hit_count=3)
    records = [json.loads(line) for line in captions.read_text().splitlines()]
    # The far player's feet are 10 px into the near half.
    records[2]["y"] = float(project_points(compute_homography(CORNERS_M, CORNERS * SIZE), (0, 0))[1]) + 10
    captions.write_text("\n".join(map(json.dumps, records)))
    assert [stroke.shot.start_s for stroke in load_match(captions, video=scene).strokes] == HIT_TIMES_S[:3]


def test_load_match_shuttleset_shots_have_frame_size(tmp_path):
    match = load_match(write_shuttleset(tmp_path, simulate_rallies(["101"])))
    assert {(stroke.shot.frame_width, stroke.shot.frame_height) for stroke in match.strokes} == {(1280, 720)}


def test_read_court_file_source_returns_frame_size(tmp_path):
    corners = dict(
        zip(("top_left", "top_right", "bottom_right", "bottom_left"), (CORNERS * SIZE).tolist(), strict=True)
    )
    files = {
        "a.csv": "x,y,frame_width,frame_height\n210,150,640,360\n430,150\n510,335\n130,335",
        "b.json": json.dumps({"court": corners, "frame_width": 640, "frame_height": 360}),
        "Example-Open-2024-Ann-vs.-Bo_court.json": json.dumps({"court": corners}),
        "club_court.json": json.dumps({"court": corners}),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert [read_court(tmp_path / name).frame_size for name in files] == [SIZE, SIZE, (1280, 720), None]
    with pytest.raises(InputError, match="invalid frame size"):
        read_court(f"{format_corners(SIZE)}@720p")
