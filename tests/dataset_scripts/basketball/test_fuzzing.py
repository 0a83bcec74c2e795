"""For any input, the readers and the alignment return a valid result or raise a Courtside error."""

import math
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from courtside_core.errors import InputError, NoPlayError
from dataset_scripts.basketball.alignment import align
from dataset_scripts.basketball.clock import ClockRow, read_clock_file
from dataset_scripts.basketball.game_time import format_game_time, parse_game_clock, parse_period
from dataset_scripts.basketball.play_by_play import read_game_logs
from dataset_scripts.basketball.play_by_play.chains import event_chains
from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay, is_team_rebound
from dataset_scripts.basketball.rosters import read_roster
from modeling_nbastream.facts import Play
from modeling_nbastream.text.roster import Roster
from modeling_nbastream.wording import describe
from tests.utils.synthetic_logs import (
    ROWS,
    build_live_actions,
    build_v2_rows,
    build_v3_actions,
    write_csv_records,
    write_json_log,
)

INVALID_VALUES = [
    None,
    "",
    " ",
    "NaN",
    "-1",
    "0",
    "1e400",
    "²",
    "٣",
    "9" * 5000,
    10**30,
    -0.5,
    True,
    [],
    {"a": [1]},
]
INVALID_VALUES += [
    "00:00:00",
    "25:00:00",
    "0.00001",
    "1,234",
    "PT",
    "OT9",
    "9999-12-31T23:59:59",
    "=A1",
    "'",
    ",",
    "Jr.",
]
WORDS = sorted({word for row in ROWS for word in f"{row.live} {row.v3}".format("Marsh", "K.").split()})
WORDS += ["Double Personal -", "Double Technical - ,", "SUB:", "FOR", "(Def. 3 Sec )", "(", ")", "Heave"]
cells = st.sampled_from(INVALID_VALUES) | st.text(max_size=8) | st.text("0123456789:.,PTMS AQO'", max_size=9)
descriptions = st.lists(st.sampled_from(WORDS), min_size=1, max_size=7).map(" ".join)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


@given(st.integers(0, 12_000))
def test_parse_game_clock_generated_notations_return_same_seconds(tenths):
    minutes, seconds = tenths // 600, tenths % 600 / 10
    spellings = [
        f"{minutes}:{seconds:04.1f}",
        f"{minutes:02}:{seconds:04.1f}",
        f"{minutes or ''}:{seconds:04.1f}",
    ]
    spellings += [f"PT{minutes:02}M{seconds:05.2f}S", f"{tenths / 10}", format_game_time(1, tenths / 10)[3:]]
    spellings += [text.replace(".", ",") for text in spellings]
    assert set(map(parse_game_clock, spellings)) == {tenths / 10}


@settings(max_examples=200)
@given(cells.map(str))
def test_parse_clock_and_period_any_text_is_in_range_or_none(text):
    assert 0 <= (parse_game_clock(text) or 0) <= 1200
    assert parse_period(text) in (None, *range(1, 13))


@st.composite
def draw_mutated_log(draw):
    records = draw(st.sampled_from([build_live_actions, build_v3_actions, build_v2_rows]))()
    columns, rows = list(records[0]), st.sampled_from(records)
    for _ in range(draw(st.integers(0, 2))):
        draw(rows)[draw(st.sampled_from(columns))] = draw(cells)
    for _ in range(draw(st.integers(0, 5))):
        draw(rows)["description" if "description" in columns else "HOMEDESCRIPTION"] = draw(descriptions)
    dropped_columns = draw(st.sets(st.sampled_from(columns), max_size=3))
    selected_records = draw(st.just(records) | st.lists(rows, min_size=1, max_size=30))
    return [
        {column: record[column] for column in columns if column not in dropped_columns}
        for record in selected_records
    ]


