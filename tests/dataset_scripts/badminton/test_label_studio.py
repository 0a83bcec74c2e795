import json

import pytest

from tests.utils.bfmd_package import build_mark, build_task, write_clip
from tests.utils.dataset_command import run_dataset_command

FPS_OPTION = ["--label-fps", 24]
MARKS = [
    build_mark("Rally", 1, 73),
    build_mark("Serve", 25),
    build_mark("far", 25),
    build_mark("Net Shot", 49),
    build_mark("coffee", 60),
]


def write_export(directory, *tasks):
    (directory / "export.json").write_text(json.dumps(tasks))
    return directory / "export.json"


@pytest.mark.parametrize(
    ("options", "frames", "end_frame"), [(FPS_OPTION, [30, 60], 90), (["--label-fps", 30], [24, 48], 72)]
)
def test_convert_label_studio_frames_are_converted_with_label_fps(
    tmp_path, cli, load_rows, options, frames, end_frame
):
    write_clip(tmp_path / "clip.mp4", 100)
    result = cli(
        "dataset", "label-studio", write_export(tmp_path, build_task(MARKS)), tmp_path / "out", *options
    )
    assert "marks labelled 'coffee'" in result.out
    shots = [(shot["frame"], shot["shot_type"], shot["side"]) for shot in load_rows(tmp_path / "out")]
    assert shots == [(frames[0], "serve", "top"), (frames[1], "net_shot", None)]
    (rally,) = load_rows(tmp_path / "out", "rallies")
    assert (rally["video"], rally["start_frame"], rally["end_frame"]) == ("clip.mp4", 0, end_frame)


@pytest.mark.parametrize("has_caption", [False, True])
def test_convert_label_studio_without_label_fps_raises(tmp_path, cli, has_caption):
    text = {"from_name": "shotDescriptionClean", "value": {"ranges": [{"start": 25}], "text": ["A serve."]}}
    export_path = write_export(tmp_path, build_task(MARKS + [text] * has_caption))
    result = cli("dataset", "label-studio", export_path, tmp_path / "out")
    assert (result.code, "--label-fps" in result.err, (tmp_path / "out").exists()) == (3, True, False)


def test_convert_label_studio_missing_video_has_times_but_no_frames(tmp_path, load_rows):
    tasks = build_task(MARKS, "/data/local-files/?d=my%20videos/final.mov"), build_task([], "later.mp4")
    report = run_dataset_command(
        "label-studio", write_export(tmp_path, *tasks), tmp_path / "out", *FPS_OPTION
    )
    shots = [(shot["video"], shot["frame"], shot["time_s"]) for shot in load_rows(tmp_path / "out")]
    assert shots == [("final.mov", None, 1.0), ("final.mov", None, 2.0)]
    assert report.skipped["tasks with no labels"] == ["later"]


def test_convert_label_studio_bfmd_fields_are_joined_by_start_frame(tmp_path, load_rows):
    def build_field(name, frame, **value):
        return {"from_name": name, "value": {"ranges": [{"start": frame, "end": frame}], **value}}

    results = [
        build_field("shotDescriptionClean", 40, text=["[PLAYER] drops."]),
        build_field("shotDescriptionRefined", 12, text=["[PLAYER] smashes hard."]),
        build_field("shotDescriptionClean", 12, text=["[PLAYER] smashes."]),
        build_field("shotDescriptionRefined", 40, text=[" "]),
        build_field("shotType", 12, choices=["smash"]),
        build_mark("hit", 40) | {"id": "region"},
        {"id": "region", "from_name": "shotType", "value": {"text": ["drop"]}},
    ]
    run_dataset_command("label-studio", write_export(tmp_path, build_task(results)), tmp_path / "out")
    assert [(shot["frame"], shot["shot_type"], shot["caption"]) for shot in load_rows(tmp_path / "out")] == [
        (12, "smash", "[PLAYER] smashes hard."),
        (40, "drop", "[PLAYER] drops."),
    ]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([{"video": "clip.mp4", "videoLabels": []}], "not JSON-MIN"),
        ([build_task(MARKS), build_task(MARKS)], "second labeled task"),
        ([build_task([build_mark("coffee", 3)])], "no usable shots. Skipped: marks labelled 'coffee'"),
    ],
)
def test_convert_label_studio_invalid_export_error_names_cause(tmp_path, cli, tasks, message):
    result = cli("dataset", "label-studio", write_export(tmp_path, *tasks), tmp_path / "out", *FPS_OPTION)
    assert (result.code, message in result.err) == (3, True)
