import json
import shutil

import numpy as np
import pytest

from courtside.analysis.sources.readers import read_source
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from dataset_scripts.badminton.hit_files import read_hits
from tests.utils.bfmd_package import (
    BO,
    SINGLES,
    TOURNAMENT,
    build_mark,
    build_task,
    read_annotation,
    write_annotation,
    write_clip,
)
from tests.utils.dataset_command import run_dataset_command

MATCH = SINGLES[0]
EARLY, LATE = "2026-03-01T09:00:00.123456Z", "2026-03-02T09:00:00Z"


def build_annotation(frame, **fields):
    return {"result": [build_mark("hit", frame)], **fields}


def build_caption(frame, text, field="shotDescriptionRefined"):
    return {"from_name": field, "value": {"ranges": [{"start": frame, "end": frame}], "text": [text]}}


def add_timeline_results(package, results):
    timeline = read_annotation(package, "shot_type", MATCH)
    timeline["annotations"][0]["result"] += results
    write_annotation(package, "shot_type", MATCH, timeline)


@pytest.fixture(scope="module")
def video(bfmd_source):
    with Video(bfmd_source / "videos" / TOURNAMENT / f"{MATCH}.mp4") as opened_video:
        yield opened_video


@pytest.mark.parametrize(
    ("selected_fields", "other_fields"),
    [
        ({"ground_truth": True, "updated_at": EARLY}, {"updated_at": LATE}),
        ({"id": 1, "created_at": EARLY, "updated_at": LATE}, {"id": 2, "created_at": EARLY}),
        ({"updated_at": "2026-03-02T09:00:00"}, {"updated_at": "2026-03-02T10:00:00+02:00"}),
        ({"id": 10}, {"id": 9}),
        ({"updated_at": EARLY}, {"updated_at": LATE, "ground_truth": True, "was_cancelled": True}),
        ({"updated_at": EARLY}, {"updated_at": LATE, "result": []}),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_read_hits_several_annotations_uses_ground_truth_else_latest(
    video, tmp_path, selected_fields, other_fields, order
):
    annotations = [build_annotation(31, **selected_fields), build_annotation(61, **other_fields)][::order]
    (tmp_path / "a.json").write_text(json.dumps([{"annotations": annotations}]))
    assert [hit.frame for hit in read_hits(tmp_path / "a.json", video, label_fps=30)] == [30]


@pytest.mark.parametrize("source_type", ["bfmd", "label-studio"])
def test_convert_several_annotations_uses_ground_truth(tmp_path, load_rows, source_type):
    annotations = [build_annotation(10), build_annotation(20, ground_truth=True), build_annotation(30)]
    path = write_annotation(tmp_path / "package", "shot_type", "final", [{"annotations": annotations}])
    run_dataset_command(
        source_type, tmp_path / "package" if source_type == "bfmd" else path, tmp_path / "out"
    )
    assert [shot["frame"] for shot in load_rows(tmp_path / "out")] == [20]


def test_convert_bfmd_text_area_captions_merge_with_inferred_hits(package, video, tmp_path, load_rows):
    shutil.rmtree(package / "annotations" / "caption")
    results = [
        build_caption(10, "A draft serve.", "shotDescriptionClean"),
        build_caption(10, "A low serve."),
        build_caption(51, "A lift, marked one frame late.", "shotDescriptionClean"),
        build_caption(80, "A drive that was not inferred."),
        build_mark("hit", 110) | {"id": "region"},
        {"id": "region", "from_name": "shotDescriptionRefined", "value": {"text": ["A steep smash."]}},
    ]
    add_timeline_results(package, results)
    expected = [
        (10, "A low serve."),
        (50, "A lift, marked one frame late."),
        (80, "A drive that was not inferred."),
        (110, "A steep smash."),
    ]
    run_dataset_command("bfmd", package, tmp_path / "out")
    shots = load_rows(tmp_path / "out", match=MATCH)
    assert [(shot["frame"], shot["caption"]) for shot in shots[:4]] == expected
    assert (len(shots), shots[0]["player"], shots[0]["side"], shots[2]["rally"]) == (8, BO, "top", 0)
    assert [
        (shot.frame, shot.text) for shot in read_source(package, MATCH, None, read_video=None).shots[:4]
    ] == expected
    hits = read_hits(package / "annotations" / "shot_type" / f"{MATCH}.json", video)
    assert [hit.frame for hit in hits[:4]] == [10, 50, 80, 110]


def test_convert_bfmd_caption_file_takes_precedence_over_text_areas(package, tmp_path, load_rows):
    add_timeline_results(package, [build_caption(50, "Superseded."), build_caption(410, "A high clear.")])
    run_dataset_command("bfmd", package, tmp_path / "out")
    captions = {shot["frame"]: shot["caption"] for shot in load_rows(tmp_path / "out", match=MATCH)}
    assert (captions[50], captions[410]) == ("[PLAYER] hits a lift.", "A high clear.")


def test_convert_bfmd_conflicting_records_set_label_to_null(tmp_path, load_rows):
    hits = [{"frame": 5, "side": side, "shot_type": "lift"} for side in ("top", "bottom")]
    write_annotation(tmp_path / "package", "hit_inferred", "final", {"hits": hits})
    run_dataset_command("bfmd", tmp_path / "package", tmp_path / "out")
    assert [(shot["side"], shot["shot_type"]) for shot in load_rows(tmp_path / "out")] == [(None, "lift")]


@pytest.mark.parametrize(
    ("result", "fps", "message"),
    [
        ({"from_name": "shotDescriptionClean", "value": {"text": ["A lift."]}}, 30, "none belongs to a mark"),
        (build_mark("bounce", 40), 30, "frame 40 is outside the video"),
        (build_mark("Rally", 40, 50), 30, "frame 40 is outside the video"),
        (build_mark("hit", 9), 60, "runs at 60 fps, but its labels count frames at 30"),
    ],
)
def test_convert_bfmd_invalid_timeline_labels_raise(tmp_path, cli, result, fps, message):
    write_annotation(tmp_path / "package", "shot_type", MATCH, build_task([build_mark("hit", 5), result]))
    write_clip(tmp_path / "package" / f"{MATCH}.mp4", 20, fps)
    output = cli("dataset", "bfmd", tmp_path / "package", tmp_path / "out")
    assert (output.code, message in output.err, (tmp_path / "out").exists()) == (3, True, False)


def test_convert_bfmd_cropped_video_raises(package, tmp_path, cli):
    write_video(package / "videos" / TOURNAMENT / f"{MATCH}.mp4", np.zeros((2, 36, 36, 3), np.uint8), 30)
    output = cli("dataset", "bfmd", package, tmp_path / "out")
    assert (output.code, "expected the same aspect ratio" in output.err) == (3, True)
