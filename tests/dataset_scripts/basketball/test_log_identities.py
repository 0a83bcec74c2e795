"""Disambiguation of players with the same name, and matching of rosters to logs."""

import pytest

from dataset_scripts.basketball.periods import load_periods
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.chains import event_chains
from modeling_nbastream.fact_check import is_faithful
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.text.roster import Roster, RosterEntry
from modeling_nbastream.wording import describe
from tests.utils.synthetic_logs import select_columns, write_csv_records

COLUMNS = ("period", "clock", "description", "team", "personId", "assistPersonId")
NAMESAKE_ROWS = [
    dict(zip(COLUMNS, (1, *row), strict=True))
    for row in [
        ("11:40", "D. Marsh Layup (2 PTS) (D. Marsh 1 AST)", "ELK", 101, 102),
        ("11:30", "MISS D. Marsh 26' 3PT", "OWL", 201, ""),
        ("11:28", "D. Marsh REBOUND (Off:0 Def:1)", "ELK", 101, ""),
        ("11:15", "D. Marsh lost ball TURNOVER (1 TO)", "ELK", 102, ""),
        ("11:15", "D. Marsh STEAL (1 STL)", "OWL", 201, ""),
    ]
]
FIRST, SECOND, OPPONENT = "D. Marsh (ELK id 101)", "D. Marsh (ELK id 102)", "D. Marsh (OWL)"


def get_players(log):
    return [[name for name, _ in chain.facts.players] for chain in event_chains(log)]


@pytest.mark.parametrize(
    ("entries", "first", "second", "opponent"),
    [
        ([], FIRST, SECOND, OPPONENT),
        ([("Dana Marsh", "OWL")], FIRST, SECOND, "Dana Marsh"),
        ([("Dee Marsh", "ELK")], FIRST, SECOND, OPPONENT),
        ([("Dee Marsh", None)], FIRST, SECOND, OPPONENT),
        (
            [("Dee Marsh", "ELK", None, "101"), ("Dot Marsh", "ELK", None, "102")],
            "Dee Marsh",
            "Dot Marsh",
            OPPONENT,
        ),
        (
            [("Dee Marsh", "ELK", "4", "101"), ("Dee Marsh", "ELK", "00", "102")],
            "Dee Marsh (ELK #4)",
            "Dee Marsh (ELK #00)",
            OPPONENT,
        ),
    ],
)
def test_read_game_log_namesakes_get_distinct_names(tmp_path, entries, first, second, opponent):
    roster = Roster(tuple(RosterEntry(*entry) for entry in entries))
    log = read_game_log(write_csv_records(tmp_path / "log.csv", NAMESAKE_ROWS), roster)
    assert get_players(log) == [[first, second], [opponent, first], [opponent, second]]
    for chain in event_chains(log):
        text = describe(chain.facts)
        assert parse_commentary(text) == chain.facts and is_faithful(text, chain.facts)


def test_read_game_log_assist_without_id_resolves_to_other_namesake(tmp_path):
    log = read_game_log(write_csv_records(tmp_path / "log.csv", select_columns(NAMESAKE_ROWS, *COLUMNS[:5])))
    assert get_players(log)[0] == [FIRST, SECOND]


def test_read_game_log_namesakes_without_ids_are_distinguished_by_team(tmp_path):
    log = read_game_log(write_csv_records(tmp_path / "log.csv", select_columns(NAMESAKE_ROWS, *COLUMNS[:4])))
    elk = "D. Marsh (ELK)"
    assert get_players(log) == [[elk, "D. Marsh (teammate)"], [OPPONENT, elk], [OPPONENT, elk]]


def test_read_game_log_namesakes_without_teams_are_distinguished_by_role(tmp_path):
    log = read_game_log(write_csv_records(tmp_path / "log.csv", select_columns(NAMESAKE_ROWS, *COLUMNS[:3])))
    assert get_players(log) == [
        ["D. Marsh", f"D. Marsh ({role})"] for role in ("teammate", "opponent", "opponent")
    ]


def test_dataset_nba_pbp_namesakes_keep_their_names(cli, tmp_path):
    assert (
        cli(
            "dataset", "nba-pbp", write_csv_records(tmp_path / "log.csv", NAMESAKE_ROWS), tmp_path / "out"
        ).code
        == 0
    )
    events = load_periods(tmp_path / "out", "train", untimed=True)[0].events
    assert [[name for name, _ in event.facts.players] for event in events] == [
        [FIRST, SECOND],
        [OPPONENT, FIRST],
        [OPPONENT, SECOND],
    ]
    assert [event.flags for event in events] == [()] * 3


ELKS = ["Orin Ball", "Tavi Quill", "Bram Marsh", "Vic Lane", "Ilo Reed"]
OWLS = ["Sam Curl", "Umi Hale", "Ada Finch"]


@pytest.mark.parametrize("team_label", ["ELK", "elk", "Elk Ridge Elks", "Stags", None])
def test_read_game_log_single_team_roster_expands_only_matching_team_names(tmp_path, team_label):
    rows = [
        {"period": 1, "clock": 700, "team": team, "description": f"MISS {name[0]}. {name.split()[1]} Layup"}
        for team, names in (("ELK", ELKS), ("OWL", OWLS))
        for name in names
    ]
    roster = Roster(tuple(RosterEntry(name, team_label) for name in [*ELKS, "Sol Curl"]))
    log = read_game_log(write_csv_records(tmp_path / "log.csv", rows), roster)
    assert [logged_play.play.player for logged_play in log.plays] == [*ELKS, "S. Curl", "U. Hale", "A. Finch"]


def test_read_game_log_roster_of_other_team_leaves_names_unchanged(tmp_path):
    rows = [
        {"period": 1, "clock": 700, "team": "OWL", "description": "S. Curl Layup (2 PTS) (U. Hale 1 AST)"}
    ]
    roster = Roster((RosterEntry("Sol Curl", "FOX"), RosterEntry("Una Hale", "ELK")))
    assert get_players(read_game_log(write_csv_records(tmp_path / "log.csv", rows), roster)) == [
        ["S. Curl", "U. Hale"]
    ]
