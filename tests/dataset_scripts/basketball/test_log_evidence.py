"""Outcomes, points and teams are inferred only from evidence in the rows, never from an unparsed row."""

import csv
import io

import pytest

from courtside_core.errors import InputError
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.chains import event_chains
from dataset_scripts.basketball.play_by_play.descriptions import parse_description
from modeling_nbastream.facts import Play
from tests.utils.provider_logs import write_csv_rows

SCORED_HEADER = "period,clock,team,description,home_score,away_score"
OPENING = "1,11:40,ELK,Ball Layup (2 PTS),2,0"


@pytest.fixture
def read_log(tmp_path):
    return lambda *lines: read_game_log(
        write_csv_rows(tmp_path / "log.csv", csv.reader(io.StringIO("\n".join(lines))))
    )


def get_scores(log):
    return [
        (logged_play.home_score, logged_play.away_score) if logged_play.score_known else None
        for logged_play in log.plays
    ]


@pytest.mark.parametrize("text", ["Quill Free Throw 2 of 2", "Quill 3' Layup"])
@pytest.mark.parametrize("is_made", [True, False])
@pytest.mark.parametrize("states_score", [True, False])
def test_read_game_log_unreported_outcome_is_inferred_from_score(read_log, text, is_made, states_score):
    points = is_made * (1 if "Free" in text else 2)
    cells = f"2,{points}" if states_score else ","
    log = read_log(
        SCORED_HEADER, OPENING, f"1,11:20,OWL,{text},{cells}", f"1,11:00,ELK,Ball Layup (4 PTS),4,{points}"
    )
    assert log.plays[1].play.made is is_made
    assert get_scores(log) == [(2, 0), (2, points), (4, points)]


@pytest.mark.parametrize(("result", "expected"), [("Made", True), ("Missed", False), ("", None)])
def test_read_game_log_unreported_outcome_uses_result_column(read_log, result, expected):
    log = read_log(
        "period,clock,team,description,shotResult", f"1,11:20,OWL,Quill Free Throw 1 of 2,{result}"
    )
    assert (log.plays[0].play.made, log.plays[0].score_known) == (expected, expected is not None)


def test_read_game_log_one_point_from_two_free_throws_leaves_both_unknown(read_log):
    throws = [f"1,11:20,OWL,Quill Free Throw {number} of 2,," for number in (1, 2)]
    log = read_log(SCORED_HEADER, OPENING, *throws, "1,11:00,ELK,Ball Layup (4 PTS),4,1")
    assert [logged_play.play.made for logged_play in log.plays] == [True, None, None, True]
    assert get_scores(log) == [(2, 0), None, None, (4, 1)]


def test_read_game_log_unreported_outcome_before_rebound_is_missed(read_log):
    log = read_log(
        "period,clock,description", "1,9:30,Quill Free Throw 2 of 2", "1,9:28,Ball REBOUND (Off:0 Def:1)"
    )
    assert log.plays[0].play.made is False


@pytest.mark.parametrize("points", [1, 2, 3])
@pytest.mark.parametrize(
    ("game_id", "text", "value"),
    [
        ("", "Quill Free Throw {}PT (9 PTS)", ""),
        ("", "Bo Quill makes free throw", "{}"),
        ("2029900001", "B. Quill Free Throw 1 of 1 (9 PTS)", ""),
    ],
    ids=["description", "column", "score"],
)
def test_read_game_log_g_league_free_throw_counts_its_points(read_log, caplog, points, game_id, text, value):
    row = f"1,11:20,OWL,{text},2,{{}},{game_id},{value}".replace("{}", str(points))
    log = read_log(f"{SCORED_HEADER},game_id,score_value", OPENING, row)
    assert (log.plays[1].play.points, get_scores(log)[1]) == (points, (2, points))
    assert not caplog.records


@pytest.mark.parametrize("points", [2, 3])
def test_read_game_log_shot_near_arc_infers_points_from_score(read_log, points):
    log = read_log(
        SCORED_HEADER, OPENING, f"1,11:20,OWL,Bo Quill makes 23-foot step back jumpshot,2,{points}"
    )
    assert log.plays[1].play.points == points


