"""Alignment of logs that cover only part of a video, and of videos that contain only part of a stoppage."""

from dataclasses import replace

import pytest

from courtside_core.errors import InputError
from dataset_scripts.basketball.alignment import align
from dataset_scripts.basketball.clock import ClockRow, read_clock_file
from dataset_scripts.basketball.clock.clock_file import write_clock_file
from dataset_scripts.basketball.play_by_play import read_game_log
from modeling_nbastream.wording import describe
from tests.utils.simulated_broadcast import (
    BASKET,
    FOUL,
    FREE_THROW,
    SimulatedBroadcast,
    build_clock_rows,
    build_log_from_plays,
)

# Three quarters without stoppages: each row has time_s = 720 * period - clock_s.
ROWS = [ClockRow(time_s, time_s // 720 + 1, 720 - time_s % 720) for time_s in range(3 * 720)]
FIRST_THROW, SECOND_THROW = (replace(FREE_THROW, action=f"free throw {index} of 2") for index in (1, 2))


def build_log(is_logged):
    """Build a log with a basket every 20 s of ROWS, at the video times for which `is_logged` is true."""
    rows = [row for row in ROWS[10::20] if is_logged(row.time_s)]
    return build_log_from_plays(*((row.clock_s, BASKET, {"period": row.period}) for row in rows))


def describe_free_throws(alignment):
    return [describe(event.chain.facts) for event in alignment.events if event.estimated]


@pytest.mark.parametrize(
    ("is_logged", "expected"),
    [
        (lambda time_s: True, []),
        (lambda time_s: time_s < 1000, ["991.0 s to 2159.0 s of the video (Q2 7:29 to Q3 0:01)"]),
        (lambda time_s: time_s < 2120, ["2111.0 s to 2159.0 s of the video (Q3 0:49 to Q3 0:01)"]),
        (lambda time_s: time_s > 800, ["0.0 s to 809.0 s of the video (Q1 12:00 to Q2 10:31)"]),
        (lambda time_s: time_s // 720 != 1, ["720.0 s to 1439.0 s of the video (Q2 12:00 to Q2 0:01)"]),
        (lambda time_s: not 100 < time_s < 300, ["91.0 s to 309.0 s of the video (Q1 10:29 to Q1 6:51)"]),
    ],
)
def test_align_incomplete_log_reports_exact_spans(is_logged, expected, caplog):
    alignment = align(build_log(is_logged), ROWS)
    assert list(map(str, alignment.unlogged)) == expected
    assert all(f"The log has no plays for {span}" in caplog.text for span in expected)
    assert caplog.text.count("The log has no plays") == len(expected)


def test_align_period_option_ignores_gaps_in_other_periods():
    assert align(build_log(lambda time_s: time_s < 1000), ROWS, period=1).unlogged == ()


def test_align_complete_real_log_reports_no_span(real_data):
    log = read_game_log(real_data / "nba_pbp" / "v3_0022400001.json")
    assert align(log, SimulatedBroadcast(log).rows[::5]).unlogged == ()


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ([(5, 705, 700), (6, 700, 700)], []),
        ([(5, 705, 700), (30, 700, 700)], ["O. Ball makes free throw 1 of 2."]),
        ([(10, 700, 700), (8, 700, 692)], ["O. Ball makes free throw 2 of 2."]),
        ([(3, 700, 700), (8, 700, 692)], []),
        ([(8, 700, 700)], ["O. Ball makes a free throw."]),
    ],
)
def test_align_partial_stoppage_returns_only_visible_free_throws(segments, expected):
    log = build_log_from_plays((700, FOUL), (700, FIRST_THROW), (700, SECOND_THROW), (695, BASKET))
    assert describe_free_throws(align(log, build_clock_rows(*segments))) == expected


def test_align_clip_within_stoppage_has_unknown_score():
    log = build_log_from_plays((700, FOUL), (700, FIRST_THROW), (700, SECOND_THROW))
    (event,) = align(log, build_clock_rows((8, 700, 700))).events
    assert not event.chain.plays[0].score_known


def test_align_clip_ending_in_stoppage_uses_wall_clock():
    plays = zip((FOUL, FIRST_THROW, SECOND_THROW), (1000, 1012, 1100), strict=True)
    log = build_log_from_plays(*((700, play, {"wall_s": wall_s}) for play, wall_s in plays))
    events = align(log, build_clock_rows((5, 705, 700), (60, 700, 700))).events
    assert [event.times_s[0] for event in events] == pytest.approx([5, 17], abs=0.6)


def test_align_few_whistles_all_contradicted_raises():
    rows = build_clock_rows((10, 710, 700), (5, 700, 700), (20, 700, 680), (5, 680, 680), (10, 680, 670))
    with pytest.raises(InputError, match="0 of 2 fouls"):
        align(build_log_from_plays((705, FOUL), (690, FOUL)), rows)


def test_align_one_of_two_stoppages_undetected_accepts_log():
    rows = build_clock_rows((10, 710, 700), (5, 700, 700), (20, 700, 680), (5, 680, 680), (10, 680, 670))
    events = align(build_log_from_plays((700, FOUL), (690, FOUL)), rows).events
    assert [event.times_s[0] for event in events] == pytest.approx([10, 25], abs=1)


def test_commentate_generated_clock_file_of_shorter_video_is_rejected(cli, game, tmp_path):
    clock_path = tmp_path / "clock.csv"
    write_clock_file(clock_path, read_clock_file(game.clock)[:1000])
    arguments = ["commentate", game.video, "--pbp", game.log, "--clock", clock_path]
    result = cli(*arguments)
    assert (result.code, result.out) == (3, "")
    last_time_s = result.err.split("time_s")[1].split()[0]
    clock_path.write_text(f"{clock_path.read_text()}{last_time_s},,,1\n")
    assert cli(*arguments).code == 0
