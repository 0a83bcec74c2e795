import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from courtside_core.errors import FormatVersionError, InputError
from dataset_scripts.badminton.track_files import read_tracks_file

MISSING_POINT = [np.nan, np.nan]


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="tracks.csv"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write_content


def build_box_track(label, *boxes):
    sequence = [dict(zip(("frame", "x", "y", "width", "height"), box, strict=True)) for box in boxes]
    return {"value": {"labels": [label], "sequence": sequence}}


def build_shuttle_json(*boxes):
    return {"predictions": [{"result": [build_box_track("Shuttle", *boxes)]}]}


def build_pose_json(fps=30):
    near = {"bbox": [140, 100, 180, 162], "keypoints": [[0.5, 0.8, 0.9]] * 17}
    far = {"bbox": [70, 40, 90, 72], "keypoints": [[0.25, 0.3, 0.7]] * 17}
    rally = {"fps": fps, "width": 320, "height": 180, "frames": {"5": [near, far]}}
    return {"videos": {"rally_000_5_5": rally}}


def test_read_tracks_file_native_table_keeps_listed_frames_and_blank_points(video, write_file):
    table = (
        "frame,shuttle_x,shuttle_y,top_x,top_y,bottom_x,bottom_y\n9,,,,,,\n3,160,45,80,90,,\n3,160,45,80,90,,"
    )
    tracks = read_tracks_file(write_file(table), video)
    assert tracks.frames.tolist() == [3, 9] and tracks.poses is None
    assert_allclose(tracks.times_s, [0.1, 0.3])
    assert_allclose(tracks.shuttle, [[0.5, 0.25], MISSING_POINT])
    assert_allclose(tracks.positions, [[[0.25, 0.5], MISSING_POINT], [MISSING_POINT, MISSING_POINT]])


@pytest.mark.parametrize(
    "table",
    [
        "Frame,Visibility,X,Y\n0,1,160,45\n1,0,900,900\n2,1,0,0",
        "Frame,Ball,x,y\n0,1,0.5,0.25\n1,0,0.3,0.3\n2,1,0.0,0.0",
        "Frame,Ball,x,y\n0,1,160,45\n1,0,-1,-1\n2,1,-1,-1",
        "Frame,Visibility,X,Y,Time\n0,1,0.5,0.25,0:00:00.00\n1,0,0,0,0:00:00.03\n2,0,0,0,0:00:00.06",
        "frame_num,visible,x,y\n0,1,0.5,0.25\n1,0,0.3,0.3\n2,0,0,0",
        "frame_num,visible,x,y,speed_km_hr\n0,1,160,45,80\n1,0,0,0,0\n2,0,0,0,0",
        ",frame_id,vis,x,y\n0,0,True,160,45\n1,1,False,9,9\n2,2,False,9,9",
        "file name,visibility,x-coordinate,y-coordinate\n0000.jpg,2,160,45\n0001.jpg,0,,\n0002.jpg,0,,",
        "frame_idx,ball_x,ball_y\n0,160,45\n1,,\n2,,",
        "Frame,Visibility,X,Y,frame_width,frame_height\n0,1,256,72,512,288\n1,0,0,0,,\n2,0,0,0,,",
        "Rally 1\r\nFrame;Ball;x;y\r\n0;1;0,5;0,25\r\n1;0;;\r\n\r\n2;0;0;0\r\n",
    ],
)
def test_read_tracks_file_accepts_tracknet_variants(video, write_file, table):
    tracks = read_tracks_file(write_file(table), video)
    assert_allclose(tracks.shuttle, [[0.5, 0.25], MISSING_POINT, MISSING_POINT])
    assert np.isnan(tracks.positions).all()


def test_read_tracks_file_accepts_partial_joints_without_scores(video, write_file):
    tracks = read_tracks_file(write_file("frame,bottom_right_wrist_x,bottom_right_wrist_y\n0,80,135"), video)
    assert_allclose(tracks.poses[0, 1, 10], [0.25, 0.75, 1])
    assert np.isfinite(tracks.poses).sum() == 3


