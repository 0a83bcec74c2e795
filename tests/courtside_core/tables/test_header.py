import pytest

from courtside_core.errors import InputError
from courtside_core.tables.reader import read_table

OPTIONAL = ["side", "player", "game", "rally", "correct_winner", "time_s", "ball_x", ("period", "quarter")]


@pytest.fixture
def read_header(tmp_path):
    def write_and_read_header(header):
        (tmp_path / "a.csv").write_text(f"{header}\n")
        return read_table(tmp_path / "a.csv", ["frame"], optional=OPTIONAL).columns

    return write_and_read_header


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Sdie", "side"),
        ("playr", "player"),
        ("plaayer", "player"),
        ("agme", "game"),
        ("rslly", "rally"),
        ("Corect Winer", "correct_winner"),
        ("corrected_winner", "correct_winner"),
        ("correctwinner", "correct_winner"),
        ("quater", "quarter"),
    ],
)
def test_read_table_misspelled_optional_column_suggests_name(read_header, heading, expected):
    with pytest.raises(InputError, match=rf"a\.csv .* a misspelling of {expected}\?"):
        read_header(f"frame,{heading}")


def test_read_table_misspelled_required_column_suggests_name(read_header):
    with pytest.raises(InputError, match=r"no column frame.* Is frmae a misspelling of frame\?"):
        read_header("frmae,side")


def test_read_table_extra_columns_are_accepted(read_header):
    header = "frame,note,notes,name,size,tally,date,player1,player_id,winner,time_ms,ball_z,played,layer,id"
    assert read_header(header) == tuple(header.split(","))


def test_read_table_similar_and_exact_columns_are_accepted(read_header):
    assert read_header("frame,player,players,period,quarters")[-1] == "quarters"
