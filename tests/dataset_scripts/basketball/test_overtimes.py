"""Multiple overtimes that the scoreboard all displays as `OT`."""

from dataclasses import replace

import numpy as np
import pytest

from courtside_core.errors import InputError
from courtside_core.video_writer import write_video
from dataset_scripts.basketball.alignment import align
from dataset_scripts.basketball.clock import read_clock_file
from dataset_scripts.basketball.periods import load_periods
from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay
from modeling_nbastream.facts import Play
from modeling_nbastream.text.roster import Roster
from tests.utils.scoreboard_videos import (
    ScoreboardGraphic,
    build_blank_rows,
    build_hidden_clock,
    build_running_clock,
    build_stopped_clock,
    filter_displayed_clock,
    write_broadcast,
)
from tests.utils.simulated_broadcast import SimulatedBroadcast


def build_log(last_period, play_type="shot"):
    """Build a log with a play every 25 s from the fourth quarter on, at different clocks in each period."""
    fields = ("layup", 2, True) if play_type == "shot" else ("personal foul",)
    plays = [
        LoggedPlay((100 * period + index,), period, clock_s, None, Play(play_type, "O. Ball", *fields), 0, 0)
        for period in range(4, last_period + 1)
        for index, clock_s in enumerate(range(310 - 5 * period, 0, -25))
    ]
    return GameLog(None, None, None, tuple(plays), Roster())


def relabel_overtime_rows(rows, first_period=4):
    """Return the rows from `first_period` on, with every overtime labeled as period 5."""
    start_s = next(row.time_s for row in rows if row.period == first_period)
    return [replace(row, period=row.period and min(row.period, 5)) for row in rows if row.time_s >= start_s]


def filter_unnumbered_overtimes(displayed):
    return filter_displayed_clock([(period and min(period, 5), clock_s) for period, clock_s in displayed])


def assert_true_times(alignment, broadcast, log, periods):
    assert [event.chain.plays[0] for event in alignment.events] == [
        play for play in log.plays if play.period in periods
    ]
    for event in alignment.events:
        assert event.times_s[0] == pytest.approx(broadcast.true_times_s[id(event.chain.plays[0])], abs=1)


def test_filter_live_clock_condensed_overtimes_are_numbered():
    displayed_rows = build_running_clock(4, 8, 9)
    for period in (5, 6, 7):
        displayed_rows += (
            build_hidden_clock(2)
            + build_stopped_clock(period, 300, 2)
            + build_running_clock(period, 300, 12)
            + build_running_clock(period, 8, 9)
        )
    assert filter_unnumbered_overtimes(displayed_rows) == displayed_rows


@pytest.mark.parametrize(("first_s", "second_s"), [(120, 201), (20, 15)])
def test_filter_live_clock_overtime_without_tip_off_is_numbered(first_s, second_s):
    displayed_rows = (
        build_running_clock(5, first_s, first_s + 1)
        + build_hidden_clock(30)
        + build_running_clock(6, 200.9, second_s)
    )
    assert filter_unnumbered_overtimes(displayed_rows) == displayed_rows


def test_filter_live_clock_highlights_after_overtime_are_removed():
    overtime = build_running_clock(5, 300, 301) + build_hidden_clock(300)
    highlights = (
        build_running_clock(5, 285.9, 8) + build_running_clock(5, 130.9, 8) + build_running_clock(5, 6, 5)
    )
    assert filter_unnumbered_overtimes(overtime + highlights) == overtime + build_blank_rows(highlights)
    second_overtime = build_hidden_clock(5) + build_running_clock(6, 300, 301)
    assert (
        filter_unnumbered_overtimes(overtime + highlights + second_overtime)
        == overtime + build_blank_rows(highlights) + second_overtime
    )


def test_filter_live_clock_ot_label_before_clock_reset_is_first_overtime():
    displayed_rows = (
        build_running_clock(4, 8, 9)
        + build_running_clock(4, 20, 3)
        + build_stopped_clock(5, 0, 100)
        + build_running_clock(5, 300, 30)
    )
    assert filter_displayed_clock(displayed_rows)[-1] == displayed_rows[-1]


@pytest.mark.parametrize(("last_period", "play_type"), [(6, "shot"), (7, "foul")])
def test_align_overtimes_displayed_as_ot_assigns_each_play_to_its_period(last_period, play_type):
    log = build_log(last_period, play_type)
    broadcast = SimulatedBroadcast(log, noisy=True)
    assert_true_times(align(log, relabel_overtime_rows(broadcast.rows)), broadcast, log, range(4, 8))
    assert_true_times(align(log, relabel_overtime_rows(broadcast.rows, 5)), broadcast, log, range(5, 8))


def test_align_ambiguous_ot_clip_requires_period():
    log = build_log(6)
    broadcast = SimulatedBroadcast(log)
    rows = relabel_overtime_rows(broadcast.rows, 6)
    with pytest.raises(InputError, match=r"log has 2 overtimes.*--period OT1 or --period OT2"):
        align(log, rows)
    assert_true_times(align(log, rows, period=6), broadcast, log, [6])


def test_align_ot_clip_with_whistles_identifies_overtime():
    log = build_log(7, "foul")
    broadcast = SimulatedBroadcast(log)
    assert_true_times(align(log, relabel_overtime_rows(broadcast.rows, 6)), broadcast, log, [6, 7])
    with pytest.raises(InputError, match="another game or period"):
        align(log, relabel_overtime_rows(broadcast.rows, 7), period=5)


def test_clock_command_overtimes_displayed_as_ot_writes_each_period(cli, tmp_path):
    displayed_rows = (
        build_running_clock(5, 6, 7) + build_stopped_clock(6, 300, 2) + build_running_clock(6, 300, 8)
    )
    scoreboard = ScoreboardGraphic(periods=("1ST", "2ND", "3RD", "4TH", "OT", "OT"))
    video = write_broadcast(tmp_path / "game.mp4", displayed_rows, scoreboard)
    assert cli("clock", video, "--out", tmp_path / "clock.csv").code == 0
    assert [(row.period, row.clock_s) for row in read_clock_file(tmp_path / "clock.csv")] == displayed_rows


def test_dataset_nba_pbp_overtimes_displayed_as_ot_writes_both_periods(cli, tmp_path):
    (tmp_path / "log.csv").write_text(
        "period,clock,team,description\n5,4:50,ELK,O. Ball Layup (2 PTS)\n6,4:40,OWL,K. Marsh DUNK (2 PTS)\n"
    )
    rows = "".join(f"{time_s},OT,{max(300 - time_s % 320, 0)}\n" for time_s in range(640))
    (tmp_path / "clock.csv").write_text(f"time_s,period,clock_s\n{rows}")
    write_video(tmp_path / "game.mp4", [np.zeros((16, 16, 3), np.uint8)] * 64, 0.1)
    options = ["--video", tmp_path / "game.mp4", "--clock", tmp_path / "clock.csv"]
    result = cli("dataset", "nba-pbp", tmp_path / "log.csv", tmp_path / "out", *options)
    assert "spans of video for which the log has no plays" in result.out
    periods = load_periods(tmp_path / "out", "train")
    assert [(period.period, period.events[0].end_s) for period in periods] == [(5, 12), (6, 342)]
