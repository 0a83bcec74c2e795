import csv
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from courtside_core.shot_labels import CUE_SHAPES
from dataset_scripts.badminton.bfmd.files import BfmdPackage
from dataset_scripts.badminton.bfmd_tracks import read_match_tracks, read_tracks
from dataset_scripts.badminton.schema import cue_arrays
from dataset_scripts.badminton.shuttleset import SHOT_TYPE_BY_LABEL
from dataset_scripts.folder import open_dataset
from tests.utils import bfmd_package as truth
from tests.utils.bfmd_package import SINGLES, build_box, read_annotation, write_annotation
from tests.utils.dataset_command import run_dataset_command

SIDES = ("top", "bottom")


@pytest.fixture(scope="module")
def shots(bfmd_report, load_rows):
    return {row["frame"]: row for row in load_rows(bfmd_report.out, match=SINGLES[0])}


def get_cue_frames(shot):
    return [shot["frame"] + round(offset_s * 30) for offset_s in shot["cue_offsets_s"]]


def test_cue_window_any_fps_has_fixed_duration(bfmd_report, load_rows, shots):
    shot_at_30_fps = load_rows(bfmd_report.out, match=SINGLES[1])[1]
    assert_allclose(shot_at_30_fps["cue_offsets_s"], np.arange(-24, 43) / 30, atol=1e-6)
    assert_allclose(shots[50]["cue_offsets_s"], np.arange(-24, 43) * 1001 / 30000, atol=1e-4)
    for name, shape in CUE_SHAPES.items():
        assert np.asarray(shot_at_30_fps[name], dtype=np.float32).shape == (67, *shape)


@pytest.mark.parametrize(
    ("hit", "first_frame", "last_frame"), [(10, 0, 52), (110, 86, 129), (135, 121, 177), (410, 386, 419)]
)
def test_cue_window_near_other_rally_or_video_end_is_clipped(shots, hit, first_frame, last_frame):
    assert get_cue_frames(shots[hit]) == list(range(first_frame, last_frame + 1))


def test_positions_use_box_bottoms_with_one_frame_offset(shots):
    expected = [
        [truth.get_foot_position(side, frame) for side in SIDES] for frame in get_cue_frames(shots[50])
    ]
    assert_allclose(shots[50]["positions"], expected, atol=1e-6)


def test_poses_any_input_order_are_sorted_by_side(shots):
    frames = get_cue_frames(shots[50])
    expected = np.array([[truth.get_keypoints(side, frame) for side in SIDES] for frame in frames])
    expected[frames.index(truth.ONLY_TOP), 1] = expected[frames.index(truth.ONLY_BOTTOM), 0] = np.nan
    assert_allclose(shots[50]["poses"], expected, atol=1e-6)