@settings(max_examples=150)
@given(draw_mutated_log(), st.sampled_from([write_json_log, write_csv_records]))
def test_read_game_logs_mutated_log_is_ordered_or_rejected(directory, records, write):
    path = write(directory / "log", records)
    with suppress(InputError):
        for log in read_game_logs(path, read_roster(path)):
            for previous, current in pairwise(log.plays):
                assert (previous.period, -previous.clock_s) <= (current.period, -current.clock_s)
                assert (
                    0 <= previous.home_score <= current.home_score
                    and 0 <= previous.away_score <= current.away_score
                )
            chains = event_chains(log)
            assert sum(len(chain.plays) for chain in chains) == sum(
                not is_team_rebound(logged_play.play) for logged_play in log.plays
            )
            assert all(describe(chain.facts).endswith(".") for chain in chains)


@given(st.lists(st.tuples(*[st.integers(0, 12) | cells] * 3), min_size=1, max_size=3))
def test_read_clock_file_any_cells_are_in_range_or_rejected(directory, rows):
    records = [dict(zip(("time_s", "period", "clock_s"), row, strict=True)) for row in rows]
    with suppress(InputError):
        for row in read_clock_file(write_csv_records(directory / "clock.csv", records)):
            assert 0 <= row.time_s < math.inf and 0 <= (row.clock_s or 0) <= 1200


PLAYS = [
    Play("shot", "O. Ball", "layup", 2, True),
    Play("shot", "O. Ball", "tip layup", 2, False),
    Play("free_throw", "O. Ball", "free throw", 1, False),
    Play("rebound", "O. Ball"),
    Play("rebound"),
    Play("foul", "K. Marsh", "shooting foul"),
    *(Play(play_type, "K. Marsh") for play_type in ("steal", "turnover", "violation", "jump_ball")),
]
CLOCKS = st.sampled_from([720, 715, 710, 70, 65, 61, 60, 59.9, 55, 5, 0.4, 0])


@st.composite
def draw_clock_rows(draw):
    """Draw segments with a running, stopped or hidden clock, with optional clock jumps between them."""
    rows, clock_s, step_s = [], 720, draw(st.sampled_from([0.2, 1, 1, 3, 0]))
    periods = st.sampled_from(draw(st.sampled_from([[1], [1], [None], [None, 1, 2, 12]])))
    for _ in range(draw(st.integers(0, 8))):
        clock_s, period = draw(st.just(clock_s) | CLOCKS), draw(periods)
        speed = draw(st.sampled_from([1, 0, None]))
        for _ in range(draw(st.integers(1, 15))):
            clock_s = max(round(clock_s - step_s * (speed or 0), 1), 0)
            rows.append(ClockRow(len(rows) * step_s, period, None if speed is None else clock_s))
    return rows


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from([1, 1, 2]), CLOCKS, st.sampled_from(PLAYS)), min_size=1, max_size=20),
    draw_clock_rows(),
    st.sampled_from([None, None, 1, 2]),
)
def test_align_any_input_is_within_video_or_rejected(plays, rows, period):
    plays = sorted(plays, key=lambda play: (play[0], -play[1]))
    logged_plays = [
        LoggedPlay((number,), play_period, clock_s, None, play, 0, 0)
        for number, (play_period, clock_s, play) in enumerate(plays)
    ]
    duration_s = rows[-1].time_s + 1 if rows else 1
    with suppress(InputError, NoPlayError):
        alignment = align(
            GameLog(None, None, None, tuple(logged_plays), Roster()),
            rows,
            period=period,
            duration_s=duration_s,
        )
        for event in alignment.events:
            assert 0 <= event.start_s <= event.times_s[0] <= event.times_s[-1] <= event.end_s + 0.001
            assert event.start_s < event.end_s <= duration_s + 0.001
        aligned_plays = [play for event in alignment.events for play in event.chain.plays]
        expected = [
            logged_play
            for logged_play in logged_plays
            if logged_play.period in alignment.periods and not is_team_rebound(logged_play.play)
        ]
        assert (
            sorted([*aligned_plays, *alignment.hidden, *alignment.outside], key=lambda play: play.numbers)
            == expected
        )