def test_read_tracks_file_detects_bfmd_file_type_by_content(video, write_file):
    top = build_box_track("Top_Player", (4, 10, 20, 10, 20), (59, 10, 20, 10, 20))
    boxes = {"annotations": [{"result": [top, build_box_track("Bottom_Player", (4, 40, 50, 20, 40))]}]}
    documents = [build_pose_json(), boxes, build_shuttle_json((5, 49, 9, 2, 2))]
    tracks = read_tracks_file(
        [write_file(file, f"{index}.json") for index, file in enumerate(documents)], video
    )
    assert tracks.frames.tolist() == [5]
    assert_allclose(tracks.shuttle, [[0.5, 0.1]])
    assert_allclose(tracks.positions, [[[0.15, 0.4], [0.5, 0.9]]])
    assert_allclose(tracks.poses[0, :, 0], [[0.25, 0.3, 0.7], [0.5, 0.8, 0.9]])


def test_read_tracks_file_merges_files_with_pose_box_as_fallback(video, write_file):
    shuttle = write_file("Frame,Visibility,X,Y\n4,1,160,45", "ball.csv")
    feet = write_file("frame,top_x,top_y\n5,32,18", "feet.csv")
    tracks = read_tracks_file([shuttle, feet, write_file(build_pose_json(), "pose.json")], video)
    assert tracks.frames.tolist() == [4, 5]
    assert_allclose(tracks.shuttle, [[0.5, 0.25], MISSING_POINT])
    assert_allclose(tracks.positions[1], [[0.1, 0.1], [0.5, 0.9]])


def test_read_tracks_file_conflicting_files_raise(video, write_file):
    files = [
        write_file("Frame,Visibility,X,Y\n5,1,160,45"),
        write_file(build_shuttle_json((5, 49, 9, 2, 2)), "a.json"),
    ]
    with pytest.raises(InputError, match=r"a\.json and .*tracks\.csv give different shuttle_y for frame 5"):
        read_tracks_file(files, video)
    with pytest.raises(InputError, match="both BFMD shuttle files"):
        read_tracks_file([files[1], write_file(build_shuttle_json((6, 49, 9, 2, 2)), "b.json")], video)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("frame,top_x,top_y\n0,5,5\n60,5,5", "row 3: frame 60 is outside the video; expected 0 to 59"),
        ("frame,top_x,top_y\n0,5,5\n1,640,90", "row 3: top_x is 640, far outside .* 320x180. .* frame_width"),
        ("Frame,Ball,x,y\n0,1,0.5,0.2\n1,1,0.5,0.3\n2,1,160,45", "row 4: x is 160, .* one unit"),
        ("frame,shuttle_x,shuttle_y\n0,0.5,0.25", "between 0 and 1; expected pixels"),
        ("frame,side,x,y\n0,top,160,45", "as captions do; expected tracks"),
        ("frame,visible,x,y\n0,maybe,160,45", "row 2: visibility is 'maybe'"),
        ("file name,x,y\ncover.jpg,160,45", "row 2 has no frame"),
        ("frame,x,y,frame_width\n0,160,45,320", "frame_width is 320 and frame_height is blank"),
        ("frame,x,y,frame_widht,frame_height\n0,160,45,320,180", "misspelling of frame_width"),
        ("frame,x,y,frame_width,frame_height\n0,16,45,320,180\n1,16,45,640,360", "both 320 and 640"),
        ("frame,x,y,frame_width,frame_height\n0,300,45,160,90", "expected 0 to 160. Correct the point"),
        ("frame,top_x,top_y\n0,5,", "row 2: top_y is blank, but top_x is not"),
        ("frame,top_x\n0,5", "only one of the columns top_x and top_y"),
        ("frame,top_x,top_y\n0,5,5\n1,left,5", "row 3: top_x is 'left'; expected a number"),
        ("frame,top_x,top_y\n0,5,5\n0,9,5", "row 3: frame 0 is also on row 2"),
        ("frame,top_x,top_y\n,5,5", "row 2 has no frame"),
        ("frame,side\n0,top", "has the columns frame, side; expected frame with shuttle_x"),
        ("frame,top_x,top_y\n", "holds no tracks"),
        ({"shots": []}, "holds no tracks. Expected a file from BFMD's"),
        (build_shuttle_json((60, 49, 9, 2, 2)), "frame 60 is outside the video"),
        (build_pose_json(fps=25), "made at 25 fps, but the video has 30"),
    ],
)
def test_read_tracks_file_invalid_content_raises(video, write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_tracks_file(write_file(content, "a.csv" if isinstance(content, str) else "a.json"), video)


def test_read_tracks_file_newer_format_version_raises(video, write_file):
    with pytest.raises(FormatVersionError, match="Upgrade Courtside"):
        read_tracks_file(write_file("frame,top_x,top_y,format_version\n0,5,5,99"), video)
