import json
from pathlib import Path

import pytest

from courtside_core.errors import InputError
from courtside_core.shot_labels import Hit
from courtside_core.video.reader import Video
from dataset_scripts.badminton.hit_files import read_hits
from dataset_scripts.badminton.video_names import find_video_names
from tests.utils.bfmd_package import SINGLES, build_mark, build_task, write_annotation, write_clip


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    with Video(write_clip(tmp_path_factory.mktemp("names") / "final_720p.mp4", 30)) as opened_video:
        yield opened_video


@pytest.mark.parametrize(
    ("name", "video_name"),
    [
        ("C:\\Clips\\Final.MOV", "final.mp4"),
        ("1", "00001.mp4"),
        ("Toms_final_2.mp4", "Tom's final (2).mp4"),
        ("Zo\u00eb.mp4", "Zoe\u0308.mp4"),
        ("final.mov", "final - Copy.mp4"),
        ("final_1080p.mkv", "final (720p)_h264.mp4"),
    ],
)
def test_find_video_names_copy_matches(name, video_name):
    assert find_video_names(Path(video_name), [name, "other.mp4"]) == {name}


@pytest.mark.parametrize(
    ("name", "video_name"),
    [
        ("rally1.mp4", "rally10.mp4"),
        ("1_11.mp4", "11_1.mp4"),
        ("final.mp4", "semifinal.mp4"),
        ("final.mp4", "final (2).mp4"),
        ("final.mp4", "final_game2.mp4"),
        ("final.mp4", "final_60fps.mp4"),
        ("final.mp4", "final_trim.mp4"),
    ],
)
def test_find_video_names_other_video_does_not_match(name, video_name):
    assert find_video_names(Path(video_name), [name]) == set()


def test_find_video_names_exact_name_takes_precedence():
    assert find_video_names(Path("a.mp4"), ["a.mov", "a.mp4", "a_720p.mp4"]) == {"a.mp4"}


@pytest.mark.parametrize(
    ("file_name", "format_content", "label_fps", "field"),
    [
        ("a.csv", "video,frame\n{},5\n".format, None, "the column video"),
        ("a.csv", "Name,Position,Duration,Video Name\nShot,167,9,{}\n".format, None, "the column video"),
        (
            "a.json",
            lambda name: json.dumps({"match_name": name, "shots": [{"frame": 5}]}),
            None,
            "match_name",
        ),
        (
            "a.json",
            lambda name: json.dumps([build_task([build_mark("hit", 6)], f"/up/0a1b2c3d-{name}")]),
            30,
            "the task",
        ),
    ],
)
def test_read_hits_mismatched_video_name_raises(video, tmp_path, file_name, format_content, label_fps, field):
    path = tmp_path / file_name
    path.write_text(format_content("final.mov"))
    assert read_hits(path, video, label_fps=label_fps) == [Hit(5)]
    path.write_text(format_content("semifinal.mov"))
    with pytest.raises(InputError, match=rf"'semifinal\.mov'.*'final_720p\.mp4'.*renamed copy.*{field}"):
        read_hits(path, video, label_fps=label_fps)


@pytest.mark.parametrize(
    ("annotation_type", "content"),
    [("hit_inferred", {"hits": [{"frame": 5}]}), ("shot_type", build_task([build_mark("hit", 5)]))],
)
def test_read_hits_package_file_matches_video_by_file_name(video, tmp_path, annotation_type, content):
    assert read_hits(write_annotation(tmp_path, annotation_type, "final", content), video) == [Hit(5)]
    with pytest.raises(InputError, match="has the hits of 'semifinal'"):
        read_hits(write_annotation(tmp_path, annotation_type, "semifinal", content), video)


@pytest.mark.parametrize("annotation_type", ["caption", "hit_inferred", "shot_type"])
def test_read_hits_published_match_at_different_fps_raises(bfmd_source, tmp_path, annotation_type):
    path = bfmd_source / "annotations" / annotation_type / f"{SINGLES[0]}.json"
    with (
        Video(write_clip(tmp_path / f"{SINGLES[0]}.mp4", 2, fps=60)) as video,
        pytest.raises(InputError, match="runs at 60 fps, but its labels count frames at 30"),
    ):
        read_hits(path, video)


def test_read_hits_non_bfmd_annotations_directory_skips_video_name_check(video, tmp_path):
    assert read_hits(write_annotation(tmp_path, "2025", "hits", {"hits": [{"frame": 5}]}), video) == [Hit(5)]
