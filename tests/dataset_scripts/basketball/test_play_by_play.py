"""Reading of the NBA's log formats and of rosters."""

import json
import re

import pytest

from courtside_core.errors import InputError
from dataset_scripts.basketball.play_by_play import read_game_log, read_game_logs
from dataset_scripts.basketball.play_by_play.chains import event_chains
from dataset_scripts.basketball.play_by_play.descriptions import parse_description
from dataset_scripts.basketball.rosters import read_roster
from modeling_nbastream.facts import Play
from modeling_nbastream.text.player_names import abbreviate_name, split_name
from modeling_nbastream.text.roster import RosterEntry
from tests.utils.synthetic_logs import (
    EVENTS,
    GAME_ID,
    PLAYERS,
    build_live_actions,
    build_v2_rows,
    build_v3_actions,
    select_columns,
    summarize_events,
    write_csv_records,
    write_json_log,
)


@pytest.fixture
def read_records(tmp_path):
    return lambda records: read_game_log(write_csv_records(tmp_path / "log.csv", records))


@pytest.mark.parametrize("records", [build_live_actions, build_v3_actions, build_v2_rows])
@pytest.mark.parametrize(
    ("write", "name"), [(write_json_log, "log.json"), (write_csv_records, f"pbp_{GAME_ID}.csv")]
)
def test_read_game_log_each_format_returns_same_game(tmp_path, records, write, name):
    log = read_game_log(write(tmp_path / name, records()))
    assert (log.game_id, log.home, log.away) == (GAME_ID, "ELK", "OWL")
    assert summarize_events(log) == EVENTS
    assert {(abbreviate_name(entry.name), entry.team, entry.person_id) for entry in log.roster.entries} == {
        (f"{first[0]}. {family}", team, str(person)) for person, first, family, team in PLAYERS.values()
    }


def test_in_dataset_free_throws_and_team_plays_are_false(read_records):
    excluded_types = [
        chain.facts.event_type
        for chain in event_chains(read_records(build_live_actions()))
        if not chain.in_dataset
    ]
    assert excluded_types == ["free_throw"] * 3 + ["turnover"]


def test_read_game_log_descriptions_only_returns_plays_without_teams(read_records):
    log = read_records(select_columns(build_live_actions(), "period", "clock", "description"))
    assert (log.home, log.away) == (None, None)
    assert [(event_type, action, names) for event_type, action, _, names, _ in summarize_events(log)] == [
        (event_type, action, names) for event_type, action, _, names, _ in EVENTS
    ]


@pytest.mark.parametrize("kept_columns", [["NAME", "ID"], ["TEAM_ABBREVIATION"]])
def test_read_game_log_v2_first_player_columns_keeps_stealers_and_blockers(read_records, kept_columns):
    columns = ["PERIOD", "PCTIMESTRING", "HOMEDESCRIPTION", "VISITORDESCRIPTION"]
    log = read_records(
        select_columns(build_v2_rows(), *columns, *(f"PLAYER1_{part}" for part in kept_columns))
    )
    events = summarize_events(log)
    assert len(log.roster.entries) == len(PLAYERS)
    assert [event[0] for event in events] == [event[0] for event in EVENTS]
    family_names = [[split_name(name).last for name in events[index][3]] for index in (4, 6)]
    assert family_names == [["zoric", "marsh"], ["zoric", "ball"]]


def test_read_game_log_v2_without_names_separates_namesakes_by_side(read_records):
    log = read_records(
        select_columns(build_v2_rows(), "PERIOD", "PCTIMESTRING", "HOMEDESCRIPTION", "VISITORDESCRIPTION")
    )
    assert [(event[0], event[4]) for event in summarize_events(log)] == [
        (event[0], event[4]) for event in EVENTS
    ]
    assert {entry.team for entry in log.roster.entries if entry.name == "Marsh"} == {"Home", "Away"}
    assert len(log.roster.entries) == len(PLAYERS)


@pytest.mark.parametrize("clock", ["{:02}:{:02}:00", "00:{:02}:{:02}", "{}:{:02}:00 AM"])
def test_read_game_log_v2_spreadsheet_conversions_are_reversed(read_records, clock):
    rows = build_v2_rows()
    for row in rows:
        minutes, seconds = map(int, row["PCTIMESTRING"].split(":"))
        row["PCTIMESTRING"] = clock.format(minutes or 12 * ("AM" in clock), seconds)
        row["GAME_ID"], row["PLAYER1_ID"] = int(GAME_ID), float(row["PLAYER1_ID"])
        row["SCORE"] = row["SCORE"] and "2-Mar"
    assert read_records(rows) == read_records(build_v2_rows())


