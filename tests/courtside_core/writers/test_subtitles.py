"""Every cue has at most two lines of 42 characters, lasts 1 to 7 s, and splits no name."""

import math
from itertools import accumulate, pairwise

import av
import numpy as np
import pytest
import srt
from hypothesis import given
from hypothesis import strategies as st

from courtside_core import Video
from courtside_core.records import Commentary, Shot
from courtside_core.video_writer import write_video
from courtside_core.writers.clips import cut_clips
from courtside_core.writers.formats import SrtFormat
from courtside_core.writers.subtitle_layout import paginate_text
from courtside_core.writers.subtitles import SubtitleCue, SubtitleScheduler

NAMES = ("I. da Luz", "Tavi Quill Jr.", "U. O'Reed-Hale", "K. Marsh (OWL #12)", "Ana van der Vale Soto")
SENTENCES = (
    "{} misses a step back three-pointer.",
    "{} grabs the offensive rebound after {}'s missed driving finger roll layup two-pointer.",
    "{} commits a foul.",
    "Jump ball between {} and {}, {} recovers the tip.",
)
SCORE = "OWL 105 - ELK 98"


def build_commentary(emitted_s, text, players=NAMES):
    return Commentary(
        emitted_s - 5, emitted_s, emitted_s, "foul", None, players, None, text, team="ELK", score=SCORE
    )


def build_shot(start_s, side="top", shot_type="drive", player=None, text=""):
    return Shot(0, start_s, start_s + 0.5, 0, side, shot_type, None, text, player=player)


def build_cues(records, duration_s=math.inf):
    scheduler = SubtitleScheduler(duration_s)
    return [cue for record in records for cue in scheduler.add_record(record)] + scheduler.flush_cues()


def assert_valid_cues(cues, records):
    lines = [line for cue in cues for line in cue.text.split("\n")]
    assert all(0 < len(line) <= 42 for line in lines)
    assert all(cue.text.count("\n") <= 1 and 1000 <= cue.end_ms - cue.start_ms <= 7000 for cue in cues)
    assert all(0 <= first.start_ms < first.end_ms <= second.start_ms for first, second in pairwise(cues))
    expected = " ".join(record.subtitle for record in records)
    assert [word for word in " ".join(lines).split() if word != "/"] == expected.split()
    for phrase in (*NAMES, SCORE, "Far player", "Near player"):
        assert sum(line.count(phrase) for line in lines) == expected.count(phrase)


def write_black_video(path, duration_s):
    write_video(path, [np.zeros((16, 16, 3), np.uint8)] * duration_s, 1)
    return path


sentences = st.builds(str.format, st.sampled_from(SENTENCES), *[st.sampled_from(NAMES)] * 3)
texts = st.lists(sentences, min_size=1, max_size=6).map(" ".join)


@given(st.lists(st.tuples(st.floats(0, 30), texts), min_size=1, max_size=6), st.none() | st.floats(0, 20))
def test_subtitle_scheduler_any_commentary_returns_valid_cues(events, remaining_s):
    times_s = list(accumulate((gap_s for gap_s, _ in events), initial=60))[1:]
    records = [build_commentary(time_s, text) for time_s, (_, text) in zip(times_s, events, strict=True)]
    duration_s = math.inf if remaining_s is None else times_s[-1] + remaining_s
    cues = build_cues(records, duration_s)
    assert_valid_cues(cues, records)
    if remaining_s is None:
        starts_ms = [cue.start_ms for cue in cues if cue.text.startswith("ELK:")]
        assert all(ms >= round(1000 * time_s) for ms, time_s in zip(starts_ms, times_s, strict=True))
    elif len(cues) < 25:
        assert cues[-1].end_ms <= 1000 * duration_s


