import csv
import errno
import json
import os
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import srt
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from courtside_core.errors import FormatVersionError, InputError, OutputError
from courtside_core.records import Commentary, Shot
from courtside_core.writers import open_writers, read_records

SMASH = Shot(30, 1.1, 2.5, 0, "top", "smash", 0.9, "A cross court smash.", 1, "Axelsen", 640.5, 212.0)
NET_SHOT = Shot(55, 2.0, 2.5, 0, "bottom", "net_shot", None, "The near player plays to the net.")
SPECIAL_NAMES = ["<i>Li</i>", "a --> b", r"{\an8}Li", "two\n\nlines", "=1+1", "'=x", "O'Neal Jr.", "A&amp;B"]


def write_shots(paths, shots, **options):
    with open_writers(paths, record_type=Shot, **{"video": None, **options}) as writers:
        for shot in shots:
            writers.write(shot)


def unescape_markup(text):
    """Return SRT text as it is displayed: without word joiners, and with ASCII braces."""
    return text.translate({0x2060: None, 0xFF5B: "{", 0xFF5D: "}"})


def get_letters(text):
    """Return the visible characters of `text`, without the separator between shots."""
    return "".join(letter for letter in unescape_markup(text) if letter.isprintable() and letter not in " /")


def read_srt(path):
    cues = srt.parse(path.read_text(encoding="utf-8"))
    return [
        (cue.start.total_seconds(), cue.end.total_seconds(), unescape_markup(cue.content)) for cue in cues
    ]


def read_vtt(path):
    def convert_to_seconds(timestamp):
        return round(
            (timestamp.hours * 60 + timestamp.minutes) * 60
            + timestamp.seconds
            + timestamp.milliseconds / 1000,
            3,
        )

    cues = webvtt.read(str(path))
    return [(convert_to_seconds(cue.start_time), convert_to_seconds(cue.end_time), cue.text) for cue in cues]


@pytest.mark.parametrize(
    ("changes", "subtitle"),
    [
        ({}, "Axelsen: smash, cross-court"),
        ({"text": "Hit Straight down the line."}, "Axelsen: smash, straight"),
        ({"text": "Answers a straight lift cross-court."}, "Axelsen: smash"),
        ({"text": "Straightens up across court.", "player": None}, "Far player: smash"),
        ({"text": "", "player": None, "side": "bottom", "shot_type": None}, "Near player: shot"),
        ({"text": "", "player": None, "side": None, "shot_type": "net_shot"}, "Net shot"),
        ({"text": "", "player": "x" * 99}, "x" * 37 + "...: smash"),
    ],
)
def test_shot_subtitle_any_fields_returns_short_text(changes, subtitle):
    assert replace(SMASH, **changes).subtitle == subtitle


def test_open_writers_all_text_formats_writes_each_file(tmp_path):
    directory = tmp_path / "new"
    write_shots(
        [directory / name for name in ("a.jsonl", "a.CSV", "a.srt", "a.Vtt", "a.srt")], [SMASH, NET_SHOT]
    )
    assert sorted(path.name for path in directory.glob("[!.]*")) == ["a.CSV", "a.Vtt", "a.jsonl", "a.srt"]
    cues = [(1.1, 3.0, "Axelsen: smash, cross-court\nNear player: net shot")]
    assert read_srt(directory / "a.srt") == read_vtt(directory / "a.Vtt") == cues
    assert json.loads((directory / "a.jsonl").read_text().splitlines()[1]) == {
        **{"frame": 55, "start_s": 2.0, "end_s": 2.5, "rally": 0, "side": "bottom", "shot_type": "net_shot"},
        **{"confidence": None, "text": NET_SHOT.text, "format_version": 1},
    }
    assert (directory / "a.CSV").read_text().splitlines()[:2] == [
        "frame,start_s,end_s,rally,side,shot_type,confidence,text,game,player,x,y,"
        "frame_width,frame_height,video_duration_s,format_version",
        "30,1.1,2.5,0,top,smash,0.9,A cross court smash.,1,Axelsen,640.5,212.0,,,,1",
    ]


def test_open_writers_no_records_writes_valid_empty_files(tmp_path):
    jsonl, table, subrip, vtt = paths = [
        tmp_path / f"a.{extension}" for extension in ("jsonl", "csv", "srt", "vtt")
    ]
    write_shots(paths, [])
    assert read_records(jsonl, Shot) == read_records(table, Shot) == read_srt(subrip) == read_vtt(vtt) == []


