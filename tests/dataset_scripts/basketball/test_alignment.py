"""Alignment of logs to clock rows."""

import math
from dataclasses import replace

import pytest

from courtside_core.errors import InputError, NoPlayError
from dataset_scripts.basketball.alignment import align
from dataset_scripts.basketball.alignment.boundaries import read_boundary_rules
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.chains import event_chains
from modeling_nbastream.facts import Play
from tests.utils.simulated_broadcast import (
    BASKET,
    FOUL,
    FREE_THROW,
    SimulatedBroadcast,
    build_clock_rows,
    build_log_from_plays,
)
from tests.utils.synthetic_logs import build_live_actions, write_json_log


@pytest.fixture
def log(tmp_path):
    return read_game_log(write_json_log(tmp_path / "log.json", build_live_actions()))


def get_event_times(alignment):
    return [time_s for event in alignment.events for time_s in event.times_s]


def compute_time_error(event, broadcast):
    pairs = zip(event.chain.plays, event.times_s, strict=True)
    return max(abs(time_s - broadcast.true_times_s[id(logged_play)]) for logged_play, time_s in pairs)


@pytest.mark.parametrize("rounding", [math.floor, math.ceil])
@pytest.mark.parametrize("noisy", [False, True])
def test_align_stoppages_replays_and_misreads_times_every_event(log, noisy, rounding):
    broadcast = SimulatedBroadcast(log, 1, noisy, rounding)
    alignment = align(log, broadcast.rows)
    assert [event.chain for event in alignment.events] == event_chains(log)
    assert alignment.periods == (1, 2)
    for event in alignment.events:
        assert event.estimated == (event.chain.facts.event_type == "free_throw")
        assert compute_time_error(event, broadcast) <= (8 if event.estimated else 1)
        assert (
            event.start_s < event.times_s[0] <= event.times_s[-1] < event.end_s <= event.times_s[-1] + 4.001
        )


def test_align_default_rules_reproduce_released_lengths(log):
    events = align(log, SimulatedBroadcast(log).rows).events
    lengths = [round(event.end_s - event.start_s, 1) for event in events if event.chain.in_dataset]
    assert lengths[:4] + lengths[5:] == [5, 7, 8.5, 5, 4, 8.5, 4, 5, 3, 3, 3, 8.5]
    assert 7.5 <= lengths[4] <= 13


def test_read_boundary_rules_table_overrides_defaults(log, tmp_path):
    path = tmp_path / "rules.csv"
    path.write_text("Event type;Length (s);Tail (s)\nJump ball;3;0,5\nsteal;;2\n")
    events = align(log, SimulatedBroadcast(log).rows, rules=read_boundary_rules(path)).events
    for event, window in ((events[0], (-2.5, 0.5)), (events[6], (-2, 2))):
        assert (event.start_s - event.times_s[0], event.end_s - event.times_s[0]) == pytest.approx(window)
    for text, message in (("dunk,3", "row 2: event_type is 'dunk'"), ("steal,-1", "from 0 to 60")):
        path.write_text(f"event_type,length_s\n{text}\n")
        with pytest.raises(InputError, match=message):
            read_boundary_rules(path)


def test_align_hidden_clock_reports_and_skips_plays(caplog):
    log = build_log_from_plays(
        (715, BASKET), (700, BASKET), (685, BASKET), (672, FOUL), (650, BASKET), (600, BASKET)
    )
    rows = build_clock_rows((15, 710, 695), (40, None, None), (10, 672, 672), (32, 672, 640))
    alignment = align(log, rows)
    assert get_event_times(alignment) == pytest.approx([10, 87], abs=0.3)
    # The foul's clock is displayed, but only long after the whistle.
    assert [logged_play.clock_s for logged_play in alignment.hidden] == [685, 672]
    assert [logged_play.clock_s for logged_play in alignment.outside] == [715, 600]
    assert "never on screen: 2\n  Q1 11:25  shot, O. Ball (number 2)" in caplog.text


def test_align_hidden_rebound_keeps_missed_shot():
    log = build_log_from_plays((700, replace(BASKET, made=False)), (695, Play("rebound", "K. Marsh")))
    alignment = align(log, build_clock_rows((11, 710, 699), (9, None, None), (10, 690, 680)))
    assert [event.chain.facts.event_type for event in alignment.events] == ["2pt_missed"]
    assert alignment.hidden == log.plays[1:]


def test_align_replay_of_segment_with_gap_uses_live_times():
    rows = build_clock_rows(
        (4, 710, 706), (2, None, None), (4, 704, 700), (3, 700, 700), (20, 710, 700), (5, 700, 700)
    )
    alignment = align(build_log_from_plays((708, BASKET), (702, BASKET), (700, FOUL)), rows)
    assert get_event_times(alignment) == pytest.approx([2, 8, 10], abs=0.5)


def test_align_teaser_before_game_is_skipped():
    rows = build_clock_rows((5, 655, 650), (10, None, None), (100, 720, 620))
    assert get_event_times(align(build_log_from_plays((700, BASKET), (652, BASKET)), rows)) == pytest.approx(
        [35, 83], abs=0.3
    )


