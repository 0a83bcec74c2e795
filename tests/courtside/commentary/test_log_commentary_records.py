"""Writing of commentary records to tables, subtitles and videos."""

from dataclasses import replace

import av
import numpy as np
import pytest
import srt
import webvtt

from courtside_core import read_frames
from courtside_core.records import Commentary
from courtside_core.video_writer import write_video
from courtside_core.writers import open_writers, read_records

LONG_TEXT = (
    "I. da Luz misses a step back three-pointer. U. O'Reed-Hale grabs the rebound after I. da Luz's miss."
)
LINE = Commentary(0.0, 1.0, 1.0, "3pt_missed_rebound", None, ("=I. da Luz", "Quill, Jr."), None, LONG_TEXT)
SCORED_LINE = replace(
    LINE, players=(), period=5, clock_s=41.2, team="OWL", score="OWL 5 - ELK 3", confidence=1.0
)


def write_records(path, records, video=None, **options):
    with open_writers([path], record_type=Commentary, video=video, **options) as writers:
        for record in records:
            writers.write(record)
    return path


def build_subtitle_cues(records, tmp_path):
    return list(srt.parse(write_records(tmp_path / "game.srt", records).read_text(encoding="utf-8")))


@pytest.mark.parametrize("name", ["game.jsonl", "game.csv"])
def test_read_records_commentary_round_trips(tmp_path, name):
    assert read_records(write_records(tmp_path / name, [LINE, SCORED_LINE]), Commentary) == [
        LINE,
        SCORED_LINE,
    ]


def test_open_writers_csv_joins_players_in_one_escaped_cell(tmp_path):
    assert ',"\'=I. da Luz; Quill, Jr.",' in write_records(tmp_path / "game.csv", [LINE]).read_text()


def test_open_writers_multiline_tag_is_escaped(tmp_path):
    (cue,) = build_subtitle_cues([replace(LINE, text=f"< {'word ' * 12}>")], tmp_path)
    assert "<\N{WORD JOINER}" in cue.content


def test_open_writers_video_contains_every_subtitle_line(tmp_path):
    video = tmp_path / "black.mp4"
    write_video(video, [np.zeros((360, 640, 3), np.uint8)] * 12, 1)
    with av.open(write_records(tmp_path / "track.mp4", [SCORED_LINE], video)) as container:
        track_texts = [
            bytes(packet)[2:].decode() for packet in container.demux(subtitles=0) if packet.size > 2
        ]
    assert track_texts == [cue.content for cue in build_subtitle_cues([SCORED_LINE], tmp_path)]
    assert track_texts == [
        cue.text for cue in webvtt.read(write_records(tmp_path / "game.vtt", [SCORED_LINE]))
    ]
    is_text_row = (
        read_frames(write_records(tmp_path / "burned.mp4", [SCORED_LINE], video, burn_in=True), [2])[0].max(
            (1, 2)
        )
        > 128
    )
    assert np.count_nonzero(np.diff(is_text_row.astype(int)) == 1) == 2
