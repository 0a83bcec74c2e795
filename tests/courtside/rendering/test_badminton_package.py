"""The annotations of `courtside render badminton`, checked against the rendered pixels."""

import json

import av
import numpy as np
import pytest

from courtside.rendering import render_badminton
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.folder import open_dataset
from tests.utils.files import read_directory_files

SIZE = np.array([480, 270])
SMALL_OPTIONS = ("--matches", 1, "--rallies", 1, "--width", 128)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return render_badminton(tmp_path_factory.mktemp("rendered"), matches=1, rallies=2, width=480, fps=25)


@pytest.fixture(scope="module")
def frames(package):
    (path,) = package.glob("videos/*/*.mp4")
    with av.open(path) as video:
        assert video.streams.video[0].average_rate == 25
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def read_annotation(package, annotation_type):
    (path,) = (package / "annotations" / annotation_type).glob("*.json")
    return json.loads(path.read_bytes())


def read_pose_frames(package):
    rallies = read_annotation(package, "pose")["videos"].values()
    return {int(frame): people for rally in rallies for frame, people in rally["frames"].items()}


def test_render_badminton_shuttle_pixels_match_labels(package, frames):
    sequence = read_annotation(package, "shuttle")["predictions"][0]["result"][0]["value"]["sequence"]
    boxes = {box["frame"]: box for box in sequence}
    assert 0 < len(boxes) < len(frames)
    for frame_index, pixels in enumerate(frames):
        shuttle_pixels = np.argwhere(np.abs(pixels.astype(int) - (255, 255, 190)).max(axis=-1) < 16)
        if box := boxes.get(frame_index):
            center = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]) * SIZE / 100
            np.testing.assert_allclose(np.median(shuttle_pixels, axis=0)[::-1] + 0.5, center, atol=2.5)
        else:
            assert len(shuttle_pixels) < 5


def test_render_badminton_shirt_pixels_match_torso_keypoints(package, frames):
    colors = []
    for frame_index, (_, near_player) in read_pose_frames(package).items():
        x, y = (np.array(near_player["keypoints"])[[5, 6, 11, 12], :2].mean(axis=0) * SIZE).astype(int)
        colors.append(frames[frame_index][y, x].astype(int))
    # The shuttle or the racket sometimes occludes the shirt.
    assert np.mean([blue > red + 100 for red, _, blue in colors]) > 0.9


def test_render_badminton_corner_labels_lie_on_lines(package, frames):
    corners = read_annotation(package, "court")["court"]
    for x, y in np.array(list(corners.values())).astype(int):
        red = frames[0][..., 0]
        assert red[y - 1 : y + 2, x - 1 : x + 2].max() > 90 > red[y + 4 * np.sign(y - 170), x]
    assert corners["bottom_left"][0] < corners["top_left"][0] < corners["top_right"][0]


def test_render_badminton_player_boxes_have_bfmd_frame_offset(package):
    poses = read_pose_frames(package)
    tracks = read_annotation(package, "player_bbox")["annotations"][0]["result"]
    assert [track["value"]["labels"] for track in tracks] == [["Top_Player"], ["Bottom_Player"]]
    for player_index, track in enumerate(tracks):
        boxes = [box for box in track["value"]["sequence"] if box["frame"] + 1 in poses]
        corners = np.array([(box["x"], box["y"]) for box in boxes]) * SIZE / 100
        np.testing.assert_allclose(
            corners, [poses[box["frame"] + 1][player_index]["bbox"][:2] for box in boxes], atol=0.06
        )


def test_render_badminton_timeline_labels_each_hit_and_rally(package):
    results = [
        result["value"] for result in read_annotation(package, "shot_type")["annotations"][0]["result"]
    ]
    events = [(value["timelinelabels"][0], value["ranges"][0]["start"]) for value in results]
    expected = []
    for rally in read_annotation(package, "metadata")["games"]["game1"]["rallies"]:
        expected += [("Rally", rally["start"]), ("bounce", rally["end"])]
    for hit in read_annotation(package, "hit_inferred")["hits"]:
        expected += [("hit", hit["frame"]), (hit["shot_type"], hit["frame"])]
    assert sorted(events) == sorted(expected)


def test_convert_bfmd_rendered_package_reads_all_shots_and_cues(package, tmp_path):
    convert_bfmd(package, tmp_path)
    rows = open_dataset(tmp_path).load("shots", "train").to_list()
    shots = read_annotation(package, "caption")["shots"]
    assert [(row["frame"], row["side"], row["shot_type"], row["caption"]) for row in rows] == [
        (shot["frame"], shot["side"], shot["shot_type"], shot["captions"]["refined"]) for shot in shots
    ]
    for row in rows:
        hit_index = np.abs(row["cue_offsets_s"]).argmin()
        assert all(np.isfinite(row[cue][hit_index]).all() for cue in ("positions", "poses", "shuttle"))


def test_render_same_seed_writes_identical_bytes_without_stale_files(cli, tmp_path):
    first_directory, second_directory = tmp_path / "first", tmp_path / "second"
    result = cli("render", "badminton", first_directory, "--seed", 5, *SMALL_OPTIONS)
    assert (result.code, result.out) == (0, f"{first_directory}\n")
    assert json.loads((first_directory / "rendered.json").read_bytes())["rendered"] is True
    cli("render", "badminton", second_directory, "--seed", 6, *SMALL_OPTIONS)
    assert read_annotation(first_directory, "hit_inferred") != read_annotation(
        second_directory, "hit_inferred"
    )
    cli("render", "badminton", second_directory, "--seed", 5, *SMALL_OPTIONS)
    assert read_directory_files(first_directory) == read_directory_files(second_directory)


@pytest.mark.parametrize(
    "arguments",
    [
        ("badminton", *SMALL_OPTIONS),
        ("basketball", "--games", 1, "--minutes", 0.1, "--width", 128, "--fps", 1),
    ],
    ids=lambda arguments: arguments[0],
)
def test_render_user_subtitles_in_output_are_preserved(cli, tmp_path, arguments):
    assert cli("render", *arguments, tmp_path).code == 0
    next(tmp_path.rglob("*.mp4")).with_suffix(".srt").write_text("mine")
    original_files, result = read_directory_files(tmp_path), cli("render", *arguments, tmp_path, "--seed", 3)
    assert (result.code, ".srt was not rendered" in result.err, read_directory_files(tmp_path)) == (
        6,
        True,
        original_files,
    )


def test_render_unmanaged_directory_is_rejected(cli, tmp_path):
    (tmp_path / "match_index.csv").write_text("mine")
    result = cli("render", "badminton", tmp_path, *SMALL_OPTIONS)
    assert result.code == 6 and "was not made by this command" in result.err
    assert list(read_directory_files(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(
    ("option", "value"),
    [("seed", -1), ("matches", 0), ("rallies", 0), ("width", 321), ("width", 16), ("fps", 5)],
)
def test_render_invalid_setting_is_named_in_error(cli, tmp_path, option, value):
    result = cli("render", "badminton", tmp_path / "out", f"--{option}", value)
    assert result.code == 3 and f"{option} is {value}" in result.err
    assert not (tmp_path / "out").exists()
