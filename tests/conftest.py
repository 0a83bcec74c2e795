import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from courtside.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The directory of real footage and labels, which may not be redistributed with the project."""
    directory = Path(os.environ.get("COURTSIDE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("real footage and labels are absent; set COURTSIDE_TEST_DATA to their directory")
    return directory


@pytest.fixture
def cli(capsys):
    """Run `courtside ARGUMENTS...` in this process; the result has `.code`, `.out` and `.err`."""

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=exit_info.value.code or 0, out=out, err=err)

    return run_command
