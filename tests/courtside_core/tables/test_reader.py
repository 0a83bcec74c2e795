import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside_core.errors import InputError
from courtside_core.tables import reader as tables
from courtside_core.tables.header import normalize_heading
from courtside_core.tables.reader import read_table


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "hits.csv"

    def write_and_read_table(content, required=("v",)):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, required)

    return write_and_read_table


@pytest.mark.parametrize(
    "content",
    [
        "frame,time_s,player\n12,0.5,Chou\n1234,83.5,Jokić\n",
        "\ufeffframe,time_s,player\r\n12,0.5,Chou\r\n1234,83.5,Jokić",
        "frame,time_s,player\r12,0.5,Chou\r1234,83.5,Jokić\r",
        "frame;time_s;player\n12;0,5;Chou\n1.234;83,5;Jokić\n",
        "frame\ttime_s\tplayer\n12\t0,5\tChou\n1 234\t83,5\tJokić\n",
        'frame,time_s,player\n12,"0,5",Chou\n1234,"83,5",Jokić\n',
        'frame, time_s, player\n12.0, 0.5 s, "Chou"\n"1,234", 8.35E+01,  Jokić \n',
        "sep=;\nframe;time_s;player\n12;:00,5;Chou\n1234;00:01:23,500;Jokić\n",
        " Player ,Time (s),FRAME\nChou,0:00.5,'12\nJokić,1:23.5,01234\n",
        'Final; "frame" by frame,,\n\n,,\nframe,timeS,player,,\n'
        "12,0.5,Chou,,\n,,,,\n\n1234,83.5,Jokić,,,\n,,\n",
        ",frame,time_s,player\n0,12,0.5,Chou\n,frame,time_s,player\n1,1234,83.5,Jokić\n",
    ],
)
def test_read_table_spreadsheet_dialects_return_same_values(read_content, content):
    table = read_content(content, [("frame", "time_s"), "player"])
    assert sorted(table.columns) == ["frame", "player", "time_s"]
    rows = [(row.integer("frame"), row.seconds("time_s"), row.text("player")) for row in table]
    assert rows == [(12, 0.5, "Chou"), (1234, 83.5, "Jokić")]


def test_normalize_heading_variants_return_snake_case():
    headings = ["Shot Type", "shotType", "SHOT-TYPE", " shot_type* ", "Shot\nType"]
    assert {normalize_heading(heading) for heading in headings} == {"shot_type"}


def test_seconds_single_column_comma_is_decimal_separator(read_content):
    assert [row.seconds("v") for row in read_content("v\n1,5\n2,250\n3\n")] == [1.5, 2.25, 3]


def test_row_getters_blank_or_absent_cell_return_none(read_content):
    for row in read_content("k,v\na,\nb\nc, \n"):
        for column in ("v", "absent"):
            assert {get(column) for get in (row.text, row.integer, row.number, row.seconds)} == {None}
    assert [row.number("v") for row in read_content("v\nNA\nnan\n#N/A\n")] == [None] * 3


def test_where_multiline_cells_returns_first_line_number(read_content):
    table = read_content('Title\n\nv,note\n1,"two\nlines"\n\n2,x\n')
    assert [row.where for row in table] == [f"{table.path}, row 4", f"{table.path}, row 7"]
    assert next(iter(table)).text("note") == "two\nlines"


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("v,w\n1.234,a", 1.234),
        ("v;w\n1,234;a", 1.234),
        ("v;w\n1.234;a\n2.5;b", 1.234),
        ("v;w\n1.234;a\n2,5;b", 1234),
        ('v,w\n1.500,"11,9"', 1.5),
        ("v;w\n1,500;11.9", 1.5),
        ("v,w\n\uff11\uff0e\uff15,a", 1.5),
        ('v,w\n"1,234.5",a', 1234.5),
        ("v;w\n1.234.567,5;a", 1234567.5),
        ("v;w\n\N{MINUS SIGN}0.125;a", -0.125),
    ],
)
def test_number_ambiguous_separator_is_resolved_per_column(read_content, content, value):
    assert next(iter(read_content(content))).number("v") == value


