"""Filtering of raw clock values, and parsing of clock and period words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataset_scripts.basketball.clock.recognition import iter_clock_words, iter_period_words
from tests.utils.scoreboard_videos import (
    build_blank_rows,
    build_hidden_clock,
    build_running_clock,
    build_stopped_clock,
    filter_displayed_clock,
)


@pytest.mark.parametrize("misread", [(1, 100.0), (1, 700.0), (4, 95.0), (1, 490.0)])
def test_filter_live_clock_misread_does_not_affect_later_rows(misread):
    earlier_rows, later_rows = build_running_clock(1, 500.9, 5), build_running_clock(1, 494.9, 9)
    assert (
        filter_displayed_clock(
            [*earlier_rows, *build_hidden_clock(0.4), misread, *build_hidden_clock(0.4), *later_rows]
        )
        == earlier_rows + build_hidden_clock(1) + later_rows
    )


def test_filter_live_clock_flicker_in_stopped_clock_is_corrected():
    assert filter_displayed_clock(
        build_stopped_clock(1, 469, 2) + build_stopped_clock(1, 468, 0.4) + build_stopped_clock(1, 469, 9)
    ) == build_stopped_clock(1, 469, 11.4)


def test_filter_live_clock_more_legible_replay_is_removed():
    live_rows = (
        build_running_clock(1, 710.9, 4)
        + build_hidden_clock(2)
        + build_running_clock(1, 704.9, 4)
        + build_stopped_clock(1, 700, 2)
    )
    replay, resumed_rows = build_running_clock(1, 710.9, 20, speed=0.5), build_stopped_clock(1, 700, 3)
    assert (
        filter_displayed_clock(live_rows + replay + resumed_rows)
        == live_rows + build_blank_rows(replay) + resumed_rows
    )


def test_filter_live_clock_frozen_replay_is_removed():
    live_rows, replay, resumed_rows = (
        build_running_clock(1, 200.9, 8),
        build_stopped_clock(1, 197, 12),
        build_running_clock(1, 193.9, 5),
    )
    assert (
        filter_displayed_clock(live_rows + replay + resumed_rows)
        == live_rows + build_blank_rows(replay) + resumed_rows
    )


def test_filter_live_clock_pregame_and_halftime_highlights_are_removed():
    other_game, recap = build_running_clock(4, 12, 6), build_running_clock(1, 300.9, 8)
    second_quarter, third_quarter = build_running_clock(2, 30, 31), build_running_clock(3, 720.9, 20)
    assert (
        filter_displayed_clock(other_game + second_quarter + recap + third_quarter)
        == build_blank_rows(other_game) + second_quarter + build_blank_rows(recap) + third_quarter
    )


@pytest.mark.parametrize(("overrun_stopped_s", "correction_stopped_s"), [(0, 3), (30, 20)])
def test_filter_live_clock_correction_removes_overrun_seconds(overrun_stopped_s, correction_stopped_s):
    live_rows, overrun = (
        build_running_clock(4, 20, 7.2),
        build_running_clock(4, 12.8, 2) + build_stopped_clock(4, 11, overrun_stopped_s),
    )
    resumed_rows = build_stopped_clock(4, 13, correction_stopped_s) + build_running_clock(
        4, 13, 2.2 if overrun_stopped_s else 6
    )
    assert (
        filter_displayed_clock(live_rows + overrun + resumed_rows)
        == live_rows + build_blank_rows(overrun) + resumed_rows
    )


def test_filter_live_clock_forward_cuts_are_kept():
    displayed_rows = (
        build_running_clock(1, 700.9, 6) + build_running_clock(1, 400.9, 6) + build_running_clock(3, 650.9, 6)
    )
    assert filter_displayed_clock(displayed_rows) == displayed_rows


def test_filter_live_clock_unread_period_is_inferred_from_reset():
    second_quarter, third_quarter = build_running_clock(2, 5, 6), build_running_clock(3, 720.9, 6)
    assert (
        filter_displayed_clock(second_quarter + [(None, clock_s) for _, clock_s in third_quarter])
        == second_quarter + third_quarter
    )


@given(
    st.lists(
        st.tuples(st.integers(1, 6), st.floats(0, 720), st.integers(1, 12), st.sampled_from([0, 0.5, 1]))
    )
)
def test_filter_live_clock_any_input_is_monotonic(segments):
    displayed_rows = [
        row for segment in segments for row in build_running_clock(*segment)
    ] + build_hidden_clock(1)
    game_times = [(period, -clock_s) for period, clock_s in filter_displayed_clock(displayed_rows) if period]
    assert game_times == sorted(game_times)
    assert bool(game_times) == bool(segments)


@pytest.mark.parametrize(
    ("line", "periods", "clocks"),
    [
        ("1ST 6:18 :12", [1], [378]),
        ("1ST6:1812", [1], [378]),
        ("Q112:00", [1], [720]),
        ("Q11:23", [1], [83]),
        ("Q441.2", [4], [41.2]),
        ("4TH QTR :09.4", [4], [9.4]),
        ("97 00:51.6 2OT", [6], [51.6]),
        ("BBB 98 :02.5", [], [2.5]),
        ("OT2:10", [5], [130]),
        ("OT2 2:10", [6], [130]),
        ("GTH 2:42 6", [4], [162]),
        ("QTR 3 10:05", [3], [605]),
        ("EAST NORTH SHOT BOTH :24", [], []),
        ("8:00 PM ET 47.5% $9.9", [], []),
    ],
)
def test_iter_words_text_line_yields_periods_and_clocks(line, periods, clocks):
    assert [word.value for word in iter_period_words(line)] == periods
    assert [word.value for word in iter_clock_words(line)] == clocks