def test_open_writers_markup_and_formulas_are_escaped(tmp_path):
    shots = [replace(SMASH, start_s=n, player=name, x=-3.0) for n, name in enumerate(SPECIAL_NAMES)]
    write_shots([tmp_path / "a.srt", tmp_path / "a.vtt", tmp_path / "a.csv"], shots)
    for name in ("a.srt", "a.vtt"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert (text.count("-->"), text.count("<i>")) == (len(shots), 0)
    assert "{" not in (tmp_path / "a.srt").read_text(encoding="utf-8")
    with (tmp_path / "a.csv").open(newline="") as file:
        row = list(csv.DictReader(file))[4]
    assert (row["player"], row["x"]) == ("'=1+1", "-3.0")


TEXTS = (st.sampled_from(SPECIAL_NAMES) | st.text() | st.text("=+-@'<>{}\\&;,\"\r\n\t a\u2028")).map(
    str.strip
)
SHOTS = st.builds(
    Shot,
    frame=st.integers(0, 10**7),
    start_s=st.floats(0, 20_000),
    end_s=st.floats(0, 20_000),
    rally=st.integers(0, 200),
    side=st.sampled_from([None, "top", "bottom"]),
    shot_type=st.sampled_from([None, "net_shot"]),
    confidence=st.none() | st.floats(0, 1),
    text=TEXTS,
    player=TEXTS.map(lambda name: name or None),
    x=st.none() | st.floats(-5000, 5000),
)


@given(shots=st.lists(SHOTS, max_size=6))
def test_read_records_any_shots_round_trip(tmp_path_factory, shots):
    directory = tmp_path_factory.getbasetemp()
    write_shots([directory / "any.jsonl", directory / "any.csv"], shots)
    assert read_records(directory / "any.jsonl", Shot) == read_records(directory / "any.csv", Shot) == shots
    assert len((directory / "any.jsonl").read_text(encoding="utf-8").splitlines()) == len(shots)


@given(shots=st.lists(SHOTS, max_size=6))
def test_open_writers_any_shots_writes_non_overlapping_cues(tmp_path_factory, shots):
    directory = tmp_path_factory.getbasetemp()
    shots.sort(key=lambda shot: shot.start_s)
    write_shots([directory / "any.srt", directory / "any.vtt"], shots)
    for cues in (read_srt(directory / "any.srt"), read_vtt(directory / "any.vtt")):
        assert all(start < end for start, end, _ in cues)
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(cues))
        displayed_text = "".join(text for _, _, text in cues)
        assert get_letters(displayed_text) == get_letters("".join(shot.subtitle for shot in shots))


@st.composite
def draw_commentary(draw):
    time_s, text = (
        draw(st.floats(0, 30)),
        draw(TEXTS | st.text("word -", min_size=50, max_size=200).map(str.strip)),
    )
    players = draw(st.lists(st.sampled_from([*SPECIAL_NAMES[:-1], "Jokić II"]), max_size=3))
    score = draw(st.sampled_from([None, "OWL 0 - ELK 2"]))
    return Commentary(0.0, time_s, time_s, "foul", None, tuple(players), None, text, score=score)


@given(lines=st.lists(draw_commentary(), max_size=6))
def test_open_writers_any_commentary_round_trips_in_every_format(tmp_path_factory, lines):
    lines.sort(key=lambda line: line.emitted_s)
    paths = [
        tmp_path_factory.getbasetemp() / f"any.{extension}" for extension in ("jsonl", "csv", "srt", "vtt")
    ]
    with open_writers(paths, record_type=Commentary, video=None) as writers:
        for line in lines:
            writers.write(line)
    assert read_records(paths[0], Commentary) == read_records(paths[1], Commentary) == lines
    for cues in (read_srt(paths[2]), read_vtt(paths[3])):
        assert all(earlier[0] < earlier[1] <= later[0] for earlier, later in pairwise(cues))
        displayed_text = "".join(text for _, _, text in cues)
        assert get_letters(displayed_text) == get_letters("".join(line.subtitle for line in lines))


def test_open_writers_numpy_and_nan_values_round_trip(tmp_path):
    paths = [tmp_path / "a.jsonl", tmp_path / "a.csv"]
    write_shots(paths, [replace(SMASH, frame=np.int64(30), confidence=np.float32(0.5), x=np.nan)])
    for path in paths:
        assert read_records(path, Shot) == [replace(SMASH, confidence=0.5, x=None)]


def test_read_records_integer_stored_as_float_returns_int(tmp_path):
    write_shots([path := tmp_path / "a.jsonl"], [SMASH])
    path.write_text(path.read_text().replace('"game": 1', '"game": 1.0'))
    assert [repr(shot) for shot in read_records(path, Shot)] == [repr(SMASH)]


def test_open_writers_unordered_subtitles_raises(tmp_path):
    with pytest.raises(InputError, match="chronological order"):
        write_shots([tmp_path / "a.srt"], [NET_SHOT, SMASH])