def test_read_game_log_late_play_with_stale_score_is_reordered(read_records):
    actions = build_live_actions()
    three_pointer = actions.pop(14)
    assert (
        summarize_events(read_records([*actions, three_pointer | {"actionNumber": 99, "scoreAway": "2"}]))
        == EVENTS
    )


def test_read_game_log_lowercase_headers_return_same_log(read_records):
    lowercase_actions = [
        {key.lower(): value for key, value in action.items()} for action in build_v3_actions()
    ]
    assert read_records(lowercase_actions) == read_records(build_v3_actions())


def test_read_game_log_unparsed_row_logs_its_location(read_records, caplog):
    actions = build_live_actions()
    actions[-2]["description"] = "O. Ball does something new"
    assert len(summarize_events(read_records(actions))) == len(EVENTS) - 1
    assert "row 26: 'O. Ball does something new'" in caplog.text


def test_read_game_log_reversed_or_duplicate_rows_return_same_events(read_records):
    assert summarize_events(read_records(build_live_actions()[::-1])) == EVENTS
    assert summarize_events(read_records(build_live_actions()[:9] + build_live_actions())) == EVENTS


def test_read_game_log_later_period_starts_from_reported_score(read_records, caplog):
    assert summarize_events(read_records(build_live_actions()[-2:]))[-1][4] == (4, 7)
    assert not caplog.records


def test_read_game_log_missing_basket_warns_and_keeps_reported_score(read_records, caplog):
    actions = build_live_actions()
    del actions[11]
    events = summarize_events(read_records(actions))
    assert (events[2][4], events[-1][4]) == ((2, 0), (4, 7))
    assert "do not add up" in caplog.text


@pytest.mark.parametrize(
    ("change", "is_linked"),
    [
        ({"clock": "PT11M29.00S"}, True),
        ({"description": "K. Marsh personal FOUL (1 PF)"}, True),
        ({"description": "K. Marsh loose ball personal FOUL (1 PF)"}, False),
        ({"description": "K. Marsh technical FOUL (1 Tech)"}, False),
        ({"clock": "PT11M20.00S"}, False),
        ({"teamTricode": "ELK"}, False),
    ],
)
def test_event_chains_basket_links_only_its_foul(read_records, change, is_linked):
    actions = build_live_actions()
    actions[4] |= change
    assert summarize_events(read_records(actions))[2][0] == ("shot_foul_chain" if is_linked else "2pt_made")


