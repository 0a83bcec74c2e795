"""Tests for corrupt, oversized and out-of-range annotations, and for path traversal."""

import json
import shutil
from functools import partial

import huggingface_hub
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from courtside_core.errors import InputError
from dataset_scripts import badminton
from dataset_scripts.folder import open_dataset
from tests.utils.badminton_sources import SHUTTLESET_CSV
from tests.utils.badminton_sources import write_finebadminton_source as write_finebadminton
from tests.utils.badminton_sources import write_shuttleset_source as write_shuttleset
from tests.utils.bfmd_package import (
    SINGLES,
    build_box,
    build_mark,
    build_task,
    read_annotation,
    write_annotation,
    write_bfmd_package,
    write_clip,
)
from tests.utils.dataset_command import run_dataset_command
from tests.utils.faults import run_with_faults

MATCH = SINGLES[0]
TRAVERSAL_PATHS = [
    "../x.mp4",
    "a/../../x.mp4",
    "/tmp/x.mp4",
    "..\\x.mp4",
    "C:\\x.mp4",
    "\\\\host\\share\\x.mp4",
]
INVALID_VALUES = [
    None,
    True,
    [],
    {},
    [[]],
    "",
    "x",
    "9" * 5000,
    "\0",
    "//\u2100/a.mp4",
    "x" * 300 + ".mp4",
    "inf",
]
INVALID_VALUES += [0, -1, 0.5, 1e-300, 1e300, 10**9, 10**12, 10**30, float("nan")]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A dict from annotation type to (converter, source path, path of a JSON file with a few frames)."""
    directory = tmp_path_factory.mktemp("mutated")
    root = write_bfmd_package(directory / "bfmd", [MATCH], [])
    rally = next(iter(read_annotation(root, "pose", MATCH)["videos"].values()))
    write_annotation(
        root, "pose", MATCH, {"videos": {"rally": rally | {"frames": {"10": rally["frames"]["10"]}}}}
    )
    for annotation_type, label in (("shuttle", "Shuttle"), ("player_bbox", "Top_Player")):
        value = {"labels": [label], "sequence": [build_box(frame, (0.5, 0.5), 1) for frame in (9, 10, 11)]}
        write_annotation(root, annotation_type, MATCH, {"annotations": [{"result": [{"value": value}]}]})
    export = write_annotation(
        directory,
        "own",
        "export",
        [build_task([build_mark("Rally", 1, 60), build_mark("smash", 5), build_mark("far", 5)])],
    )
    rallies = write_finebadminton(directory / "fine") / "annotations_en.json"
    files = {path.parent.name: (badminton.convert_bfmd, root, path) for path in root.glob("*/*/*.json")}
    return files | {
        "label-studio": (partial(badminton.convert_label_studio, label_fps=24), export, export),
        "finebadminton": (badminton.convert_finebadminton, rallies, rallies),
    }


def iter_container_keys(value):
    """Yield (container, key) for each value in a JSON document, limited to two items per list."""
    keys = value if isinstance(value, dict) else range(min(2, len(value))) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from iter_container_keys(value[key])


def check_mutation(sources, data):
    converter, source, path = sources[data.draw(st.sampled_from(sorted(sources)))]
    original_bytes = path.read_bytes()
    document = json.loads(original_bytes)
    container_keys = list(iter_container_keys(document))
    container, key = container_keys[data.draw(st.integers(0, len(container_keys) - 1))]
    container[key] = data.draw(st.sampled_from([..., *INVALID_VALUES]))
    if container[key] is ...:
        del container[key]
    path.write_text(json.dumps(document))
    try:
        report = converter(source, source.parent / "out")
    except InputError as error:
        assert len(str(error)) > 20
    else:
        assert len(open_dataset(report.out).load("shots", "train")) == report.rows["shots"]["train"]
    finally:
        path.write_bytes(original_bytes)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=30)
@given(data=st.data())
def test_convert_mutated_annotation_returns_dataset_or_input_error(sources, data):
    check_mutation(sources, data)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=400)
@given(data=st.data())
def test_convert_many_mutated_annotations_return_dataset_or_input_error(sources, data):
    check_mutation(sources, data)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=30)
@given(cell=st.integers(0, 56), text=st.sampled_from(["", "-0.5", "-1", "1e300", "1e12", "x", "0", "1:5"]))
def test_convert_shuttleset_mutated_cell_returns_dataset_or_input_error(tmp_path_factory, cell, text):
    rows = [line.split(",") for line in SHUTTLESET_CSV.splitlines()]
    rows[1 + cell // 19][cell % 19] = text
    source = write_shuttleset(tmp_path_factory.mktemp("set") / "in", "\n".join(map(",".join, rows)))
    try:
        assert badminton.convert_shuttleset(source, source.parent / "out").rows["shots"] == {"train": 5}
    except InputError as error:
        assert "row " in str(error) or "out of range" in str(error)


def _convert_to_pixels(document):
    for rally in document["videos"].values():
        for people in rally["frames"].values():
            for person in people:
                person["keypoints"] = [[1280 * x, 720 * y, score] for x, y, score in person["keypoints"]]


@pytest.mark.parametrize(
    ("annotation_type", "mutate_document", "message"),
    [
        ("caption", lambda d: d["shots"][1].update(frame=10**12), "<= 10000000 - at `$.shots[1].frame`"),
        ("pose", lambda d: next(iter(d["videos"].values())).update(fps=1e9), "<= 300.0 - at `$.fps`"),
        ("pose", _convert_to_pixels, "expected keypoints from 0 to 1, not in pixels"),
        ("hit_inferred", lambda d: d.update(hits=[{"frame": 1}] * 50_001), "more than 50,000 hits"),
        ("caption", lambda d: d["shots"][0]["captions"].update(clean="a" * 10_001), "length <= 10000"),
    ],
)
def test_convert_bfmd_out_of_range_value_error_names_field(
    tmp_path, cli, annotation_type, mutate_document, message
):
    root = write_bfmd_package(tmp_path / "source", [MATCH], [])
    mutate_document(document := read_annotation(root, annotation_type, MATCH))
    path = write_annotation(root, annotation_type, MATCH, document)
    result = cli("dataset", "bfmd", root, tmp_path / "out")
    assert (result.code, message in result.err, str(path) in result.err) == (3, True, True)


def test_convert_finebadminton_nan_literal_raises_but_nan_in_string_is_kept(tmp_path, cli, load_rows):
    path = write_finebadminton(tmp_path / "source") / "annotations_en.json"
    text = path.read_text().replace("top player serves", 'NaN \\" Infinity')
    path.write_text(text, encoding="utf-8-sig")
    run_dataset_command("finebadminton", path, tmp_path / "out")
    assert load_rows(tmp_path / "out")[0]["caption"] == 'NaN " Infinity'

    path.write_text(text := text.replace('"width": 1', '"width": NaN'))
    result = cli("dataset", "finebadminton", path, tmp_path / "out")
    assert result.code == 3
    assert f"(byte {text.rindex('NaN')})" in result.err
    assert "null instead of NaN" in result.err


def _create_sparse_writer(size):
    return lambda file: file.truncate(size)


def _create_text_writer(*parts):
    return lambda file: file.writelines(part * count for part, count in parts)


_QUADRATIC_RESULT = {"value": {"ranges": [{"start": 1}] * 5000, "timelinelabels": ["hit"] * 5000}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "write_content", "message"),
    [
        ("caption.json", _create_sparse_writer(10**10), "larger than 200 MB"),
        ("pose.json", _create_sparse_writer(10**10), "larger than 1000 MB"),
        ("pose.json", _create_text_writer(('{"videos": {"a": [', 1), ("[0.5],", 20_000_000)), "truncated"),
        ("shot_type.json", _create_text_writer(("[", 1_000_000)), "maximum recursion depth"),
        (
            "shot_type.json",
            _create_text_writer((json.dumps(build_task([_QUADRATIC_RESULT])), 1)),
            "more than 500,000 marks",
        ),
        ("splits.csv", _create_sparse_writer(10**10), "larger than 100 MB"),
        (
            "splits.csv",
            _create_text_writer(("match,split\n", 1), ("a,b\n", 20_000_000)),
            "more than 2,000,000 rows",
        ),
        (
            "splits.csv",
            _create_text_writer(("match,split\n", 1), (",", 90_000_000)),
            "more than 60,000,000 cells",
        ),
        ("splits.csv", _create_text_writer(("match,split", 1), (",", 20_000)), "more than 16,384 columns"),
        ("splits.csv", _create_text_writer(("match,split\n", 1), ("a", 50_000_000)), "row 2 cannot be split"),
    ],
)
def test_convert_bfmd_oversized_input_raises_within_memory_limit(tmp_path, name, write_content, message):
    root, (annotation_type, suffix) = write_bfmd_package(tmp_path / "source", [MATCH], []), name.split(".")
    path = tmp_path / name if suffix == "csv" else root / "annotations" / annotation_type / f"{MATCH}.json"
    with path.open("w") as file:
        write_content(file)
    options = ["--split-file", path] if suffix == "csv" else []
    result = run_with_faults(
        "dataset", "bfmd", root, tmp_path / "out", *options, spare_memory_gb=0.5, kill_after_s=60
    )
    path.unlink()
    assert (result.code, message in result.err) == (3, True), result.err


@pytest.mark.parametrize("name", TRAVERSAL_PATHS)
def test_convert_path_traversal_in_video_name_is_blocked(tmp_path, cli, load_rows, name):
    source = write_finebadminton(tmp_path / "source", video=name)
    (source / "image").mkdir()
    result = cli("dataset", "finebadminton", source, tmp_path / "out", "--videos", tmp_path / "clips")
    assert (result.code, "is not a valid file path under" in result.err) == (3, True)
    assert list(tmp_path.iterdir()) == [source]

    # Label Studio URLs refer to its server, so only the file name is used.
    write_clip(tmp_path / "x.mp4", 10)
    (source / "export.json").write_text(
        json.dumps([build_task([build_mark("hit", 1)], f"/data/local-files/?d={name}")])
    )
    run_dataset_command("label-studio", source / "export.json", tmp_path / "out", "--label-fps", 24)
    assert [(row["video"], row["width"]) for row in load_rows(tmp_path / "out")] == [("x.mp4", None)]


def _copy_with_manifest(bfmd_report, tmp_path, mutate_document):
    directory = shutil.copytree(bfmd_report.out, tmp_path / "copy")
    mutate_document(manifest := json.loads((directory / "courtside.json").read_text()))
    (directory / "courtside.json").write_text(json.dumps(manifest))
    return directory


@pytest.mark.parametrize("name", TRAVERSAL_PATHS)
def test_load_path_traversal_in_manifest_raises(bfmd_report, tmp_path, name):
    directory = _copy_with_manifest(
        bfmd_report, tmp_path, lambda m: m["configs"]["shots"]["test"].update(files=[name])
    )
    with pytest.raises(InputError, match="is not a valid file path under"):
        open_dataset(directory).load("shots", "test")


def test_open_dataset_path_traversal_in_fingerprint_raises(bfmd_report, tmp_path):
    with pytest.raises(InputError, match="fingerprint"):
        open_dataset(_copy_with_manifest(bfmd_report, tmp_path, lambda m: m.update(fingerprint="../../x")))


def test_open_dataset_hub_id_ignores_stored_video_root(bfmd_report, tmp_path, monkeypatch):
    directory = _copy_with_manifest(bfmd_report, tmp_path, lambda m: m.update(video_root="/"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: str(directory))
    with pytest.raises(InputError, match="has no video directory"):
        open_dataset("someone/shots").video_path("a.mp4")