@pytest.mark.parametrize("error_type", [RuntimeError, KeyboardInterrupt])
def test_open_writers_failed_run_keeps_previous_and_partial_files(tmp_path, caplog, error_type):
    paths = [tmp_path / "a.jsonl", tmp_path / "a.srt"]
    write_shots(paths, [SMASH, NET_SHOT])
    previous_contents = [path.read_bytes() for path in paths]
    with pytest.raises(error_type), open_writers(paths, record_type=Shot, video=None) as writers:
        writers.write(NET_SHOT)
        assert read_records(tmp_path / "a.partial.jsonl", Shot) == [NET_SHOT]
        raise error_type
    with pytest.raises(error_type), open_writers(paths, record_type=Shot, video=None):
        raise error_type
    assert [path.read_bytes() for path in paths] == previous_contents
    assert read_srt(tmp_path / "a.partial.srt") == [(2.0, 3.0, "Near player: net shot")]
    assert "a.partial.jsonl" in caplog.text

    write_shots(paths, [SMASH])
    assert sorted(tmp_path.glob("[!.]*")) == paths


def test_open_writers_full_disk_raises_output_error(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OutputError, match=r"a\.csv cannot be written \(No space left"):
        write_shots([tmp_path / "a.csv"], [SMASH])
    assert [path.name for path in tmp_path.iterdir()] == ["a.partial.csv"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.txt", r"Use one of \.jsonl, \.csv, \.srt, \.vtt, \.mp4"),
        ("directory.srt", "is a directory"),
        ("hits.partial.csv", "would overwrite the input"),
        ("directory.srt/../hits.partial.csv", "would overwrite the input"),
        ("new/../hits.partial.csv", "would overwrite the input"),
        ("GOOD.jsonl", "differ only in letter case"),
        ("hits.csv", "would overwrite the input"),
        ("hits.partial.csv/a.srt", "cannot be written"),
        ("good.partial.jsonl", "is the temporary file"),
        ("a.mp4", "needs a video"),
    ],
)
def test_open_writers_invalid_path_raises_on_enter(tmp_path, name, message):
    (tmp_path / "directory.srt").mkdir()
    hits = tmp_path / "hits.partial.csv"
    hits.write_text("frame\n1\n")
    paths = [tmp_path / "good.jsonl", tmp_path / name]
    with pytest.raises(OutputError, match=message):
        open_writers(paths, record_type=Shot, video=None, inputs=[hits]).__enter__()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["directory.srt", "hits.partial.csv"]


def test_open_writers_burn_in_without_mp4_raises(tmp_path):
    with pytest.raises(OutputError, match="requires a video output"):
        write_shots([tmp_path / "a.srt"], [], burn_in=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "v1.jsonl",
            '{"frame": 55, "start_s": 2.0, "end_s": 2.5, "rally": 0, "side": "bottom", "shot_type": '
            '"net_shot", "confidence": null, "text": "The near player plays to the net.", '
            '"format_version": 1}\n',
        ),
        (
            "v1.csv",
            "frame,start_s,end_s,rally,side,shot_type,confidence,text,game,player,x,y,format_version\r\n"
            "55,2.0,2.5,0,bottom,net_shot,,The near player plays to the net.,,,,,1\r\n",
        ),
    ],
)
def test_read_records_version_1_file_is_read(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_records(tmp_path / name, Shot) == [NET_SHOT]


@pytest.mark.parametrize(
    ("name", "content", "error", "message"),
    [
        ("a.jsonl", '{"other": 1, "format_version": 99}', FormatVersionError, "version 99.*Upgrade"),
        ("a.csv", "other,format_version\n1,99", FormatVersionError, "version 99.*Upgrade"),
        ("a.jsonl", '\n{"frame": 1, "sta', InputError, "line 2 is not a valid JSON object"),
        ("a.jsonl", "[" * 100_000, InputError, "line 1 is not a valid JSON object"),
        ("a.jsonl", '{"frame": "x"}', InputError, "line 1: frame is 'x'; expected an integer"),
        ("a.jsonl", '{"frame": 1}', InputError, "start_s is missing"),
        ("a.csv", "frame\n1", InputError, "no column start_s"),
        ("a.csv", "a,b\n1,2", InputError, "no column frame, start_s, .*row 1 reads 'a,b'"),
        ("a.csv", "frame,format_version\n1,1", InputError, "no column start_s"),
        ("a.srt", "", InputError, r"expected a \.jsonl, \.csv or \.xlsx"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_read_records_invalid_file_raises(tmp_path, name, content, error, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(error, match=message):
        read_records(tmp_path / name, Shot)