@pytest.mark.parametrize(
    ("description", "play"),
    [
        ("Lane Lane Violation Turnover (P1.T2)", Play("turnover", "Lane", "lane")),
        ("Ash a Vale P.FOUL (P1.T1)", Play("foul", "Ash a Vale", "personal foul")),
        ("Marsh Shooting Block Foul (P2.T1)", Play("foul", "Marsh", "shooting foul")),
        (
            "Night Owls T.Foul (Def. 3 Sec Marsh ) (A.Ref)",
            Play("foul", "Marsh", "defensive three-second foul"),
        ),
        ("Marsh FLAGRANT.FOUL.TYPE1 (P1.T3)", Play("foul", "Marsh", "flagrant-1 foul")),
        (
            "Double Technical - Marsh, Ball (A.Ref)",
            Play("foul", "Marsh", "double technical foul", opponent="Ball"),
        ),
        ("ELKS Turnover: Excess Timeout (T#3)", Play("turnover", None, "excess timeout")),
        ("TEAM delay-of-game VIOLATION", Play("violation", None, "delay of game")),
        ("Marsh Jump Ball Violation Turnover (P1.T1)", Play("turnover", "Marsh", "jump ball")),
        ("Jump Ball Ball vs. Marsh: Tip to", Play("jump_ball", "Ball", "jump ball", opponent="Marsh")),
        (
            "MISS Kes. Marsh Free Throw Technical",
            Play("free_throw", "Kes. Marsh", "technical free throw", None, False),
        ),
        ("Ada Coach Foul:T.FOUL (A.Ref)", Play("foul", "Ada Coach", "technical foul")),
        (
            "Foul : Double Personal - Marsh (2 PF), Ball (1 PF)",
            Play("foul", "Marsh", "double foul", opponent="Ball"),
        ),
        (
            "B. Marsh defensive-3-second technical FOUL",
            Play("foul", "B. Marsh", "defensive three-second foul"),
        ),
        ("Marsh IN.FOUL (P3.PN) (A.Ref)", Play("foul", "Marsh", "inbound foul")),
        ("Marsh Taunting (P1.T3) (A.Ref)", Play("foul", "Marsh", "taunting technical foul")),
        ("Marsh HANGING.TECH.FOUL (P0.T2)", Play("foul", "Marsh", "hanging technical foul")),
        ("Marsh NO.FOUL (P1.PN) (.)", Play("foul", "Marsh")),
        ("Delay Technical", Play("foul", None, "delay technical foul")),
        ("Excess Timeout Technical", Play("foul", None, "excess timeout technical foul")),
        ("Foul:T.FOUL (A.Ref)", Play("foul", None, "technical foul")),
        ("B. Marsh 60' heave 3PT (3 PTS)", Play("shot", "B. Marsh", "jump shot", 3, True)),
        ("B. Heaven REBOUND (Off:1 Def:0)", Play("rebound", "B. Heaven")),
        ("ELKS Heave", None),
        ("Marsh Ejection:Second Technical", None),
        ("SUB: Free FOR Block", None),
        ("Period End", None),
    ],
)
def test_parse_description_rare_wording_returns_play(description, play):
    assert parse_description(description).play == play


def build_records(*rows, columns="period,clock,team,description,scoreHome,scoreAway"):
    return [dict(zip(columns.split(","), row.split(","), strict=False)) for row in rows]


def test_read_game_log_rebound_of_heave_ignores_earlier_miss(read_records):
    rows = build_records(
        "1,0:09,ELK,MISS Ball Layup",
        "1,0:05,OWL,Marsh REBOUND (Off:0 Def:1)",
        "1,0:02,OWL,OWLS Heave",
        "1,0:01,OWL,Marsh REBOUND (Off:1 Def:1)",
    )
    assert read_records(rows).plays[-1].play.action == "offensive rebound"


@pytest.mark.parametrize(
    ("rows", "is_known"),
    [
        (["1,11:40,ELK,Ball Layup (2 PTS)", "1,11:20,OWL,MISS Marsh Layup"], True),
        (["4,11:40,ELK,Ball Layup (22 PTS)", "4,11:20,OWL,MISS Marsh Layup"], False),
        (["4,2:40,ELK,MISS Ball Layup,90,80", "4,2:20,OWL,MISS Marsh Layup,90,80"], False),
    ],
)
def test_read_game_log_knows_score_requires_start_and_sides(read_records, rows, is_known):
    assert read_records(build_records(*rows)).knows_score == is_known


def test_read_game_log_single_basket_determines_home_team(read_records):
    log = read_records(
        build_records("4,2:40,ELK,MISS Ball Layup,90,80", "4,2:20,OWL,Marsh Layup (9 PTS),90,82")
    )
    assert (log.home, log.away, log.plays[-1].away_score, log.knows_score) == ("ELK", "OWL", 82, True)


def test_read_game_log_jumper_and_assister_are_in_roster(read_records):
    rows = build_records(
        "1,12:00,ELK,Jump Ball O. Ball vs. K. Marsh: Tip to T. Quill",
        "1,11:40,ELK,O. Ball Layup (2 PTS) (B. Marsh 1 AST)",
    )
    teams = {entry.name: entry.team for entry in read_records(rows).roster.entries}
    assert teams == {"O. Ball": "ELK", "K. Marsh": None, "T. Quill": None, "B. Marsh": "ELK"}