@pytest.mark.parametrize(
    ("cells", "expected_team", "expected_play"),
    [
        ("OWL,201,B. Quill,Violation,,Kicked Ball", "OWL", Play("violation", "B. Quill", "kicked ball")),
        ("OWL,201,B. Quill,Violation,Lane,", "OWL", Play("violation", "B. Quill", "lane")),
        ("OWL,201,B. Quill,Turnover,,Kicked Ball", "OWL", Play("turnover", "B. Quill", "kicked ball")),
        ("OWL,201,B. Quill,Foul,,Shooting", "OWL", Play("foul", "B. Quill", "shooting foul")),
        ("OWL,201,B. Quill,Missed Shot,,Jump Shot", "OWL", Play("shot", "B. Quill", "jump shot", 2, False)),
        ("OWL,201,B. Quill,Violation,,Jump Ball", "OWL", Play("violation", "B. Quill", "jump ball")),
        ("OWL,201,B. Quill,Turnover,,Illegal Screen", "OWL", Play("turnover", "B. Quill", "illegal screen")),
        ("OWL,201,B. Quill,Foul,Clear Path,", "OWL", Play("foul", "B. Quill", "clear path foul")),
        ("OWL,201,B. Quill,Foul,,Transition Take", "OWL", Play("foul", "B. Quill", "transition take foul")),
        ("OWL,201,B. Quill,3pt,,MISS Jump Shot", "OWL", Play("shot", "B. Quill", "jump shot", 3, False)),
        ("OWL,0,,Violation,,Delay Of Game", "OWL", Play("violation", None, "delay of game")),
        ("OWL,0,,Violation,,Owls Delay", "OWL", Play("violation", None, "delay of game")),
        (",1610612799,,Violation,,Delay Of Game", None, Play("violation", None, "delay of game")),
    ],
)
def test_read_game_log_description_without_name_uses_columns(read_log, cells, expected_team, expected_play):
    log = read_log("period,clock,team,personId,playerNameI,actionType,subType,description", f"1,9:45,{cells}")
    assert (log.plays[0].team, log.plays[0].play) == (expected_team, expected_play)


@pytest.mark.parametrize(
    "team_id", [1610612799, 1611661399, 1612709999, 15099], ids=["nba", "wnba", "g", "guest"]
)
def test_read_game_log_team_id_as_person_id_returns_team_play(read_log, team_id):
    log = read_log(
        "period,clock,teamId,teamTricode,personId,description",
        f"1,9:45,0,,{team_id},Owls Violation:Kicked Ball",
        f"1,9:15,{team_id},OWL,201,Quill Layup (2 PTS)",
    )
    assert (log.plays[0].team, log.plays[0].play.player) == ("OWL", None)
    assert [entry.name for entry in log.roster.entries] == ["Quill"]


@pytest.mark.parametrize(
    "texts",
    [
        ["Owls Violation: Def. Goaltending Violation"],
        ["Owls Turnover: 8 Second Violation (T#1)"],
        ["Owls delay of game violation"],
        ["Owls Violation:Kicked Ball", "OWLS Timeout: Regular (Full 1 Short 0)"],
        ["Owls Turnover.", "Owls offensive team rebound"],
    ],
)
def test_read_game_log_without_ids_infers_team_from_wording(read_log, texts):
    log = read_log("period,clock,description", *(f"1,9:45,{text}" for text in texts))
    assert (log.plays[0].team, log.plays[0].play.player, log.roster.entries) == ("Owls", None, ())


def test_read_game_log_unnamed_team_ids_use_names_from_descriptions(read_log):
    log = read_log(
        "period,clock,teamId,description,scoreHome,scoreAway",
        "1,11:40,7,O. Ball Layup (2 PTS),2,0",
        "1,11:20,8,B. Quill Layup (2 PTS),2,2",
        "1,11:20,7,ELK Timeout,2,2",
        "1,11:00,8,V. Lane personal FOUL (1 PF),2,2",
    )
    assert (log.home, log.away, log.plays[-1].team) == ("ELK", "Away", "Away")


@pytest.mark.parametrize(
    "text",
    [
        "Quill complains about a foul",
        "No foul",
        "Bo Quill Draws Foul",
        "Bo Quill Draws Shooting Foul",
        "Hard foul",
        "Foul overturned",
        "What a rebound by Quill!",
        "Quill nearly commits a turnover",
        "Quill shoots a free throw for charity",
        "Miss Owl Creek sings the anthem",
        "Halftime leader: Quill (12 PTS)",
        "Bo Quill makes a great pass",
        "Bo Quill misses the rest of the game",
        "Bo Quill no turnover",
        "Faute personnelle de Quill",
    ],
)
def test_parse_description_unsupported_wording_returns_unknown(text):
    assert parse_description(text).category == "unknown"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bo Quill Makes Driving Layup", Play("shot", "Bo Quill", "driving layup", 2, True)),
        (
            "BO QUILL MISSES FREE THROW 1 OF 2",
            Play("free_throw", "BO QUILL", "free throw 1 of 2", None, False),
        ),
        (
            "Quill Free Throw Technical Missed",
            Play("free_throw", "Quill", "technical free throw", None, False),
        ),
        ("Quill 3' Layup (Reed 1 AST)", Play("shot", "Quill", "layup", 2, True, True, False, "Reed")),
    ],
)
def test_parse_description_outcome_in_any_wording_is_read(text, expected):
    assert parse_description(text).play == expected


