"""Track files that were created from a different copy of the video."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from courtside.tracking import write_tracks
from courtside_core.errors import InputError
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from dataset_scripts.badminton.track_files import read_tracks_file
from dataset_scripts.basketball.ball_tables import read_ball_table
from tests.utils.moving_scene import DURATION_S, get_ball_position, get_feet, write_scene

SIZE, FPS = (320, 180), 20


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Video(write_scene(tmp_path_factory.mktemp("scene") / "scene.mp4", SIZE, FPS))


def write_ground_truth_tracks(path, video):
    shuttle, feet = (
        np.array([get_positions(time_s) for time_s in video.times_s])
        for get_positions in (get_ball_position, get_feet)
    )
    write_tracks(path, [Tracks(np.arange(video.frame_count), video.times_s, shuttle, feet)], video)
    return path


def write_unsized_table(
    path, header="Frame,X,Y", get_points=get_ball_position, size=SIZE, fps=FPS, start_s=0, left_px=0
):
    rows = [
        [frame, *(get_points(start_s + frame / fps) * size - (left_px, 0)).round(3).flat]
        for frame in range(round((DURATION_S - start_s) * fps))
    ]
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.mark.parametrize(("size", "fps"), [((160, 90), 20), ((480, 270), 20), ((214, 120), 30), (SIZE, 12)])
def test_read_tracks_file_other_size_or_frame_rate_returns_true_positions(scene, tmp_path, size, fps):
    path = write_ground_truth_tracks(tmp_path / "t.csv", Video(write_scene(tmp_path / "copy.mp4", size, fps)))
    tracks = read_tracks_file(path, scene)
    assert tracks.frames[:118].tolist() == list(range(118))
    assert_allclose(
        tracks.shuttle[:118], [get_ball_position(time_s) for time_s in scene.times_s[:118]], atol=0.012
    )
    assert_allclose(tracks.positions[:118], [get_feet(time_s) for time_s in scene.times_s[:118]], atol=0.003)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"border_px": 20}, "320x180, but this one is 360x180"), ({"start_s": 1}, r"6\.00 s, but .* 5\.00 s")],
)
def test_read_tracks_file_bordered_or_trimmed_copy_raises(scene, tmp_path, options, message):
    path = write_ground_truth_tracks(tmp_path / "t.csv", scene)
    with pytest.raises(InputError, match=message):
        read_tracks_file(path, Video(write_scene(tmp_path / "copy.mp4", SIZE, **options)))


@pytest.mark.parametrize("start_s", [0, 1 / FPS])
def test_read_tracks_file_unsized_table_of_this_video_is_accepted(scene, tmp_path, start_s):
    tracks = read_tracks_file(write_unsized_table(tmp_path / "t.csv", start_s=start_s), scene)
    assert_allclose(tracks.shuttle[40], get_ball_position(2 + start_s), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": (160, 90)}, r"a copy of about 1[56]\dx(89|90|91)\. .* frame_width and frame_height"),
        ({"size": (360, 202)}, r"a copy of about 3[56]\dx20\d"),
        ({"fps": 10}, "counted at about 10 fps"),
        ({"start_s": 1}, r"shifted by \+20"),
        ({"left_px": 40}, "another crop"),
        (
            {"header": "frame,top_x,top_y,bottom_x,bottom_y", "get_points": get_feet, "size": (214, 120)},
            "a copy of",
        ),
    ],
)
def test_read_tracks_file_unsized_table_of_other_copy_raises(scene, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read_tracks_file(write_unsized_table(tmp_path / "t.csv", **options), scene)


def test_read_ball_table_smaller_copy_raises_unless_table_has_frame_size(scene, tmp_path):
    path = write_unsized_table(tmp_path / "ball.csv", "frame,ball_x,ball_y", size=(160, 90))
    with pytest.raises(InputError, match="frame_width and frame_height"):
        read_ball_table(path, SIZE[::-1], scene)
    header, first_row, *rows = path.read_text().splitlines()
    path.write_text("\n".join([f"{header},frame_width,frame_height", f"{first_row},160,90", *rows]))
    for video in (scene, None):
        assert_allclose(
            read_ball_table(path, SIZE[::-1], video).get_points([40])[0, 0], get_ball_position(2), atol=1e-4
        )


def test_read_tracks_file_bfmd_files_of_uncropped_video_raise(scene, tmp_path):
    percentages = [100 * get_ball_position(frame / FPS) for frame in range(scene.frame_count)]
    boxes = [{"frame": n, "x": x, "y": y, "width": 0, "height": 0} for n, (x, y) in enumerate(percentages)]
    shuttle, pose = tmp_path / "shuttle.json", tmp_path / "pose.json"
    shuttle.write_text(json.dumps({"predictions": [{"result": [{"value": {"sequence": boxes}}]}]}))
    pose.write_text(json.dumps({"videos": {"r": {"fps": FPS, "width": 1280, "height": 720, "frames": {}}}}))
    assert_allclose(read_tracks_file(shuttle, scene).shuttle[40], get_ball_position(2), atol=1e-4)
    bordered_video = Video(write_scene(tmp_path / "bordered.mp4", SIZE, border_px=60))
    for path in (shuttle, pose):
        with pytest.raises(InputError, match="borders"):
            read_tracks_file(path, bordered_video)


@pytest.mark.slow
@pytest.mark.parametrize("rally", ["00002", "00025", "00039"])
def test_read_tracks_file_real_labels_require_original_frame_size(real_data, tmp_path, rally):
    labels = real_data / "shuttle_rallies" / f"{rally}.csv"
    video, rows = Video(labels.with_suffix(".mp4")), np.loadtxt(labels, delimiter=",", skiprows=1)
    assert len(read_tracks_file(labels, video).frames) == len(rows)
    np.savetxt(
        tmp_path / "t.csv", rows * (1, 1, 854, 480), "%d", ",", header="Frame,Visibility,X,Y", comments=""
    )
    with pytest.raises(InputError, match=r"a copy of about 8\d\dx4\d\d"):
        read_tracks_file(tmp_path / "t.csv", video)