@pytest.mark.parametrize(
    ("content", "getter", "message"),
    [
        ('v,w\n"1,234",a', "number", "'1,234'; that may mean 1234 or 1.234"),
        ("v;w\n1.234;a", "seconds", "'1.234'; that may mean 1234 or 1.234"),
        ("v;w\n1.234;0,5", "number", "'1.234'; that may mean 1234 or 1.234"),
        ("v;w\n12.000;a", "integer", "'12.000'; that may mean 12000 or 12"),
        ("v\n12.5", "integer", "'12.5'; expected an integer"),
        ("v,w\n1.234,a", "integer", "'1.234'; expected an integer"),
        ("v\n1e30", "integer", "'1e30'; expected an integer"),
        ("v\n1_000", "integer", "'1_000'; expected an integer"),
        ("v\ninf", "number", "'inf'; expected a number"),
        ("v\n1e999", "number", "'1e999'; expected a number"),
        ("v\n1:75", "seconds", "'1:75'; expected a time"),
        ("v\n00:01:23:12", "seconds", "'00:01:23:12'; expected a time"),
    ],
)
def test_row_getters_invalid_cell_error_names_file_row_and_value(read_content, content, getter, message):
    with pytest.raises(InputError) as error_info:
        getattr(next(iter(read_content(content))), getter)("v")
    assert f"hits.csv, row 2: v is {message}" in str(error_info.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "has no column v: row 1 reads 'a,b'"),
        ("v,w\n1,5,top\n", "row 2 has 3 cells, but the header has 2"),
        ('v,w\n1,a\n2,"b\n3,c\n', "row 3 cannot be split"),
        ("v\nJosé\n".encode("cp1252"), r"not UTF-8 text \(see line 2\).*CSV UTF-8"),
        ("v\n1\n".encode("utf-16"), "not UTF-8"),
        ("v,V\n1,2\n", "more than one column named v"),
    ],
)
def test_read_table_invalid_file_error_names_cause(read_content, content, message):
    with pytest.raises(InputError, match=rf"hits\.csv.*{message}"):
        [row.text("v") for row in read_content(content)]


def test_read_table_missing_or_oversized_file_raises(tmp_path, read_content, monkeypatch):
    with pytest.raises(InputError, match=r"a\.csv cannot be read"):
        read_table(tmp_path / "a.csv", ["v"])
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(tables.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="larger than 100 MB"):
        read_table(tmp_path / "a.csv", ["v"])
    monkeypatch.setattr(tables, "MAX_TABLE_ROWS", 10)
    with pytest.raises(InputError, match="more than 10 rows"):
        read_content("v\n" + "1\n" * 11)


def test_number_many_ambiguous_cells_parses_all(read_content):
    table = read_content("v,w\n" + "".join(f"{n},{n % 999 + 1}.125\n" for n in range(50_000)))
    assert [(row.integer("v"), row.number("w")) for row in table] == [
        (n, n % 999 + 1.125) for n in range(50_000)
    ]


@given(
    rows=st.lists(st.tuples(st.integers(0, 10**9), st.integers(0, 10**6), st.text('ab é,;\t"\n|'))),
    delimiter=st.sampled_from(",;\t"),
    separator=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n"]),
    prefix=st.sampled_from(["", "\ufeff", "Hits of the final\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_read_table_random_dialect_returns_same_values(
    read_content, rows, delimiter, separator, ending, prefix, quoting
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerow(["Frame", "Time s", "Note"])
    writer.writerows((frame, f"{time // 100}{separator}{time % 100:02}", note) for frame, time, note in rows)
    table = read_content(prefix + text.getvalue(), ["frame"])
    assert [(row.integer("frame"), row.seconds("time_s"), row.text("note")) for row in table] == [
        (frame, time / 100, note.strip() or None) for frame, time, note in rows
    ]


@given(st.binary() | st.text("v019,.;:'\" \t\r\n\0e-s²٣").map(lambda text: f"v\n{text}") | st.text())
def test_read_table_random_content_returns_values_or_input_error(read_content, content):
    for getter, expected_type in [("text", str), ("integer", int), ("number", float), ("seconds", float)]:
        try:
            values = [getattr(row, getter)("v") for row in read_content(content)]
        except InputError as error:
            assert "hits.csv" in str(error)
        else:
            assert all(value is None or type(value) is expected_type for value in values)


@given(cells=st.lists(st.text("0123456789.,-e '", max_size=7), max_size=5), is_integer=st.booleans())
def test_numbers_random_cells_equals_row_getters(read_content, cells, is_integer):
    table = read_content("k\tv\n" + "".join(f"a\t{cell}\n" for cell in cells))

    def get_result_or_error(read):
        try:
            return read()
        except InputError as error:
            return str(error)

    row_results = get_result_or_error(
        lambda: [row.integer("v") if is_integer else row.number("v") for row in table]
    )
    assert get_result_or_error(lambda: table.numbers("v", whole=is_integer)) == row_results


@given(st.integers(0, 10**8), st.sampled_from(".,"))
def test_seconds_all_time_formats_return_same_value(read_content, milliseconds, separator):
    seconds, remainder_ms = divmod(milliseconds, 1000)
    integer_parts = [
        seconds,
        f"{seconds // 60}:{seconds % 60:02}",
        f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}",
    ]
    table = read_content(
        "k\tv\n"
        + "".join(f"a\t{integer_part}{separator}{remainder_ms:03}0\n" for integer_part in integer_parts)
    )
    assert [row.seconds("v") for row in table] == pytest.approx([milliseconds / 1000] * 3)


def test_read_columns_malformed_rows_returns_header(tmp_path):
    (tmp_path / "a.csv").write_text('Title\nFrame;Ball X;\n"unclosed')
    assert tables.read_columns(tmp_path / "a.csv", ["frame"]) == ("frame", "ball_x")