@pytest.mark.parametrize(
    ("home", "team_id", "other_cells", "expected"),
    [
        ("DET", 1610612765, "201,", "DET"),
        ("SEA", 1611661328, "201,", "SEA"),
        ("ELK", 1610612799, "1610612799,h", "ELK"),
        ("ELK", 1610612799, "1610612798,v", "ELK"),
        ("ELK", 1610612765, "201,", None),
    ],
    ids=["nba", "wnba", "same_id", "elimination", "undetermined"],
)
def test_read_game_log_row_with_only_team_id_resolves_team(read_log, home, team_id, other_cells, expected):
    log = read_log(
        "period,clock,team,personId,location,actionType,description",
        f"1,9:55,,{team_id},,Violation,Delay Of Game",
        f"1,9:45,,{other_cells},Violation,Kicked Ball",
        f"1,9:35,{home},101,h,Made Shot,Ball Layup (2 PTS)",
        "1,9:25,OWL,201,v,Made Shot,Quill Layup (2 PTS)",
    )
    assert log.plays[0].team == expected


@pytest.mark.parametrize("listed_team", ["ELK", "OWL"])
def test_read_game_log_block_and_steal_under_either_team_return_same_plays(read_log, listed_team):
    log = read_log(
        SCORED_HEADER,
        "1,9:55,ELK,Orin Ball makes layup,2,0",
        "1,9:45,OWL,Vic Reed traveling,2,0",
        f"1,9:30,{listed_team},Bo Quill blocks Orin Ball 's layup,2,0",
        f"1,9:20,{listed_team},Orin Ball bad pass (Bo Quill steals),2,0",
    )
    assert [
        (logged_play.team, logged_play.play.player, logged_play.play.opponent)
        for logged_play in log.plays[2:]
    ] == [("ELK", "Orin Ball", "Bo Quill"), ("OWL", "Bo Quill", "Orin Ball")]


def test_read_game_log_abbreviated_first_name_is_preserved(read_log):
    log = read_log(
        "period,clock,team,personId,playerNameI,description",
        "1,9:55,ELK,101,D. Marsh,Da. Marsh Layup (2 PTS) (De. Marsh 1 AST)",
        "1,9:25,ELK,102,D. Marsh,De. Marsh Layup (2 PTS)",
    )
    assert [(logged_play.play.player, logged_play.play.teammate) for logged_play in log.plays] == [
        ("Da. Marsh", "De. Marsh"),
        ("De. Marsh", None),
    ]


def test_event_chains_unknown_row_splits_chain(read_log):
    log = read_log(
        SCORED_HEADER,
        "1,11:40,ELK,MISS Ball Layup",
        "1,11:39,OWL,Quill gets the board and hurls it",
        "1,11:39,ELK,Ball BLOCK (1 BLK)",
        "1,11:37,ELK,Ball REBOUND",
    )
    assert [chain.facts.plays for chain in event_chains(log)] == [
        (Play("shot", "Ball", "layup", 2, False),),
        (Play("rebound", "Ball"),),
    ]


@pytest.mark.parametrize(
    ("unknown_cells", "miss_cells", "last_cells", "expected_scores"),
    [
        ("2,3", "2,3", "4,3", [(2, 0), (2, 3), (4, 3)]),
        ("2,3", ",", "4,3", [(2, 0), (2, 3), (4, 3)]),
        (",", ",", "4,3", [(2, 0), None, (4, 3)]),
        (",", ",", "4,0", [(2, 0), (2, 0), (4, 0)]),
        (",", ",", ",", [(2, 0), None, None]),
    ],
)
def test_read_game_log_unknown_row_returns_correct_or_unknown_scores(
    read_log, unknown_cells, miss_cells, last_cells, expected_scores
):
    log = read_log(
        SCORED_HEADER,
        OPENING,
        f"1,11:20,OWL,Quill drains it from deep,{unknown_cells}",
        f"1,11:10,ELK,MISS Ball Layup,{miss_cells}",
        f"1,11:00,ELK,Ball Layup (4 PTS),{last_cells}",
    )
    assert get_scores(log) == expected_scores


def test_read_game_log_mostly_unknown_wording_raises_with_provider_list(read_log):
    rows = [f"1,11:{second},OWL,Quill tir réussi" for second in (30, 20)]
    with pytest.raises(
        InputError, match=r"row 3 reads 'Quill tir réussi'.*data.nba.com.*ESPN or Basketball-Reference"
    ):
        read_log(SCORED_HEADER, OPENING, *rows)