def test_shuttle_uses_box_center(shots):
    frames = get_cue_frames(shots[50])
    expected = np.array([truth.get_shuttle_position(frame) for frame in frames])
    expected[frames.index(truth.SHUTTLE_DISABLED)] = np.nan
    assert_allclose(shots[50]["shuttle"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("hit", "cue", "gap"), [(170, "poses", truth.NO_POSE), (110, "shuttle", truth.NO_SHUTTLE)]
)
def test_convert_bfmd_hit_with_missing_cue_is_kept_and_reported(bfmd_report, shots, hit, cue, gap):
    steps = dict(zip(get_cue_frames(shots[hit]), shots[hit][cue], strict=True))
    assert np.isnan([steps[frame] for frame in gap]).all()
    assert not np.isnan([steps[gap[0] - 1], steps[gap[-1] + 1]]).any()
    assert bfmd_report.notes[f"hits with no {cue} nearby"] == [f"{match}/{hit}" for match in SINGLES]


def test_convert_bfmd_missing_track_files_uses_null_or_pose_boxes(package, tmp_path, load_rows):
    for annotation_type in ("shuttle", "player_bbox"):
        shutil.rmtree(package / "annotations" / annotation_type)
    run_dataset_command("bfmd", package, tmp_path / "out")
    shot = load_rows(tmp_path / "out", match=SINGLES[0])[1]
    assert shot["shuttle"] is None
    single_player = shot["positions"][get_cue_frames(shot).index(truth.ONLY_BOTTOM)]
    assert_allclose(
        single_player, [[np.nan] * 2, truth.get_foot_position("bottom", truth.ONLY_BOTTOM)], atol=1e-6
    )


def test_cue_arrays_equals_numpy_and_python_formats(bfmd_report):
    dataset = open_dataset(bfmd_report.out).load("shots", "train")
    python_columns = dataset[:]
    for index in range(len(dataset)):
        numpy_row = dataset.with_format("numpy")[index]
        for name, array in cue_arrays(dataset, index).items():
            if python_columns["discipline"][index] == "doubles":
                assert (array, numpy_row[name], python_columns[name][index]) == (None, None, None)
            else:
                assert array.dtype == numpy_row[name].dtype == np.float32
                np.testing.assert_array_equal(array, numpy_row[name])
                np.testing.assert_array_equal(array, python_columns[name][index])


def test_read_match_tracks_package_returns_format_and_values(bfmd_source):
    tracks = read_match_tracks(BfmdPackage.find_package(bfmd_source), SINGLES[0])
    assert (tracks.fps, tracks.width, tracks.height) == (30, 1280, 720)
    assert_allclose(
        tracks.shuttle.get_values(np.array([7, 9999])),
        [truth.get_shuttle_position(7), [np.nan] * 2],
        atol=1e-6,
    )


def test_read_tracks_null_keypoint_bystander_and_empty_frame_returns_player_poses(package):
    poses = read_annotation(package, "pose", SINGLES[0])
    frames = next(iter(poses["videos"].values()))["frames"]
    frames["11"][0]["keypoints"][3] = [None] * 3
    frames["13"].insert(0, {"bbox": [0, 600, 50, 700], "keypoints": [[0.01, 0.9, 0.2]] * 17})
    frames["15"] = []
    actual = read_tracks(pose=write_annotation(package, "pose", SINGLES[0], poses)).poses.get_values(
        np.array([11, 13, 15])
    )
    expected = np.array([[truth.get_keypoints(side, frame) for side in SIDES] for frame in (11, 13, 15)])
    expected[0, 0, 3] = expected[2] = np.nan
    assert_allclose(actual, expected, atol=1e-6)


def test_convert_bfmd_real_tracks_round_trip(real_data, tmp_path, load_rows):
    path = sorted((real_data / "tracked_matches").glob("*.npz"))[0]
    with np.load(path) as arrays:
        track_arrays = dict(arrays)
    frames, poses, shuttle = (
        track_arrays["frame"],
        track_arrays["pose"] / (1920, 1080),
        track_arrays["shuttle"] / (1920, 1080),
    )
    with (path.parent / "hits.csv").open(encoding="utf-8") as file:
        labels = [row for row in csv.DictReader(file) if row["match"] == path.stem]
    hits, videos, sequence, row_index_by_frame = [], {}, [], {}
    for rally, name in enumerate(track_arrays["rally_name"][:4]):
        row_indices = range(track_arrays["rally_start"][rally], track_arrays["rally_stop"][rally])
        row_index_by_frame |= {int(frames[row]): row for row in row_indices}
        people = {
            str(frames[row]): [_build_person(pose) for pose in poses[row][:: 1 if row % 3 else -1]]
            for row in row_indices
        }
        key = f"rally_{rally:03d}_{frames[row_indices[0]]}_{frames[row_indices[-1]]}"
        videos[key] = {"fps": 30.0, "width": 1280, "height": 720, "frames": people}
        sequence += [build_box(int(frames[row]), shuttle[row].tolist(), 0.5, 1.0, 1.0) for row in row_indices]
        hits += [
            {"frame": int(hit["frame"]), "shot_type": SHOT_TYPE_BY_LABEL.get(hit["type18_zh"])}
            | {"side": hit["side_shuttleset22"], "player": "A", "game": 1, "rally": rally}
            for hit in labels
            if hit["rally_name"] == name
        ]
    write_annotation(tmp_path, "hit_inferred", path.stem, {"n_hits": len(hits), "hits": hits})
    write_annotation(tmp_path, "pose", path.stem, {"videos": videos})
    write_annotation(
        tmp_path, "shuttle", path.stem, {"predictions": [{"result": [{"value": {"sequence": sequence}}]}]}
    )

    run_dataset_command("bfmd", tmp_path, tmp_path / "out")
    shots = load_rows(tmp_path / "out")
    assert len(shots) == len(hits) > 10
    for shot in shots:
        step_indices = [
            step for step, frame in enumerate(get_cue_frames(shot)) if frame in row_index_by_frame
        ]
        row_indices = [
            row_index_by_frame[frame] for frame in get_cue_frames(shot) if frame in row_index_by_frame
        ]
        assert_allclose(np.array(shot["poses"])[step_indices, ..., :2], poses[row_indices], atol=1e-5)
        assert_allclose(np.array(shot["shuttle"])[step_indices], shuttle[row_indices], atol=1e-5)


def _build_person(pose):
    pixels = pose * (1280, 720)
    corners = [*pixels.min(axis=0).tolist(), *pixels.max(axis=0).tolist()]
    return {"bbox": corners, "keypoints": [[x, y, 0.9] for x, y in pose.tolist()]}
