import os
import subprocess
import sys

import pytest

from courtside_core.errors import FormatVersionError, OutputError
from courtside_core.files import validate_output_directory, write_directory_atomically, write_file_atomically
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version


def read_text_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in files}


def write_text_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def test_write_file_atomically_interrupted_keeps_previous_file(tmp_path):
    path = tmp_path / "new" / "a.json"
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text("first")
        assert (temporary_path.suffix, path.exists()) == (".json", False)
    with pytest.raises(KeyboardInterrupt), write_file_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert read_text_files(tmp_path) == {"new/a.json": "first"}


def test_write_file_atomically_removes_only_terminated_writers_files(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as terminated_process:
        write_text_files(
            tmp_path,
            {
                f".a.json.partial/{pid}/temporary.json": "half"
                for pid in (terminated_process.pid, os.getppid())
            },
        )
    validate_output_directory(tmp_path, "marker")
    with write_file_atomically(tmp_path / "a.json") as temporary_path:
        temporary_path.write_text("complete")
    assert read_text_files(tmp_path) == {
        "a.json": "complete",
        f".a.json.partial/{os.getppid()}/temporary.json": "half",
    }


def test_write_file_atomically_concurrent_cleanup_succeeds(tmp_path, monkeypatch):
    mkdir, rmdir_calls = os.mkdir, []

    def mkdir_with_concurrent_cleanup(path, mode):
        mkdir(path, mode)
        if not rmdir_calls:
            rmdir_calls.append(path.rmdir())

    monkeypatch.setattr(os, "mkdir", mkdir_with_concurrent_cleanup)
    with write_file_atomically(tmp_path / "a.json") as temporary_path:
        temporary_path.write_text("complete")
    assert read_text_files(tmp_path) == {"a.json": "complete"}


@pytest.mark.parametrize("moves", range(5))
def test_write_directory_atomically_interrupted_commit_is_recovered(tmp_path, monkeypatch, moves):
    old_files, new_files = ({"marker": text, "a": text, "data/b": text} for text in ("old", "new"))
    write_text_files(tmp_path, old_files)
    allowed_moves = iter(range(moves))

    def make_interruptible(move):
        def move_or_interrupt(*paths):
            if next(allowed_moves, None) is None:
                raise KeyboardInterrupt
            move(*paths)

        return move_or_interrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for name in ("rename", "replace"):
            patch.setattr(os, name, make_interruptible(getattr(os, name)))
        with write_directory_atomically(tmp_path, "marker") as directory:
            write_text_files(directory, new_files)
    assert read_text_files(tmp_path) == old_files or not (tmp_path / "marker").exists()
    validate_output_directory(tmp_path, "marker")
    assert read_text_files(tmp_path) == (new_files if moves else old_files)


def test_write_directory_atomically_rewrite_keeps_user_files(tmp_path):
    with write_directory_atomically(tmp_path / "out", "marker") as directory:
        write_text_files(directory, {"marker": "1", "data/old": "1"})
        assert not (tmp_path / "out").exists()
    write_text_files(tmp_path / "out", {"notes": "mine"})
    with write_directory_atomically(tmp_path / "out", "marker") as directory:
        write_text_files(directory, {"marker": "2", "data/new": "2"})
    assert read_text_files(tmp_path) == {"out/marker": "2", "out/data/new": "2", "out/notes": "mine"}


def test_write_directory_atomically_failure_keeps_previous_contents(tmp_path):
    write_text_files(tmp_path, {"out/marker": "1", "out/.partial/new/left-by-a-kill": "0"})
    with pytest.raises(RuntimeError), write_directory_atomically(tmp_path / "out", "marker") as directory:
        assert read_text_files(directory) == {}
        write_text_files(directory, {"marker": "2"})
        raise RuntimeError
    assert read_text_files(tmp_path) == {"out/marker": "1"}


@pytest.mark.parametrize("existing", ["out", "out/thesis.tex"])
def test_write_directory_atomically_without_marker_raises(tmp_path, existing):
    write_text_files(tmp_path, {existing: "mine"})
    with pytest.raises(OutputError, match="has no marker"):
        write_directory_atomically(tmp_path / "out", "marker").__enter__()
    assert read_text_files(tmp_path) == {existing: "mine"}


@pytest.mark.parametrize(("format_name", "current"), FORMAT_VERSIONS.items())
def test_validate_format_version_newer_raises(format_name, current):
    validate_format_version(format_name, current, "here")
    with pytest.raises(
        FormatVersionError, match=f"here has {format_name} format version {current + 1}.*Upgrade"
    ):
        validate_format_version(format_name, current + 1, "here")


@pytest.mark.parametrize("version", [None, 0, "1", 1.5])
def test_validate_format_version_malformed_raises(version):
    with pytest.raises(FormatVersionError, match="edited or damaged"):
        validate_format_version("records", version, "here")
