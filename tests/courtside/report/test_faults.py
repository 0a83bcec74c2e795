"""Report, reel, render and evaluate commands that are killed or run out of disk space."""

import random
import shutil

import pytest

from courtside.rendering import render_badminton
from dataset_scripts.badminton import convert_bfmd
from tests.utils import faults
from tests.utils.files import read_directory_files

pytestmark = pytest.mark.slow

# Each command, and extra options that make the earlier output differ from the later one.
COMMANDS = {
    "report": (
        "report {inputs}/source --match 001 --out {output}/a.html --csv {output}/tables",
        "--players A,B",
    ),
    "reel": ("reel {inputs}/source --match 001 --out {output}/a.mp4", "--rally 1"),
    "badminton": ("render badminton {output} --matches 1 --rallies 1 --width 128", "--seed 1"),
    "basketball": ("render basketball {output} --games 1 --minutes 0.1 --width 128 --fps 4", "--seed 1"),
    "evaluate": ("evaluate {inputs}/dataset --baselines --no-meteor --out {output}", "--split validation"),
}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    convert_bfmd(render_badminton(directory / "source", rallies=2, width=128, fps=20), directory / "dataset")
    return directory


def drop_temporary_files(files):
    temporary_markers = ("partial", "unfinished", ".lock")
    return {name: data for name, data in files.items() if not any(part in name for part in temporary_markers)}


@pytest.mark.parametrize("name", COMMANDS)
def test_command_killed_or_disk_full_keeps_outputs_and_reruns_identically(
    cli, input_directory, tmp_path, name
):
    output_directory, inputs = tmp_path / "out", read_directory_files(input_directory)
    command, extra_options = (
        [word.format(inputs=input_directory, output=output_directory) for word in part.split()]
        for part in COMMANDS[name]
    )
    assert cli(*command).code == 0
    new_files = read_directory_files(output_directory)
    shutil.rmtree(output_directory)
    assert cli(*command, *extra_options).code == 0
    old_files = read_directory_files(output_directory)
    assert old_files != new_files

    for max_file_bytes in (200, max(map(len, new_files.values())) // 2):
        result = faults.run_with_faults(*command, max_file_bytes=max_file_bytes)
        assert (result.code, "Traceback" in result.err) == (6, False), result.err
        assert drop_temporary_files(read_directory_files(output_directory)) == old_files

    rng = random.Random(0)
    for _ in range(2):
        existing_paths = set(output_directory.rglob("*"))
        faults.run_with_faults(
            *command,
            kill_when=lambda existing_paths=existing_paths: (
                set(output_directory.glob("*")) - existing_paths - set(output_directory.glob("*.lock"))
            ),
            kill_after_s=rng.uniform(0, 0.1),
        )
        assert all(
            data in (old_files.get(file), new_files.get(file))
            for file, data in drop_temporary_files(read_directory_files(output_directory)).items()
        )
    assert cli(*command).code == 0
    assert (
        drop_temporary_files(read_directory_files(output_directory)),
        read_directory_files(input_directory),
    ) == (new_files, inputs)
