"""The sentences and subtitles that `commentate` writes for logs of other leagues and for long chains."""

from itertools import pairwise

import av
import numpy as np
import pytest
import srt

from courtside_core.records import Commentary
from courtside_core.video_writer import write_video
from courtside_core.writers import read_records

HEADER = "period,clock,teamTricode,personId,playerNameI,location,scoreHome,scoreAway,description\n"


@pytest.fixture
def commentate(cli, tmp_path):
    """Run the command on log rows, with a clock that runs from 10:00 and stops at 9:30 from 30 to 50 s."""
    write_video(tmp_path / "game.mp4", [np.zeros((16, 16, 3), np.uint8)] * 70, 1)
    rows = "".join(f"{time_s},1,{600 - min(time_s, max(30, time_s - 20))}\n" for time_s in range(70))
    (tmp_path / "clock.csv").write_text(f"time_s,period,clock_s\n{rows}")

    def run_command(*log_rows):
        (tmp_path / "log.csv").write_text(HEADER + "\n".join(log_rows))
        options = ["--pbp", tmp_path / "log.csv", "--clock", tmp_path / "clock.csv"]
        options += [part for name in ("a.jsonl", "a.srt", "a.mp4") for part in ("--out", tmp_path / name)]
        assert cli("commentate", tmp_path / "game.mp4", *options).code == 0
        return read_records(tmp_path / "a.jsonl", Commentary)

    return run_command


def test_commentate_self_rebound_and_team_violation_use_neutral_wording(commentate):
    lines = commentate(
        "1,9:55,FOX,11,N. Reyes,h,0,0,MISS N. Reyes 4' Hook Shot",
        "1,9:53,FOX,11,N. Reyes,h,0,0,N. Reyes REBOUND (Off:1 Def:0)",
        "1,9:30,JAY,,,v,0,0,JAY shot clock Team TURNOVER",
    )
    assert [line.text for line in lines] == [
        "N. Reyes misses a hook two-pointer. "
        "N. Reyes grabs the offensive rebound after missing the hook two-pointer.",
        "A shot clock violation is called on JAY.",
    ]


def test_commentate_putback_chain_at_end_of_video_loses_no_text(commentate, tmp_path):
    putback_rows = [
        "1,9:14,FOX,11,N. Reyes-Amadi Jr.,h,0,0,N. Reyes-Amadi Jr. REBOUND (Off:1 Def:0)",
        "1,9:14,FOX,11,N. Reyes-Amadi Jr.,h,0,0,MISS N. Reyes-Amadi Jr. tip Layup",
    ]
    lines = commentate(
        "1,9:15,FOX,12,T. da Costa,h,0,0,MISS T. da Costa 25' 3PT",
        *putback_rows,
        *(row.replace("9:14", "9:13").replace("Off:1", "Off:2") for row in putback_rows),
        "1,9:12,JAY,21,G. Bello,v,0,0,G. Bello REBOUND (Off:0 Def:1)",
    )
    cues = list(srt.parse((tmp_path / "a.srt").read_text()))
    assert " ".join(cue.content for cue in cues).split() == " ".join(line.subtitle for line in lines).split()
    assert all(1 <= (cue.end - cue.start).total_seconds() <= 7 for cue in cues)
    assert all(previous_cue.end <= next_cue.start for previous_cue, next_cue in pairwise(cues))
    assert cues[-1].end.total_seconds() == 70
    with av.open(str(tmp_path / "a.mp4")) as container:
        texts = [bytes(packet)[2:].decode() for packet in container.demux(subtitles=0) if packet.size > 2]
    assert texts == [cue.content for cue in cues]
