"""Writers for CSV files in spreadsheet dialects, and for workbooks (with openpyxl, not the tested reader)."""

import csv
import io
import re

from hypothesis import strategies as st
from openpyxl import Workbook

ALL_FORMAT_VARIANTS = frozenset(
    {"BOM", "CRLF", "semicolons", "capitals", "reversed", "blank rows", "title", "clock", "quotes", "padding"}
)
FORMAT_VARIANTS = st.frozensets(st.sampled_from(sorted(ALL_FORMAT_VARIANTS)))


def write_spreadsheet_csv(path, rows, variants=ALL_FORMAT_VARIANTS):
    """Write `rows`, dicts with the same keys, to `path`."""
    columns = list(rows[0])[:: -1 if "reversed" in variants else 1]
    lines = [["Final, second game"], []] if "title" in variants else []
    lines.append([name.upper().replace("_", " ") if "capitals" in variants else name for name in columns])
    for row in rows:
        lines += [[], [""] * len(columns)] if "blank rows" in variants else []
        lines.append([_format_cell(name, row[name], variants) for name in columns])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=";" if "semicolons" in variants else ",",
        lineterminator="\r\n" if "CRLF" in variants else "\n",
        quoting=csv.QUOTE_ALL if "quotes" in variants else csv.QUOTE_MINIMAL,
    ).writerows([*line, "", ""] if "padding" in variants else line for line in lines)
    path.write_bytes(text.getvalue().encode("utf-8-sig" if "BOM" in variants else "utf-8"))
    return path


def _format_cell(column, value, variants):
    if not isinstance(value, float):
        return value.upper() if column in ("side", "split") and "capitals" in variants else value
    text = (
        f"{value // 60:.0f}:{value % 60:06.3f}" if column == "time_s" and "clock" in variants else str(value)
    )
    return text.replace(".", ",") if "semicolons" in variants else text


def write_workbook(path, sheets, hidden=()):
    """Write `sheets`, a list of rows or a dict of such lists by sheet name, to `path`."""
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in (sheets if isinstance(sheets, dict) else {"Sheet1": sheets}).items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def convert_to_workbook(csv_path, output_path=None):
    """Save a CSV file as a spreadsheet would: with numeric cells, below a title, after a sheet of notes."""
    with csv_path.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            [float(cell) if re.fullmatch(r"-?\d+(\.\d+)?", cell) else cell or None for cell in row]
            for row in csv.reader(file)
        ]
    sheets = {"Notes": [["Checked on Monday"]], "Data": [["Club final"], [], *rows]}
    return write_workbook(output_path or csv_path.with_suffix(".xlsx"), sheets)