def test_align_clock_correction_uses_corrected_times():
    rows = build_clock_rows((10, 10, 0), (30, 0, 0), (20, 3, 3), (3, 3, 0), (5, 0, 0))
    assert get_event_times(align(build_log_from_plays((3, FOUL), (1, BASKET)), rows)) == pytest.approx(
        [7, 62], abs=0.3
    )


def test_align_log_without_tenths_matches_clock_with_tenths():
    rows = build_clock_rows((10, 51.7, 41.7), (30, 41.7, 41.7), (10, 41.7, 31.7))
    assert get_event_times(align(build_log_from_plays((41, BASKET), (41, FOUL)), rows)) == pytest.approx(
        [10, 10], abs=0.3
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ([{}] * 4, [10, 90, 106, 115]),
        ([{}, {}, {"timeout_follows": True}, {}], [10, 35, 51, 115]),
        ([{"wall_s": wall_s} for wall_s in (1000, 1030, 1042, 1106)], [10, 40, 52, 115]),
        # The real stoppage is longer than the video's, so the wall-clock times are ignored.
        ([{"wall_s": wall_s} for wall_s in (1000, 1030, 1042, 1300)], [10, 90, 106, 115]),
    ],
)
def test_align_free_throws_are_distributed_over_stoppage(fields, expected):
    log = build_log_from_plays(
        *zip((700, 700, 700, 695), (FOUL, FREE_THROW, FREE_THROW, BASKET), fields, strict=True)
    )
    rows = build_clock_rows((10, 710, 700), (100, 700, 700), (10, 700, 690))
    assert get_event_times(align(log, rows)) == pytest.approx(expected, abs=0.6)


def test_align_unlabeled_periods_are_inferred(log):
    rows = SimulatedBroadcast(log).rows
    assert align(log, [replace(row, period=None) for row in rows]) == align(log, rows)
    partly_labeled_rows = [row if row.time_s < 200 else replace(row, period=None) for row in rows]
    assert align(log, partly_labeled_rows) == align(log, rows)
    first_period_rows, second_period_rows = (
        [replace(row, period=None) for row in rows if row.period == period] for period in (1, 2)
    )
    assert align(log, first_period_rows).periods == (1,)
    with pytest.raises(InputError, match="first period with --period"):
        align(log, second_period_rows)
    assert align(log, second_period_rows, period=2) == align(log, rows, period=2)


def test_align_wrong_period_or_game_raises(log):
    rows = [row for row in SimulatedBroadcast(log).rows if row.period == 1]
    with pytest.raises(InputError, match="shows period 1, but --period is 2"):
        align(log, rows, period=2)
    with pytest.raises(InputError, match="no plays in period 3"):
        align(log, rows, period=3)
    other_log = replace(
        log, plays=tuple(replace(logged_play, clock_s=logged_play.clock_s - 7) for logged_play in log.plays)
    )
    with pytest.raises(InputError, match="another game or period"):
        align(other_log, rows)


def test_align_stoppages_cut_from_video_accepts_log(log):
    alignment = align(log, build_clock_rows((160, 720, 560)))
    assert {logged_play.play.kind for logged_play in alignment.hidden} == {"free_throw"}


def test_align_no_clock_or_no_play_raises(log):
    with pytest.raises(NoPlayError, match="No game clock"):
        align(log, build_clock_rows((5, None, None)))
    with pytest.raises(NoPlayError, match="No play of the log"):
        align(log, build_clock_rows((5, 100, 95)))


@pytest.mark.parametrize("name", ["live_0022000001.json", "v2_0021900001.json", "v3_0022400001.json"])
def test_align_real_log_with_simulated_clock_is_within_one_second(real_data, name):
    log = read_game_log(real_data / "nba_pbp" / name)
    broadcast = SimulatedBroadcast(log, noisy=True)
    events = [event for event in align(log, broadcast.rows).events if event.chain.in_dataset]
    expected_count = sum(chain.in_dataset for chain in event_chains(log))
    assert sum(compute_time_error(event, broadcast) <= 1 for event in events) >= 0.98 * expected_count


def test_align_one_row_per_second_times_every_event(log):
    broadcast = SimulatedBroadcast(log, 2, noisy=True)
    events = [event for event in align(log, broadcast.rows[::5]).events if event.chain.in_dataset]
    assert len(events) == 13
    assert max(compute_time_error(event, broadcast) for event in events) <= 1.5


def test_align_live_plays_with_equal_clock_are_spaced():
    log = build_log_from_plays(
        (700, replace(BASKET, made=False)), (700, Play("rebound", "O. Ball")), (700, BASKET), (700, FOUL)
    )
    rows = build_clock_rows((10, 710, 700), (20, 700, 700), (10, 700, 690))
    assert get_event_times(align(log, rows)) == pytest.approx([10, 10.6, 11.2, 11.2], abs=0.1)
