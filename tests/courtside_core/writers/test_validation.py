import shutil

import pytest

from courtside_core.errors import OutputError
from courtside_core.files import write_directory_atomically
from courtside_core.records import Shot
from courtside_core.writers import open_writers, read_records


def build_shot(frame, player=None):
    return Shot(frame, frame / 25, frame / 25 + 1, 0, "top", "smash", 0.9, "A smash.", player=player)


def write_shots(path, *frames):
    with open_writers([path], record_type=Shot, video=None) as writers:
        for frame in frames:
            writers.write(build_shot(frame))


@pytest.mark.parametrize("extension", [".csv", ".jsonl", ".srt", ".vtt"])
def test_open_writers_edited_output_is_rejected_and_kept(tmp_path, extension):
    write_shots(path := tmp_path / f"shots{extension}", 25)
    path.write_bytes(edited_bytes := path.read_bytes().replace(b"smash", b"clear"))
    with pytest.raises(OutputError, match=r"has been edited .* rename or delete"):
        write_shots(path, 50)
    assert path.read_bytes() == edited_bytes


@pytest.mark.parametrize("name", ["roster.csv", "notes.jsonl", "ROSTER.CSV"])
def test_open_writers_table_without_checksum_is_rejected_and_kept(tmp_path, name):
    (path := tmp_path / name).write_text("name,team\n")
    with pytest.raises(OutputError, match="no record that Courtside wrote it"):
        write_shots(path, 25)
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [(name, "name,team\n")]


def test_open_writers_unedited_empty_or_deleted_table_is_replaced(tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first" / "shots.csv").touch()
    write_shots(tmp_path / "first" / "shots.csv", 25)
    path = shutil.copytree(tmp_path / "first", tmp_path / "copy") / "shots.csv"
    write_shots(path, 50)
    assert read_records(path, Shot) == [build_shot(50)]
    path.unlink()
    write_shots(path, 75)
    assert read_records(path, Shot) == [build_shot(75)]


def test_open_writers_table_edited_during_run_keeps_both_versions(tmp_path):
    write_shots(path := tmp_path / "shots.csv", 25)
    with (
        pytest.raises(OutputError, match="has been edited"),
        open_writers([path], record_type=Shot, video=None) as writers,
    ):
        writers.write(build_shot(50))
        path.write_text("my corrections")
    assert path.read_text() == "my corrections"
    assert read_records(tmp_path / "shots.partial.csv", Shot) == [build_shot(50)]


def test_open_writers_locked_output_rejects_second_job_and_keeps_records(tmp_path):
    path = tmp_path / "shots.jsonl"
    with open_writers([path], record_type=Shot, video=None) as writers:
        writers.write(build_shot(25))
        for _ in range(2):
            with pytest.raises(OutputError, match=r"Another command is writing .*shots\.jsonl"):
                write_shots(tmp_path / "subdirectory" / ".." / "shots.jsonl", 1000)
        writers.write(build_shot(50))
    assert read_records(path, Shot) == [build_shot(25), build_shot(50)]
    write_shots(path, 75)
    assert sorted(entry.name for entry in tmp_path.glob("*shots*")) == [".shots.jsonl.sha256", "shots.jsonl"]


@pytest.mark.parametrize("exists", [False, True])
def test_write_directory_atomically_locked_directory_rejects_second_job(tmp_path, exists):
    path = tmp_path / "dataset"
    if exists:
        path.mkdir()
    with write_directory_atomically(path, "marker") as staging_directory:
        (staging_directory / "marker").write_text("first")
        with (
            pytest.raises(OutputError, match="Another command is writing"),
            write_directory_atomically(path, "marker"),
        ):
            pass
    assert [entry.relative_to(path).name for entry in tmp_path.rglob("*")] == ["", "marker"]


@pytest.mark.parametrize("extension", [".csv", ".srt"])
def test_write_provisional_then_write_keeps_only_final_records(tmp_path, extension):
    write_shots(expected_path := tmp_path / f"expected{extension}", 25, 100)
    with open_writers([path := tmp_path / f"shots{extension}"], record_type=Shot, video=None) as writers:
        for frame in (25, 100, 200):
            writers.write_provisional(build_shot(frame, "Provisional"))
        assert "Provisional" in (tmp_path / f"shots.partial{extension}").read_text()
        for frame in (25, 100):
            writers.write(build_shot(frame))
    assert path.read_bytes() == expected_path.read_bytes()
