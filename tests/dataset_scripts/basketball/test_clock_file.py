"""Clock and period notations, and clock files."""

import pytest

from courtside_core.errors import InputError
from dataset_scripts.basketball.clock.clock_file import ClockRow, read_clock_file, write_clock_file
from dataset_scripts.basketball.game_time import parse_game_clock, parse_period

ROWS = [ClockRow(0, 1, 527), ClockRow(1.001, None, None), ClockRow(83.5, 5, 9.4)]


def test_parse_game_clock_each_notation_returns_seconds():
    expected = {"8:47": 527, "00:51.6": 51.6, ":09.4": 9.4, "41.2": 41.2, "PT00M41.40S": 41.4, "PT12M": 720}
    assert {text: parse_game_clock(text) for text in expected} == expected
    assert {parse_game_clock(text) for text in ("", "PT", "8:74", "-3", "8:47:00", "nan", "FINAL")} == {None}


def test_parse_period_each_notation_returns_number():
    expected = {"3": 3, "1ST": 1, "q2": 2, "4th Qtr": 4, "2.0": 2, "OT": 5, "2OT": 6, "OT2": 6, "2nd OT": 6}
    assert {text: parse_period(text) for text in expected} == expected
    assert {parse_period(text) for text in ("", "0", "Q", "99", "0OT", "HALFTIME")} == {None}


def test_write_clock_file_rows_round_trip(tmp_path):
    write_clock_file(tmp_path / "clock.csv", ROWS)
    assert read_clock_file(tmp_path / "clock.csv") == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "time_s,period,clock_s,format_version\n0.0000,1,527,1\n1.0010,,,1\n83.5000,5,9.4,1\n",
        "\ufeffMy clock\n\nTime (s);Period;Clock (s)\n0;1,0;527\n1,001;;\n83,5;5;9,4\n",
        "Time\tQuarter\tClock\n1:23.5\tOT\t:09.4\n0:00\tQ1\tPT08M47.00S\n0:01.001\tNA\tNA\n",
    ],
)
def test_read_clock_file_spreadsheet_variants_return_same_rows(tmp_path, text):
    (tmp_path / "clock.csv").write_text(text, encoding="utf-8")
    assert read_clock_file(tmp_path / "clock.csv") == ROWS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no rows"),
        (",1,527,1", "row 2: time_s is blank"),
        ("0,first,527,1", "row 2: period is 'first'"),
        ("0,1,8:47:30,1", "parsed minutes as hours"),
        ("0,1,527,2", "Upgrade Courtside"),
    ],
)
def test_read_clock_file_invalid_file_raises_with_cause(tmp_path, rows, message):
    (tmp_path / "clock.csv").write_text(f"time_s,period,clock_s,format_version\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_clock_file(tmp_path / "clock.csv")
