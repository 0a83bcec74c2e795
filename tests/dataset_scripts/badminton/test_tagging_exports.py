from datetime import time

import pytest

from courtside_core.errors import InputError
from courtside_core.shot_labels import Hit
from courtside_core.video.reader import Video
from dataset_scripts.badminton.hit_files import read_hits
from tests.utils.bfmd_package import write_clip
from tests.utils.table_files import write_workbook


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A `Video` with duration_s=14 and fps=30."""
    with Video(write_clip(tmp_path_factory.mktemp("tags") / "clip.mp4")) as opened_video:
        yield opened_video


@pytest.fixture
def read_export(video, tmp_path):
    def write_and_read_hits(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return read_hits(tmp_path / name, video)

    return write_and_read_hits


def format_instance(code, start, end, **labels):
    elements = "".join(
        f"<label><group>{group}</group><text>{text}</text></label>" for group, text in labels.items()
    )
    return (
        f"<instance><ID>1</ID><start>{start}</start><end>{end}</end><code>{code}</code>{elements}</instance>"
    )


def format_timeline(*instances, prolog=""):
    rows = "<ROWS><row><code>Smash</code><R>65535</R><G>0</G><B>0</B></row></ROWS>"
    return f"{prolog}<file><ALL_INSTANCES>{''.join(instances)}</ALL_INSTANCES>{rows}</file>"


@pytest.mark.parametrize(
    "position",
    ["1500", "1500.0", '"1,500"', "1.500", "1500 ms", "00:00:01.500", "0:01.5", "00:00:01:500", "00:01:500"],
)
def test_read_hits_dartfish_position_formats_return_same_frame(read_export, position):
    text = f"Name,Position,Duration,Player\nShot (1),{position},500,A\nShot (2),3467,500,B\n"
    assert read_export("a.csv", text) == [Hit(45, player="A"), Hit(104, player="B")]


def test_read_hits_dartfish_categories_set_side_game_and_rally(read_export, caplog):
    text = (
        "Name;Position;Duration;Time;Side;Stroke;Game\n"
        "Rally (1);500;4000;15:39:27;;Serve;Game 2\n"
        "Serve (1);1000;500;15:39:28;Near;;Game 2\n"
        "Ann (1);2000;500;15:39:29;Forehand;Lift;\n"
        "Winner (1);2500;3000;15:39:30;;Smash;\n"
        "Rally (2);8000;4000;15:39:35;;;\n"
        "Smash 2;9000;;15:39:36;far;;\n"
    )
    assert read_export("a.csv", text) == [
        Hit(30, "bottom", game=2, rally=0),
        Hit(60, rally=0),
        Hit(270, "top", rally=1),
    ]
    assert "marks labeled 'Winner' are skipped" in caplog.text


def test_read_hits_dartfish_workbook_returns_hits(video, tmp_path):
    rows = [["Nom", "Position", "Durée"], ["Smash", 1500, 500], ["Drop", time(0, 0, 2, 500_000), 500]]
    assert read_hits(write_workbook(tmp_path / "a.xlsx", rows), video) == [Hit(45), Hit(75)]


def test_read_hits_court_position_column_is_not_dartfish(read_export):
    assert read_export("a.csv", "time,position,duration\n2,4,1\n") == [Hit(60)]
    with pytest.raises(InputError, match="no column frame or time_s"):
        read_export("a.csv", "position\n1500\n")


@pytest.mark.parametrize("position", ["00:00:01:15", "1.5", "", "soon"])
def test_read_hits_dartfish_ambiguous_position_raises(read_export, position):
    with pytest.raises(InputError, match=r"row 2: position is .*expected integer milliseconds"):
        read_export("a.csv", f"Name,Position,Duration\nShot,{position},500\n")


@pytest.mark.parametrize(
    ("encoding", "prolog"),
    [
        ("utf-8", ""),
        ("utf-16", ""),
        ("utf-16", '<?xml version="1.0" encoding="UTF-16"?>'),
        ("cp1252", '<?xml version="1.0" encoding="windows-1252"?>'),
    ],
)
def test_read_hits_sportscode_any_encoding_returns_hits(read_export, encoding, prolog):
    text = format_timeline(
        format_instance("Cross net shot", "2.0000000000", 3, Player="Zoë &amp; Bo", Side="Far"),
        format_instance("Serve", "1,0", 2, Player="Near", Target="Far"),
        format_instance("Rally", 0.5, 5, Opening="Serve"),
        format_instance("Rally", 8, 12),
        format_instance("Smash winner", 2.5, 6),
        format_instance("Game 1", 0, 14),
        format_instance("Shot", 9, 10),
        prolog=prolog,
    )
    expected = [Hit(30, "bottom", rally=0), Hit(60, "top", "Zoë & Bo", rally=0), Hit(270, rally=1)]
    assert read_export("a.xml", text, encoding) == expected


def test_read_hits_sportscode_shot_in_two_rows_is_one_hit(read_export):
    text = format_timeline(
        format_instance("Smash", 2, 3),
        format_instance("Ann", 1.5, 4, Shot="Smash"),
        format_instance("Bo", 2.5, 4, Shot="Block"),
        format_instance("Clear", 6, 7),
        format_instance("Far", 6, 8, Shot="Clear"),
    )
    assert read_export("a.xml", text) == [Hit(60), Hit(75), Hit(180, "top")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_timeline(format_instance("Attack", 1, 2)), "no hits: its codes are 'Attack'"),
        (format_timeline(), "no hits: its codes are none"),
        (format_timeline(format_instance("Smash", "", 2)), "instance 1: <start> is ''"),
        (format_timeline(format_instance("Smash", 15, 16)), "instance 1: 15 s is outside"),
        (
            format_timeline(format_instance("Smash", 0, 2), format_instance("Lift", 0, 3)),
            "cannot share a frame",
        ),
        (
            format_timeline(format_instance("Lift", 1, 2), format_instance("Smsh", 2, 3)),
            "misspelling of smash",
        ),
        (
            format_timeline(format_instance("&a;", 1, 2), prolog='<!DOCTYPE file [<!ENTITY a "Hit">]>'),
            "DOCTYPE",
        ),
        (format_timeline(prolog='<?xml version="1.0" encoding="unknown"?>'), "cannot be read as XML"),
        (format_timeline()[:-9], "cannot be read as XML"),
        ("<annotations/>", "no <ALL_INSTANCES>"),
    ],
)
def test_read_hits_invalid_sportscode_timeline_raises(read_export, text, message):
    with pytest.raises(InputError, match=rf"a\.xml.*{message}"):
        read_export("a.xml", text)


@pytest.mark.parametrize("heading", ["time_s", "Time (s)", "Seconds"])
def test_read_hits_dartfish_with_time_column_ignores_position(read_export, heading):
    text = f"Name,Position,Duration,{heading}\nShot (1),500,2000,1.5\nShot (2),2000,2000,3\n"
    assert read_export("a.csv", text) == [Hit(45), Hit(90)]


def test_read_hits_dartfish_positions_in_frames_raises(read_export):
    with pytest.raises(InputError, match="about 66 ms apart, so they may be frames or seconds"):
        read_export("a.csv", "Name,Position,Duration\nShot,38,15\nShot,104,15\nShot,170,15\n")


def test_read_hits_sportscode_code_black_raises_no_misspelling_error(read_export):
    timeline = format_timeline(format_instance("Black", 0, 9), format_instance("Smash", 2, 3))
    assert read_export("a.xml", timeline) == [Hit(60)]