def test_read_game_logs_archive_returns_each_game(tmp_path):
    path = write_csv_records(
        tmp_path / "season.csv", build_v2_rows() + [row | {"GAME_ID": 29900008} for row in build_v2_rows()]
    )
    assert [(log.game_id, summarize_events(log)) for log in read_game_logs(path)] == [
        (GAME_ID, EVENTS),
        ("0029900008", EVENTS),
    ]
    with pytest.raises(InputError, match="contains 2 games"):
        read_game_log(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("log.json", "", "not valid UTF-8 JSON"),
        ("log.json", '{"game": {"actions": []}}', "contains no play-by-play"),
        ("log.json", "[1, null]", "contains no play-by-play"),
        ("log.csv", "period,description\n1,x\n", "no column clock"),
        ("log.csv", "period,clock,description\n", "no described plays"),
        ("log.csv", "period,clock,description\n1,soon,x\n", "row 2: clock is 'soon'"),
        ("log.csv", "period,clock,description\n,8:00,x\n", "row 2: period is ''"),
        ("log.csv", "period,clock,description\n1,8:00,what a game\n", "no plays that can be read"),
    ],
)
def test_read_game_log_invalid_file_raises_with_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        read_game_log(tmp_path / name)


def build_box_score(**extra_fields):
    def build_team(name):
        players = [
            {"personId": person, "firstName": first, "familyName": family, "jerseyNum": f"0{person - 901}"}
            for person, first, family, player_team in PLAYERS.values()
            if player_team == name
        ]
        return {"teamTricode": name, "players": players}

    return json.dumps(
        {"game": {"homeTeam": build_team("ELK"), "awayTeam": build_team("OWL"), **extra_fields}}
    )


def test_read_game_log_box_score_roster_supplies_full_names(tmp_path):
    referee = {"personId": 5, "firstName": "A", "familyName": "Ref", "assignment": "OFFICIAL1"}
    (tmp_path / "box.json").write_text(build_box_score(officials=[referee]))
    roster = read_roster(tmp_path / "box.json")
    assert len(roster.entries) == len(PLAYERS)
    assert roster.entries[0] == RosterEntry("Orin Ball", "ELK", "00", "901")
    log = read_game_log(write_json_log(tmp_path / "log.json", build_v3_actions()), roster)
    assert set(log.roster.entries) == set(roster.entries)
    assert [player.name for player in event_chains(log)[2].facts.players] == [
        "Tavi Quill Jr.",
        "Bram Marsh",
        "Kesh Marsh",
    ]


def test_read_roster_table_or_log_returns_entries(tmp_path):
    path = tmp_path / "roster.csv"
    path.write_text('Our teams\n\nPlayer;Team;No.\n"Zoric, Davor";Night Owls;#00\nTavi Quill, Jr.;Elks;7.0\n')
    roster = read_roster(path)
    assert roster.entries == (
        RosterEntry("Davor Zoric", "Night Owls", "00"),
        RosterEntry("Tavi Quill, Jr.", "Elks", "7"),
    )
    log_path = write_json_log(tmp_path / "log.json", build_live_actions())
    assert RosterEntry("Davor Zoric", "OWL", "00", "905") in read_game_log(log_path, roster).roster.entries
    assert read_roster(log_path) == read_game_log(log_path).roster
    path.write_text("name,team\n")
    with pytest.raises(InputError, match="contains no players"):
        read_roster(path)


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("live_0022000001.json", ("BKN", 125, "GSW", 99)),
        ("liveflat_0022500001.csv", ("OKC", 125, "HOU", 124)),
        ("liveflat_0022500002.csv", ("LAL", 109, "GSW", 119)),
        ("v2_0021900001.json", ("TOR", 130, "NOP", 122)),
        ("v2_0041700404.csv", ("CLE", 85, "GSW", 108)),
        ("v3_0022400001.json", ("BOS", 116, "ATL", 117)),
    ],
)
def test_read_game_log_real_log_points_sum_to_final_score(real_data, caplog, name, result):
    log = read_game_log(real_data / "nba_pbp" / name)
    home, away = (
        sum(
            logged_play.play.points
            for logged_play in log.plays
            if logged_play.play.made and logged_play.team == team
        )
        for team in (log.home, log.away)
    )
    assert (log.home, home, log.away, away) == result
    assert (log.plays[-1].home_score, log.plays[-1].away_score) == (home, away)
    assert log.game_id in name
    assert not caplog.records


def test_read_roster_real_box_score_returns_both_teams(real_data):
    roster = read_roster(real_data / "nba_pbp" / "boxscoretraditionalv3_0022500165.json")
    assert [sum(entry.team == team for entry in roster.entries) for team in ("TOR", "MIL")] == [14, 15]
