"""The wording and layouts of ESPN, Basketball-Reference and data.nba.com."""

import datetime

import pytest

from courtside_core.errors import InputError
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.descriptions import parse_description
from dataset_scripts.basketball.rosters import read_roster
from modeling_nbastream.facts import Play
from tests.utils import provider_logs
from tests.utils.provider_logs import TEAM_NAMES, write_csv_rows
from tests.utils.synthetic_logs import AWAY, EVENTS, HOME, PLAYERS, summarize_events
from tests.utils.table_files import write_workbook

# Basketball-Reference omits the modifiers of a shot.
REFERENCE_ACTIONS = {
    "step back jump shot": "jump shot",
    "pullup jump shot": "jump shot",
    "cutting layup": "layup",
    "driving layup": "layup",
    "turnaround hook": "hook",
}
REFERENCE_EVENTS = [
    (event_type, REFERENCE_ACTIONS.get(action, action), TEAM_NAMES[team], names, score)
    for event_type, action, team, names, score in EVENTS
]


@pytest.mark.parametrize(
    "write", [provider_logs.write_espn_summary, provider_logs.write_espn_table], ids=["json", "table"]
)
def test_read_game_log_espn_returns_expected_events(tmp_path, caplog, write):
    write(path := tmp_path / "log")
    log = read_game_log(path)
    assert (log.home, log.away, summarize_events(log)) == (HOME, AWAY, EVENTS)
    assert len(read_roster(path).entries) == len(PLAYERS)
    assert not caplog.records


def test_read_game_log_data_nba_com_returns_expected_events(tmp_path, caplog):
    provider_logs.write_data_json(path := tmp_path / "log.json")
    names = [
        ["person_id", "name"],
        *([id_, f"{first} {family}"] for id_, first, family, _ in PLAYERS.values()),
    ]
    log = read_game_log(path, read_roster(write_csv_rows(tmp_path / "roster.csv", names)))
    assert (log.game_id, log.home, log.away, summarize_events(log)) == ("0029900007", HOME, AWAY, EVENTS)
    assert not caplog.records


@pytest.mark.parametrize(
    "rows",
    [
        provider_logs.build_reference_table(),
        provider_logs.build_reference_table(repeats_spanning_cells=True),
        *map(provider_logs.build_reference_scrape, ["relevant_team", "play_columns", "action_columns"]),
    ],
    ids=["pasted", "pandas", "relevant_team", "play_columns", "action_columns"],
)
def test_read_game_log_basketball_reference_returns_expected_events(tmp_path, caplog, rows):
    path = write_csv_rows(tmp_path / "log.csv", rows)
    log = read_game_log(path)
    assert (log.home, log.away, summarize_events(log)) == (
        TEAM_NAMES[HOME],
        TEAM_NAMES[AWAY],
        REFERENCE_EVENTS,
    )
    assert [logged_play.period for logged_play in log.plays[-3:]] == [1, 2, 2]
    assert len(read_roster(path).entries) == len(PLAYERS)
    assert not caplog.records


def test_read_game_log_workbook_with_converted_clocks_and_scores_returns_expected_events(tmp_path):
    rows = provider_logs.build_reference_table()
    for row in rows:
        if row[0][:1].isdigit() and ":" in row[0]:
            minutes, seconds = row[0].removesuffix(".0").split(":")
            row[0] = datetime.time(0, int(minutes), int(seconds))
        if row[3] == "2-3":
            row[3] = datetime.date(2024, 2, 3)
    write_workbook(path := tmp_path / "log.xlsx", rows)
    assert summarize_events(read_game_log(path)) == REFERENCE_EVENTS


def test_read_game_log_two_sided_table_without_period_markers_requires_opening_score(tmp_path):
    rows = provider_logs.build_reference_table()
    assert {
        logged_play.period
        for logged_play in read_game_log(write_csv_rows(tmp_path / "log.csv", rows[:9])).plays
    } == {1}
    with pytest.raises(InputError, match="has no column period"):
        read_game_log(write_csv_rows(tmp_path / "log.csv", rows[:2] + rows[-2:]))


