from datetime import time, timedelta

import pytest

from courtside.analysis.score.corrections import read_corrections
from courtside_core.errors import InputError
from courtside_core.shot_labels import Hit
from courtside_core.video.reader import Video
from dataset_scripts.badminton.hit_files import read_hits
from tests.utils.bfmd_package import write_clip
from tests.utils.table_files import write_workbook


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A `Video` with duration_s=14 and fps=30."""
    with Video(write_clip(tmp_path_factory.mktemp("tables") / "clip.mp4")) as opened_video:
        yield opened_video


@pytest.fixture
def read_csv_hits(video, tmp_path):
    def write_and_read_hits(text):
        (tmp_path / "hits.csv").write_text(text)
        return read_hits(tmp_path / "hits.csv", video)

    return write_and_read_hits


def test_read_hits_number_in_note_column_keeps_times(read_csv_hits):
    assert read_csv_hits('time_s,note\n1.500,"11,9"\n2.200,\n') == [Hit(45), Hit(66)]


def test_read_hits_workbook_time_cells_map_to_frames(video, tmp_path):
    rows = [["Final"], ["Time", "Side"], [1.234, "Far"], [time(0, 0, 2, 500_000)], [timedelta(seconds=7)]]
    assert read_hits(write_workbook(tmp_path / "a.xlsx", rows), video) == [Hit(37, "top"), Hit(75), Hit(210)]


@pytest.mark.parametrize("times_s", [[1.5, 2.5, 9], [4.9], [0, 120, 420], [3600, 3601.5]])
def test_read_hits_day_fractions_raises(read_csv_hits, times_s):
    with pytest.raises(InputError, match=r"fractions of a day.*86400"):
        read_csv_hits("time\n" + "".join(f"{time_s / 86400:.6E}\n" for time_s in times_s))


def test_read_hits_times_in_first_second_are_accepted(read_csv_hits):
    assert read_csv_hits("time\n0\n0.4\n0.9\n") == [Hit(0), Hit(12), Hit(27)]
    assert read_csv_hits("time\n0.1\n") == [Hit(3)]
    assert read_csv_hits("time\n0\n0.033\n") == [Hit(0), Hit(1)]


def test_read_hits_captions_at_different_fps_uses_start_s(read_csv_hits):
    assert read_csv_hits("frame,start_s,video_duration_s\n90,1.5,14.0\n") == [Hit(45)]
    corrected_csv = "frame,start_s,video_duration_s\n30,1,14\n62,2,14\n90,3,14\n"
    assert read_csv_hits(corrected_csv) == [Hit(30), Hit(62), Hit(90)]
    with pytest.raises(InputError, match=r"made on a video of 20\.00 s"):
        read_csv_hits("frame,start_s,video_duration_s\n90,1.5,20.0\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time\n2.00\n2.01\n", r"row 3: the hit on frame 60 has time_s 2\.01, but 2\.0 in .*row 2"),
        ("frame,type\n5,Smash\n5,Block\n", "row 3: the hit on frame 5 has shot_type 'block', but 'smash'"),
        ("time\n0:02\n0:03\n0:03\n", "row 4: the time '0:03' is also in an earlier row"),
    ],
)
def test_read_hits_distinct_hits_on_one_frame_raises(read_csv_hits, text, message):
    with pytest.raises(InputError, match=message):
        read_csv_hits(text)


@pytest.mark.parametrize(("heading", "expected"), [("Sied", "side"), ("plyer", "player"), ("vidoe", "video")])
def test_read_hits_misspelled_column_suggests_name(read_csv_hits, heading, expected):
    with pytest.raises(InputError, match=f"misspelling of {expected}"):
        read_csv_hits(f"frame,{heading}\n5,top\n")


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("rally,corect_winner,correct_score", "correct_winner"),
        ("rally,corect_winner,correct_winner", "correct_winner"),
        ("rally,Corect Winner,note", "correct_winner"),
        ("rally,correct_scroe,correct_winner", "correct_score"),
        ("rally,ingore,correct_winner", "ignore"),
    ],
)
def test_read_corrections_misspelled_column_suggests_name(tmp_path, header, expected):
    (tmp_path / "a.csv").write_text(f"{header}\n3,Ann,\n")
    with pytest.raises(InputError, match=rf"(expected|misspelling of) {expected}[.?]"):
        read_corrections(tmp_path / "a.csv")


def test_read_corrections_workbook_ignores_extra_columns(tmp_path):
    rows = [
        ["rally", "winner", "notes", "correct_score", "ignore"],
        [3, "Bo", "11,9", "2 to 1"],
        [4, *[None] * 3, True],
    ]
    corrections = read_corrections(write_workbook(tmp_path / "a.xlsx", rows))
    assert [(c.rally, c.winner, c.score, c.ignore) for c in corrections] == [
        (3, None, (2, 1), False),
        (4, None, None, True),
    ]


def test_read_hits_captions_with_corrected_frames_uses_frame_column(read_csv_hits):
    rows = "32,1.0,14\n63,2.033,14\n93,3.067,14\n"
    assert read_csv_hits(f"frame,start_s,video_duration_s\n{rows}") == [Hit(32), Hit(63), Hit(93)]


def test_read_hits_early_captions_at_similar_fps_uses_start_s(read_csv_hits):
    rows = "".join(f"{frame},{frame / 25},14\n" for frame in (13, 27, 41))
    assert read_csv_hits(f"frame,start_s,video_duration_s\n{rows}") == [Hit(16), Hit(32), Hit(49)]


@pytest.mark.parametrize("note", ["Position", "Frame"])
@pytest.mark.parametrize("time_cell", ["2.5", "0:02.5"])
def test_read_hits_note_equal_to_column_name_is_parsed_as_data(read_csv_hits, note, time_cell):
    assert read_csv_hits(f"Time,Fault\n1.5,Footwork\n{time_cell},{note}\n4,\n") == [
        Hit(45),
        Hit(75),
        Hit(120),
    ]
