import sys
import zipfile
from datetime import date, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from courtside_core.errors import InputError, MissingExtraError
from courtside_core.tables import workbooks
from courtside_core.tables.reader import read_columns, read_table
from tests.utils.table_files import write_workbook


@pytest.fixture
def path(tmp_path):
    return tmp_path / "hits.xlsx"


def test_read_table_typed_cells_returns_values(path):
    rows = [
        ["Club final"],
        [],
        [None, "Frame", "Time (s)", "Player"],
        [None, 12, 1.234, "Zoë"],
        [],
        [None, 1234.0, time(0, 1, 23, 500_000), 7],
        [None, "56", timedelta(hours=25, seconds=1.25), True],
        [None, 29.999999999999996, "2,5", date(2026, 11, 9)],
        [None, None, time(0, 0, 7), None],
    ]
    table = read_table(write_workbook(path, rows), ["frame"])
    assert read_columns(path, ["frame"]) == table.columns == ("frame", "time_s", "player")
    assert [(row.line, row.integer("frame"), row.seconds("time_s"), row.text("player")) for row in table] == [
        (4, 12, 1.234, "Zoë"),
        (6, 1234, 83.5, "7"),
        (7, 56, 90_001.25, "TRUE"),
        (8, 30, 2.5, "2026-11-09"),
        (9, None, 7, None),
    ]


def test_read_table_offset_sheet_reports_spreadsheet_row_numbers(path):
    table = read_table(write_workbook(path, {"Hits": [[], [], [None, "v"], [None, "#DIV/0!"]]}), ["v"])
    with pytest.raises(InputError, match=r"hits\.xlsx, sheet 'Hits', row 4: v is '#DIV/0!'"):
        table[0].number("v")


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=150))
def test_read_table_numeric_cells_round_trip(tmp_path_factory, thousandths):
    values = [value / 1000 for value in thousandths]
    path = write_workbook(tmp_path_factory.mktemp("numbers") / "a.xlsx", [["v"], *([v] for v in values)])
    assert read_table(path, ["v"]).numbers("v") == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([time(0, 45)], "'0:45:00'.* takes a typed 1:23 for hours"),
        ([time(0, 5), time(0, 0, 7, 500_000)], "'0:05:00'.* takes a typed 1:23 for hours"),
        (["1,500", 2.25], "may mean 1500 or 1.5"),
        ([timedelta(seconds=-5)], "expected a time"),
    ],
)
def test_seconds_ambiguous_cell_raises(path, cells, message):
    table = read_table(write_workbook(path, [["v"], *([cell] for cell in cells)]), ["v"])
    with pytest.raises(InputError, match=message):
        table[0].seconds("v")


def test_seconds_occasional_exact_minute_is_accepted(path):
    rows = [["v"], *([timedelta(seconds=seconds)] for seconds in range(58, 63))]
    assert [row.seconds("v") for row in read_table(write_workbook(path, rows), ["v"])] == [58, 59, 60, 61, 62]


def test_read_table_several_sheets_selects_visible_populated_sheet(path):
    sheets = {"Empty": [], "Notes": [["a"]], "Template": [["v"]], "Old": [["v"], [1]], "New": [["v"], [2]]}
    assert read_table(write_workbook(path, sheets, hidden=["Old"]), ["v"]).numbers("v") == [2]
    with pytest.raises(InputError, match=r"2 sheets .*'Old', 'New'.* Hide or delete"):
        read_table(write_workbook(path, sheets), ["v"])
    with pytest.raises(InputError, match="has no column frame"):
        read_table(path, ["frame"])


@pytest.mark.parametrize("corrupt", [lambda data: b"v\n1\n", lambda data: data[:-200], lambda data: b""])
def test_read_table_corrupt_workbook_raises(path, corrupt):
    path.write_bytes(corrupt(write_workbook(path, [["v"], [1]]).read_bytes()))
    with pytest.raises(InputError, match=r"not a readable \.xlsx workbook"):
        read_table(path, ["v"])


def test_read_table_other_zip_archive_raises(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "v")
    with pytest.raises(InputError, match=r"not a readable \.xlsx workbook"):
        read_table(path, ["v"])


def test_read_table_decompressed_size_over_limit_raises(path):
    assert write_workbook(path, [["v"], *[[1, 2, 3]] * 1000]).stat().st_size < 50_000
    with pytest.raises(InputError, match="when decompressed"):
        read_table(path, ["v"], max_bytes=50_000)


def test_read_table_shared_string_counts_once_per_cell(path):
    # Excel stores text in a shared string table. openpyxl does not write one, so the XML is patched.
    note = "n" * 10_000
    with zipfile.ZipFile(write_workbook(path, [["v"], *[["shared"]] * 10])) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace('t="inlineStr"><is><t>shared</t></is>', 't="s"><v>1</v>')
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>unused</t></si><si><t>{note}</t></si></sst>"
    assert sum(map(len, parts.values())) < 50_000
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    assert read_table(path, ["v"], max_bytes=110_000).cells("v") == [note] * 10
    with pytest.raises(InputError, match="when decompressed"):
        read_table(path, ["v"], max_bytes=90_000)


def test_read_table_distant_cell_exceeds_limit_only_if_populated(path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_SHEET_CELLS", 28 * 500 - 1)
    workbook = load_workbook(write_workbook(path, [["v"], [1]]))
    workbook.active["AB500"].number_format = "0.00"
    workbook.save(path)
    assert read_table(path, ["v"]).numbers("v") == [1]
    workbook.active["AB500"] = "stray"
    workbook.save(path)
    with pytest.raises(InputError, match="extends to column AB and row 500"):
        read_table(path, ["v"])


def test_read_table_without_calamine_raises_missing_extra_error(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(MissingExtraError, match="pip install python-calamine"):
        read_table(path, ["v"])


def test_get_imports_workbooks_module_does_not_require_calamine():
    from transformers.dynamic_module_utils import get_imports

    assert set(get_imports(workbooks.__file__)) <= {*sys.stdlib_module_names, "courtside_core"}
