import json

import pytest

from courtside.report.tables import TABLE_NAMES, stage_tables, validate_table_directory
from courtside_core.errors import OutputError


@pytest.fixture
def directory(tmp_path):
    with stage_tables(tmp_path / "tables", {name: f"{name}\n" for name in TABLE_NAMES}):
        pass
    return tmp_path / "tables"


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_validate_table_directory_any_edited_table_raises(directory, name):
    validate_table_directory(directory, [])
    (directory / f"{name}.csv").write_text("my notes")
    with pytest.raises(OutputError, match=rf"{name}\.csv has been edited"):
        validate_table_directory(directory, [])


def test_validate_table_directory_two_checksums_checks_those_tables(directory):
    manifest_path = directory / "courtside-report.json"
    manifest = json.loads(manifest_path.read_text())
    manifest["sha256"] = {name: manifest["sha256"][name] for name in ("rallies.csv", "shots.csv")}
    manifest_path.write_text(json.dumps(manifest))
    validate_table_directory(directory, [])
    (directory / "shots.csv").write_text("my notes")
    with pytest.raises(OutputError, match=r"shots\.csv has been edited"):
        validate_table_directory(directory, [])
