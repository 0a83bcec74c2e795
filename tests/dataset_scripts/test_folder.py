import json
import os
import shutil

import huggingface_hub
import pytest
from datasets import load_dataset

from courtside_core.errors import FormatVersionError, InputError
from dataset_scripts import writer
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.badminton.schema import CONFIGS
from dataset_scripts.folder import open_dataset
from dataset_scripts.splits import SplitOptions
from tests.utils.bfmd_package import DOUBLES, SINGLES, read_annotation, write_annotation


@pytest.fixture
def dataset_copy(bfmd_report, tmp_path):
    return shutil.copytree(bfmd_report.out, tmp_path / "copy")


@pytest.mark.parametrize("config", CONFIGS)
def test_load_dataset_every_config_equals_open_dataset(bfmd_report, tmp_path, config):
    name = None if config == "shots" else config
    loaded_splits = load_dataset(str(bfmd_report.out), name, cache_dir=tmp_path)
    streamed_splits = load_dataset(str(bfmd_report.out), name, cache_dir=tmp_path, streaming=True)
    opened_split = open_dataset(bfmd_report.out).load(config, "test")
    assert list(loaded_splits) == list(streamed_splits) == ["train", "validation", "test"]
    assert loaded_splits["test"].features == opened_split.features == CONFIGS[config]
    # Compared as text, because NaN does not equal itself.
    assert (
        repr(list(loaded_splits["test"])) == repr(list(streamed_splits["test"])) == repr(list(opened_split))
    )


def test_convert_bfmd_changed_source_updates_rows_and_fingerprint(bfmd_report, package, tmp_path):
    output_directory = tmp_path / "out"

    def convert_and_load():
        convert_bfmd(package, output_directory)
        for path in output_directory.rglob("*"):
            os.utime(path, (0, 0))
        shots = load_dataset(str(output_directory), split="all", cache_dir=tmp_path / "cache")
        return open_dataset(output_directory).fingerprint, list(shots["caption"])

    first_fingerprint, _ = convert_and_load()
    (output_directory / "notes.txt").write_text("mine")
    captions = read_annotation(package, "caption", SINGLES[0])
    captions["shots"][0]["captions"]["refined"] = "Changed."
    write_annotation(package, "caption", SINGLES[0], captions)
    second_fingerprint, texts = convert_and_load()
    assert first_fingerprint == open_dataset(bfmd_report.out).fingerprint != second_fingerprint
    assert "Changed." in texts
    assert (output_directory / "notes.txt").read_text() == "mine"
    assert len(list((output_directory / "data" / "shots").iterdir())) == 3

    shuttle = read_annotation(package, "shuttle", SINGLES[0])
    shuttle["predictions"][0]["result"][0]["value"]["sequence"][10]["x"] += 1
    write_annotation(package, "shuttle", SINGLES[0], shuttle)
    assert convert_and_load()[0] != second_fingerprint


def test_write_dataset_large_split_is_sharded_with_same_rows(bfmd_report, bfmd_source, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_MAX_SHARD_BYTES", 1)
    convert_bfmd(bfmd_source, tmp_path / "out")
    assert len(list((tmp_path / "out" / "data" / "shots").glob("train-*"))) == 2
    assert len(load_dataset(str(tmp_path / "out"), split="train", cache_dir=tmp_path / "cache")) == 10
    assert open_dataset(tmp_path / "out").fingerprint == open_dataset(bfmd_report.out).fingerprint


def test_write_dataset_failure_keeps_previous_dataset(package, dataset_copy, cli, load_rows):
    (package / "annotations" / "hits_doubles" / f"{DOUBLES[-1]}.json").write_text("{")
    assert cli("dataset", "bfmd", package, dataset_copy).code == 3
    assert len(load_rows(dataset_copy)) == 30


def test_write_dataset_output_equal_to_source_raises(package, cli):
    result = cli("dataset", "bfmd", package, package)
    assert (result.code, "was not made by this command" in result.err) == (6, True)


def test_load_missing_split_or_config_error_lists_available(bfmd_source, tmp_path):
    convert_bfmd(bfmd_source, tmp_path / "out", splits=SplitOptions(test=SINGLES[:2] + DOUBLES[:2]))
    dataset = open_dataset(tmp_path / "out")
    assert dataset.get_splits("shots") == ["train", "test"]
    with pytest.raises(InputError, match=r"no 'validation' split of shots\. It has: train, test"):
        dataset.load("shots", "validation")
    with pytest.raises(InputError, match=r"no config 'plays'\. It has: shots, rallies"):
        dataset.get_splits("plays")


def test_open_dataset_invalid_directory_raises(bfmd_source, dataset_copy):
    with pytest.raises(InputError, match=r"has no courtside\.json"):
        open_dataset(bfmd_source)
    next((dataset_copy / "data" / "shots").glob("test-*")).write_bytes(b"cut")
    with pytest.raises(InputError, match="incomplete or corrupt"):
        open_dataset(dataset_copy).load("shots", "test")
    (dataset_copy / "courtside.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FormatVersionError, match="Upgrade Courtside"):
        open_dataset(dataset_copy)


def test_open_dataset_hub_id_is_downloaded(dataset_copy, monkeypatch, tmp_path):
    def download_snapshot(repo_id, repo_type):
        if (repo_id, repo_type) != ("someone/shots", "dataset"):
            raise OSError("404")
        return str(dataset_copy)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    assert open_dataset("someone/shots").path == dataset_copy
    with pytest.raises(InputError, match=r"someone/typo is not a local directory.*404"):
        open_dataset("someone/typo")


def test_video_path_prefers_argument_then_environment_then_manifest(
    dataset_copy, bfmd_source, tmp_path, monkeypatch
):
    assert open_dataset(dataset_copy).video_path("a.mp4") == bfmd_source / "a.mp4"
    monkeypatch.setenv("COURTSIDE_VIDEOS", str(tmp_path / "variable"))
    assert open_dataset(dataset_copy).video_path("a.mp4") == tmp_path / "variable" / "a.mp4"
    assert open_dataset(dataset_copy, tmp_path / "given").video_path("a.mp4") == tmp_path / "given" / "a.mp4"


def test_video_path_videos_moved_with_dataset_are_found(bfmd_source, tmp_path):
    convert_bfmd(shutil.copytree(bfmd_source, tmp_path / "old" / "source"), tmp_path / "old" / "out")
    moved_directory = (tmp_path / "old").rename(tmp_path / "new")
    assert open_dataset(moved_directory / "out").video_path("a.mp4") == moved_directory / "source" / "a.mp4"


@pytest.mark.parametrize("name", ["../a.mp4", "videos/../../a.mp4", "/a.mp4", "C:a.mp4", "..\\a.mp4", ""])
def test_video_path_traversal_raises(dataset_copy, name):
    with pytest.raises(InputError, match="is not a valid file path under"):
        open_dataset(dataset_copy).video_path(name)


def test_video_path_symlink_in_sibling_directory_is_found(dataset_copy, tmp_path):
    (tmp_path / "elsewhere.mp4").write_bytes(b"video")
    link = tmp_path / "root" / "videos" / "Indonesia" / "m [1].mp4"
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "elsewhere.mp4")
    for name in ("videos/Indonesia/m [1].mp4", "videos/guess/m [1].mp4"):
        assert open_dataset(dataset_copy, tmp_path / "root").video_path(name).read_bytes() == b"video"
