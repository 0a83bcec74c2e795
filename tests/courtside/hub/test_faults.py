"""Tests of pushes that are killed or run out of disk space."""

import random
import resource
import subprocess
import sys
import time

import pytest

from tests.utils import faults
from tests.utils.files import read_directory_files

pytestmark = pytest.mark.slow

KEY = ("dataset", "ann/shots")


def start_push(directory, **options):
    """Start a push in a new interpreter, because the Hub client reads the mock's URL at import time."""
    command = [sys.executable, "-m", "courtside", "push", str(directory), "ann/shots"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def test_push_killed_leaves_complete_revision_and_retry_succeeds(cli, hub, rendered_dataset, nba_dataset):
    revisions = []
    for directory in (nba_dataset, rendered_dataset):
        hub.received = []
        assert cli("push", directory, "ann/shots").code == 0
        revisions.append(dict(hub.repos[KEY].files))
    rng, request_count, unchanged_count = random.Random(0), len(hub.received), 0
    for kill_request_count in [*rng.sample(range(1, request_count), 4), request_count]:
        hub.repos[KEY].files, hub.blobs, hub.received = dict(revisions[0]), {}, []
        with start_push(rendered_dataset) as process:
            while len(hub.received) < kill_request_count and process.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.005))
            process.kill()
        hub.wait_until_idle()
        assert hub.repos[KEY].files in revisions
        unchanged_count += hub.repos[KEY].files == revisions[0]
        assert cli("push", rendered_dataset, "ann/shots").code == 0
        assert hub.repos[KEY].files == revisions[1]
    assert unchanged_count


def test_push_full_disk_preserves_previous_revision(cli, hub, rendered_dataset, nba_dataset):
    assert cli("push", nba_dataset, "ann/shots").code == 0
    previous_files = dict(hub.repos[KEY].files)
    with start_push(
        rendered_dataset, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    ) as process:
        message = process.stderr.read()
    assert (process.returncode, "Traceback" in message, hub.repos[KEY].files) == (6, False, previous_files), (
        message
    )


@pytest.mark.parametrize("source_fixture", ["captioner_run", "rendered_dataset"])
def test_push_dry_run_full_disk_preserves_previous_output(
    cli, nba_dataset, source_fixture, request, tmp_path
):
    directory, output_directory = request.getfixturevalue(source_fixture), tmp_path / "dry"
    assert cli("push", nba_dataset, "ann/shots", "--dry-run", output_directory).code == 0
    previous_files, source_files = read_directory_files(output_directory), read_directory_files(directory)
    for size in (500, 50_000):
        result = faults.run_with_faults(
            "push", directory, "ann/shots", "--dry-run", output_directory, max_file_bytes=size
        )
        assert (result.code, "Traceback" in result.err) == (6, False), result.err
        assert (read_directory_files(output_directory), read_directory_files(directory)) == (
            previous_files,
            source_files,
        )
    for destination in (output_directory, tmp_path / "fresh"):
        assert cli("push", directory, "ann/shots", "--dry-run", destination).code == 0
    assert read_directory_files(output_directory) == read_directory_files(tmp_path / "fresh")