@given(
    st.lists(st.tuples(st.floats(0, 3), st.sampled_from([None, *NAMES]), st.sampled_from(["", "straight"])))
)
def test_subtitle_scheduler_any_shots_returns_valid_cues(events):
    times_s = accumulate(gap_s for gap_s, _, _ in events)
    shots = [
        build_shot(time_s, "top", "flick_serve", player, text)
        for time_s, (_, player, text) in zip(times_s, events, strict=True)
    ]
    assert_valid_cues(build_cues(shots), shots)


@given(st.lists(st.floats(0.3, 2), max_size=30))
def test_subtitle_scheduler_fast_rally_shows_each_shot_when_played(gaps_s):
    shots = [build_shot(time_s, player=f"P{index}") for index, time_s in enumerate(accumulate(gaps_s))]
    cues = build_cues(shots)
    for shot in shots:
        (cue,) = (cue for cue in cues if f"{shot.player}:" in cue.text)
        assert cue.start_ms <= round(1000 * shot.start_s) < min(cue.end_ms, cue.start_ms + 1000)


def test_subtitle_scheduler_shots_within_one_second_are_merged():
    shots = [
        build_shot(2, "top", "smash"),
        build_shot(2.4, "bottom", "block"),
        build_shot(3.2, "top", "lift"),
    ]
    assert build_cues(shots) == [
        SubtitleCue(2000, 3200, "Far player: smash\nNear player: block"),
        SubtitleCue(3200, 4200, "Far player: lift"),
    ]


def test_subtitle_scheduler_simultaneous_commentary_is_queued_at_readable_rate():
    text = "I. da Luz misses a step back three-pointer."
    cues = build_cues([build_commentary(time_s, text) for time_s in (10, 10, 10.5, 40)])
    assert [cue.start_ms for cue in cues] == [10_000, 13_350, 16_700, 40_000]
    assert all(len(cue.text) <= 20 * (cue.end_ms - cue.start_ms) / 1000 for cue in cues)


def test_subtitle_scheduler_sustained_backlog_bounds_delay():
    records = [build_commentary(2 * index, SENTENCES[0].format(NAMES[0])) for index in range(100)]
    delays_s = [cue.start_ms / 1000 - 2 * index for index, cue in enumerate(build_cues(records))]
    assert max(delays_s) == 20


def test_paginate_text_several_sentences_breaks_at_sentence_ends():
    text = "T. Quill Jr. makes a cutting layup two-pointer, assisted by B. Marsh. K. Marsh commits a foul."
    assert paginate_text(text, ["Tavi Quill Jr.", "Bram Marsh"]) == [
        "T. Quill Jr. makes a cutting layup\ntwo-pointer, assisted by B. Marsh.",
        "K. Marsh commits a foul.",
    ]


def test_paginate_text_overlong_word_keeps_every_character():
    assert paginate_text("x" * 100) == ["x" * 42 + "\n" + "x" * 42, "x" * 16]


def test_srt_commentary_at_end_of_video_ends_with_video(tmp_path):
    record = build_commentary(11, " ".join(sentence.format(*NAMES) for sentence in SENTENCES[:2]))
    subtitle_format = SrtFormat(Commentary, write_black_video(tmp_path / "a.mp4", 12))
    cues = list(srt.parse(subtitle_format.format_record(record) + subtitle_format.format_footer()))
    assert " ".join(cue.content for cue in cues).split() == record.subtitle.split()
    assert cues[0].start.total_seconds() >= record.start_s
    assert cues[-1].end.total_seconds() == 12


def test_cut_clips_long_title_is_wrapped_and_displayed_for_seven_seconds(tmp_path):
    with Video(write_black_video(tmp_path / "a.mp4", 12)) as video:
        cut_clips(tmp_path / "reel.mp4", video, [range(12)], ["Rally 12, game 1, 7-5: won by Ana Vale Soto"])
    with av.open(str(tmp_path / "reel.mp4")) as container:
        (packet,) = (packet for packet in container.demux(subtitles=0) if packet.size > 2)
        assert bytes(packet)[2:] == b"Rally 12, game 1, 7-5:\nwon by Ana Vale Soto"
        assert float(packet.duration * packet.time_base) == pytest.approx(7)