def test_read_game_log_period_type_overtime_adds_quarter_count(tmp_path):
    rows = provider_logs.build_reference_scrape("relevant_team")
    rows[-1][:2] = [2, "OVERTIME"]
    assert read_game_log(write_csv_rows(tmp_path / "log.csv", rows)).plays[-1].period == 6


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Bo Quill made 25 ft Three Point Jumper. Assisted by Vic Lane Jr..",
            Play("shot", "Bo Quill", "jump shot", 3, True, True, teammate="Vic Lane Jr."),
        ),
        (
            "Bo Quill missed Layup. Blocked by Vic Lane.",
            Play("shot", "Bo Quill", "layup", 2, False, blocked=True, opponent="Vic Lane"),
        ),
        (
            "Bo Quill's 8 ft Jumper blocked by Vic Lane.",
            Play("shot", "Bo Quill", "jump shot", 2, False, blocked=True, opponent="Vic Lane"),
        ),
        (
            "Bo Quill misses 23-foot pullup jump shot",
            Play("shot", "Bo Quill", "pullup jump shot", None, False),
        ),
        ("Bo Quill makes 60-foot heave jump shot", Play("shot", "Bo Quill", "jump shot", 3, True)),
        (
            "Bo Quill makes technical free throw",
            Play("free_throw", "Bo Quill", "technical free throw", None, True),
        ),
        (
            "B. Quill misses free throw flagrant 1 of 2",
            Play("free_throw", "B. Quill", "flagrant free throw 1 of 2", None, False),
        ),
        ("Quill Free Technical 1PT (4 PTS)", Play("free_throw", "Quill", "technical free throw", 1, True)),
        (
            "Bo Quill Bad Pass. Stolen by Vic Lane.",
            Play("steal", "Vic Lane", "bad pass", opponent="Bo Quill"),
        ),
        ("Vic Lane Steal.", Play("steal", "Vic Lane")),
        ("Vic Lane turnover", Play("turnover", "Vic Lane")),
        ("Vic Lane lane violation", Play("violation", "Vic Lane", "lane")),
        ("Orin Ball loose ball foul", Play("foul", "Orin Ball", "loose ball foul")),
        ("Bo Quill 5 second violation", Play("turnover", "Bo Quill", "five-second")),
        ("Bo Quill steps out of bounds turnover", Play("turnover", "Bo Quill", "step out-of-bounds")),
        ("Bo Quill flagrant foul type 2", Play("foul", "Bo Quill", "flagrant-2 foul")),
        ("Bo Quill technical foul (1st technical foul)", Play("foul", "Bo Quill", "technical foul")),
        (
            "Bo Quill defensive 3-seconds (technical foul)",
            Play("foul", "Bo Quill", "defensive three-second foul"),
        ),
        ("Foul on Bo Quill.", Play("foul", "Bo Quill")),
        (
            "Double technical foul: Bo Quill and Vic Lane",
            Play("foul", "Bo Quill", "double technical foul", opponent="Vic Lane"),
        ),
        (
            "Jumpball. Bo Quill vs. Vic Lane. Orin Ball gains possession.",
            Play("jump_ball", "Bo Quill", "jump ball", teammate="Orin Ball", opponent="Vic Lane"),
        ),
        ("Turnover by B. Quill (dbl dribble)", Play("turnover", "B. Quill", "double dribble")),
        ("Violation by Team (def goaltending)", Play("violation", None, "defensive goaltending")),
        ("Def 3 sec tech foul by Team", Play("foul", None, "defensive three-second foul")),
        ("[OWL] Quill Technical (A Ref)", Play("foul", "Quill", "technical foul")),
        ("[OWL] Team Violation : Delay Of Game (A Ref)", Play("violation", None, "delay of game")),
    ],
)
def test_parse_description_provider_wording_returns_play(text, expected):
    assert parse_description(text).play == expected


@pytest.mark.parametrize(
    "text",
    [
        "End of the 1st Quarter",
        "Start Period",
        "Official TV Timeout",
        "Owls 20 Sec. timeout",
        "(02:44) [Owls] COACH'S CHALLENGE (CALL OVERTURNED) [Owls] retain their timeout",
        "Owls Coach's Challenge (Blocking Foul Overturned)",
        "(00:00) [Owls] REF-INITIATED REVIEW (CALL STANDS)",
        "Bo Quill ejected",
        "Bo Quill subbing in for Owl Creek",
        "Bo Quill misses heave jump shot",
        "Jump Ball won by Owl Creek",
    ],
)
def test_parse_description_non_play_is_recognized(text):
    assert parse_description(text).category in ("non_play", "timeout")
