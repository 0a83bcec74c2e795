"""No failure of `courtside caption` damages an input or a previous output."""

import os
import random
import subprocess
import sys
from types import SimpleNamespace

import pytest

from courtside_core.errors import OutputError
from courtside_core.records import Shot
from courtside_core.writers.outputs import OUTPUT_EXTENSIONS, open_writers
from tests.utils.faults import run_with_faults
from tests.utils.outputs import write_previous_output
from tests.utils.tiny_captioner import build_tiny_captioner
from tests.utils.videos import write_numbered_video


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    directory = tmp_path_factory.mktemp("job")
    model, processor = build_tiny_captioner()
    model.generation_config.max_length = 4
    for part in (model, processor):
        part.save_pretrained(directory / "model")
    video, hits = (
        write_numbered_video(directory / "match.mp4", 250, audio_codec="aac"),
        directory / "hits.csv",
    )
    hits.write_text("frame\n" + "".join(f"{frame}\n" for frame in range(0, 250, 10)))
    command = ["caption", video, "--hits", hits, "--model", directory / "model", "--batch-size", 2]
    return SimpleNamespace(video=video, hits=hits, command=command)


def read_directory_contents(directory):
    """Return the files in `directory`, apart from checksums, locks and checkpoints."""
    paths = [path for path in directory.rglob("[!.]*") if path.is_file()]
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def build_output_options(directory, extensions=OUTPUT_EXTENSIONS):
    return [part for extension in extensions for part in ("--out", directory / f"a{extension}")]


def write_previous_outputs(directory):
    for extension in OUTPUT_EXTENSIONS:
        write_previous_output(directory / f"a{extension}")
    return read_directory_contents(directory)


@pytest.mark.slow
def test_caption_killed_leaves_old_or_new_outputs_and_bounded_temporary_files(job, tmp_path):
    command, rng = [*job.command, *build_output_options(tmp_path), "--burn-in"], random.Random(0)
    assert run_with_faults(*command).code == 0
    expected, kill_count = read_directory_contents(tmp_path), 0
    # Kill the command twice while it writes shots, and twice while it writes the video.
    for pattern in ("a.partial.jsonl", ".a.mp4.partial/*/*", ".a.mp4.partial/*/*", "a.partial.vtt"):
        write_previous_outputs(tmp_path)
        old_paths = set(tmp_path.glob(pattern))
        has_started = lambda pattern=pattern, old_paths=old_paths: set(tmp_path.glob(pattern)) - old_paths  # noqa: E731
        kill_count += (
            run_with_faults(*command, kill_when=has_started, kill_after_s=rng.uniform(0, 0.05)).code == -9
        )
        actual = read_directory_contents(tmp_path)
        assert all(actual[name] in (b"earlier", data) for name, data in expected.items())
        assert len(actual) <= 2 * len(expected) and len(list(tmp_path.glob(".a.mp4.partial/*"))) <= 1
    assert kill_count
    assert run_with_faults(*command).code == 0
    assert read_directory_contents(tmp_path) == expected
    assert {path.name for path in tmp_path.glob(".*")} == {f".{name}.sha256" for name in expected}


@pytest.mark.slow
@pytest.mark.parametrize("extension", OUTPUT_EXTENSIONS)
def test_caption_full_disk_keeps_previous_output(job, tmp_path, extension):
    previous_files = write_previous_outputs(tmp_path)
    result = run_with_faults(*job.command, *build_output_options(tmp_path, [extension]), max_file_bytes=300)
    assert (result.code, f"a{extension} cannot be written" in result.err) == (6, True), result.err
    assert "Traceback" not in result.err
    assert {
        name: data
        for name, data in read_directory_contents(tmp_path).items()
        if name != f"a.partial{extension}"
    } == previous_files


@pytest.mark.parametrize("burn_in", [False, True])
def test_open_writers_truncated_video_keeps_previous_output(job, tmp_path, burn_in):
    resource = pytest.importorskip("resource")

    def write_video():
        with open_writers([tmp_path / "a.mp4"], record_type=Shot, video=job.video, burn_in=burn_in):
            pass

    write_video()
    previous_files, limits = read_directory_contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for missing_bytes in (1, 3000, len(previous_files["a.mp4"]) // 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(previous_files["a.mp4"]) - missing_bytes, limits[1]))
        try:
            with pytest.raises(OutputError, match=r"a\.mp4 cannot be written"):
                write_video()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert read_directory_contents(tmp_path) == previous_files


@pytest.mark.parametrize(
    "alias_type", ["relative", "new directory", "link", "hard link", "linked directory", "partial file"]
)
def test_caption_output_aliasing_input_is_rejected(cli, job, tmp_path, monkeypatch, alias_type):
    monkeypatch.chdir(tmp_path)
    original_files = read_directory_contents(job.video.parent)
    (tmp_path / "linked").symlink_to(job.video.parent)
    for source in (job.video, job.hits):
        output_path = tmp_path / source.name.upper()
        if alias_type == "hard link":
            output_path.hardlink_to(source)
        elif alias_type in ("link", "partial file"):
            (
                output_path
                if alias_type == "link"
                else output_path.with_suffix(f".partial{output_path.suffix}")
            ).symlink_to(source)
        else:
            relative_path = os.path.relpath(source)
            output_path = {"relative": relative_path, "new directory": f"new/../{relative_path}"}.get(
                alias_type, f"linked/{source.name}"
            )
        result = cli(*job.command, "--out", output_path)
        assert (result.code, "would overwrite the input" in result.err) == (6, True), result.err
    assert read_directory_contents(job.video.parent) == original_files


def test_caption_symlinked_partial_file_keeps_link_target(cli, job, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "a.partial.srt").symlink_to(tmp_path / "notes.txt")
    assert cli(*job.command, "--out", tmp_path / "a.srt").code == 0
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_caption_closed_stdout_exits_without_traceback(job):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [sys.executable, "-m", "courtside", *map(str, job.command)]
    result = subprocess.run(command, stdout=write_descriptor, stderr=subprocess.PIPE, text=True)
    os.close(write_descriptor)
    assert (result.returncode, result.stderr) == (1, "")
