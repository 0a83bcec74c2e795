"""A synthetic game with fictional players, in each of the NBA's play-by-play formats."""

# ruff: noqa: E501

import csv
import json
from typing import NamedTuple

from dataset_scripts.basketball.play_by_play.chains import event_chains
from modeling_nbastream.text.player_names import abbreviate_name

GAME_ID = "0029900007"
TEAMS = {"ELK": 1610612701, "OWL": 1610612702}
HOME, AWAY = "ELK", "OWL"
# The names cover a shared family name, the name Ball, an accent, a suffix, a particle and a hyphen.
PLAYERS = {
    "ball": (901, "Orin", "Ball", "ELK"),
    "quill": (902, "Tavi", "Quill Jr.", "ELK"),
    "marsh": (903, "Bram", "Marsh", "ELK"),
    "luz": (904, "Ilo", "da Luz", "OWL"),
    "zoric": (905, "Davor", "Žorić", "OWL"),
    "marsh2": (906, "Kesh", "Marsh", "OWL"),
    "reed": (907, "Umi", "O'Reed-Hale", "OWL"),
}


class SyntheticLogRow(NamedTuple):
    """`live` and `v3` are the description in each wording, with {0} for `subject` and {1} for `other`."""

    clock_s: float
    subject: str
    live: str
    v3: str
    points: int = 0
    other: str | None = None
    period: int = 1


ROWS = [
    SyntheticLogRow(718, "marsh", "Jump Ball {0} vs. {1}: Tip to I. da Luz", "Jump Ball {0} vs. {1}: Tip to da Luz", 0, "marsh2"),
    SyntheticLogRow(700, "luz", "MISS {0} 25' step back 3PT", "MISS {0} 25' 3PT Step Back Jump Shot"),
    SyntheticLogRow(697, "ball", "{0} REBOUND (Off:0 Def:1)", "{0} REBOUND (Off:0 Def:1)"),
    SyntheticLogRow(690, "quill", "{0} cutting Layup (2 PTS) ({1} 1 AST)", "{0} 2' Cutting Layup Shot (2 PTS) ({1} 1 AST)", 2, "marsh"),
    SyntheticLogRow(690, "marsh2", "{0} shooting personal FOUL (1 PF) (Quill Jr. 1 FT)", "{0} S.FOUL (P1.T1) (A.Ref)"),
    SyntheticLogRow(690, "quill", "{0} Free Throw 1 of 1 (3 PTS)", "{0} Free Throw 1 of 1 (3 PTS)", 1),
    SyntheticLogRow(670, "zoric", "MISS {0} driving Layup - blocked", "MISS {0} 3' Driving Layup"),
    SyntheticLogRow(670, "marsh", "{0} BLOCK (1 BLK)", "{0} BLOCK (1 BLK)"),
    SyntheticLogRow(668, "OWL", "TEAM offensive REBOUND", "Night Owls Rebound"),
    SyntheticLogRow(660, "reed", "MISS {0} 14' pullup Shot", "MISS {0} 14' Pullup Jump Shot"),
    SyntheticLogRow(657, "marsh2", "{0} REBOUND (Off:1 Def:0)", "{0} REBOUND (Off:1 Def:0)"),
    SyntheticLogRow(657, "marsh2", "{0} tip DUNK (2 PTS)", "{0} Tip Dunk Shot (2 PTS)", 2),
    SyntheticLogRow(640, "ball", "{0} lost ball TURNOVER (1 TO)", "{0} Lost Ball Turnover (P1.T1)"),
    SyntheticLogRow(640, "zoric", "{0} STEAL (1 STL)", "{0} STEAL (1 STL)"),
    SyntheticLogRow(635, "luz", "{0} 26' 3PT  (3 PTS)", "{0} 26' 3PT Jump Shot (3 PTS)", 3),
    SyntheticLogRow(620, "reed", "{0} shooting personal FOUL (1 PF) (Ball 2 FT)", "{0} S.FOUL (P1.T2) (A.Ref)"),
    SyntheticLogRow(620, "ball", "{0} Free Throw 1 of 2 (1 PTS)", "{0} Free Throw 1 of 2 (1 PTS)", 1),
    SyntheticLogRow(620, "ball", "MISS {0} Free Throw 2 of 2", "MISS {0} Free Throw 2 of 2"),
    SyntheticLogRow(620, "reed", "{0} REBOUND (Off:0 Def:1)", "{0} REBOUND (Off:0 Def:1)"),
    SyntheticLogRow(605, "luz", "{0} charge offensive FOUL (1 PF)", "{0} Offensive Charge Foul (P1) (A.Ref)"),
    SyntheticLogRow(605, "luz", "{0} offensive foul TURNOVER (1 TO)", "{0} Offensive Foul Turnover (P1.T1)"),
    SyntheticLogRow(605, "ELK", "ELK Timeout", "ELKS Timeout: Regular (Full 1 Short 0)"),
    SyntheticLogRow(581, "ELK", "ELK shot clock Team TURNOVER", "ELKS Turnover: Shot Clock (T#2)"),
    SyntheticLogRow(570, "marsh", "{0} kicked ball VIOLATION", "{0} Violation:Kicked Ball (A.Ref)"),
    SyntheticLogRow(41, "ball", "{0} traveling TURNOVER (2 TO)", "{0} Traveling Turnover (P2.T3)", period=2),
    SyntheticLogRow(20, "zoric", "{0} 6' turnaround Hook (2 PTS)", "{0} 6' Turnaround Hook Shot (2 PTS)", 2, period=2),
]  # fmt: skip
_NO_PLAYER = (0, "", "", "")


def _iter_rows():
    """Yield each row with its number, its player's columns, its team and the score after it."""
    score = {HOME: 0, AWAY: 0}
    for action_number, row in enumerate(ROWS, 2):
        person = PLAYERS.get(row.subject, _NO_PLAYER)
        team = person[3] or row.subject
        score[team] += row.points
        yield action_number, row, person, team, (score[HOME], score[AWAY])


def _format_short_name(key):
    return f"{PLAYERS[key][1][0]}. {PLAYERS[key][2]}" if key in PLAYERS else ""


def _format_v3_description(row):
    # Descriptions omit the accents that the name columns contain.
    names = (PLAYERS.get(key, _NO_PLAYER)[2].replace("Žorić", "Zoric") for key in (row.subject, row.other))
    return row.v3.format(*names)


def _format_iso_duration(clock_s):
    return f"PT{clock_s // 60:02.0f}M{clock_s % 60:05.2f}S"


def build_live_actions():
    return [
        {
            "actionNumber": action_number,
            "clock": _format_iso_duration(row.clock_s),
            "period": row.period,
            "teamId": TEAMS[team],
            "teamTricode": team,
            "personId": 904 if "Jump" in row.live else person[0],
            "playerNameI": _format_short_name("luz" if "Jump" in row.live else row.subject),
            "scoreHome": str(score[0]),
            "scoreAway": str(score[1]),
            "description": row.live.format(_format_short_name(row.subject), _format_short_name(row.other)),
        }
        | ({"teamId": TEAMS[AWAY], "teamTricode": AWAY} if "Jump" in row.live else {})
        for action_number, row, person, team, score in _iter_rows()
    ]


def _is_defensive_row(row):
    return "STEAL" in row.v3 or "BLOCK" in row.v3


def build_v3_actions():
    return [
        {
            "actionNumber": action_number - _is_defensive_row(row),
            "actionId": action_number,
            "clock": _format_iso_duration(row.clock_s),
            "period": row.period,
            "teamId": TEAMS[team] if person[0] else 0,
            "teamTricode": person[3],
            "personId": person[0] or TEAMS[team],
            "playerName": person[2],
            "playerNameI": _format_short_name(row.subject),
            "location": "h" if team == HOME else "v",
            "scoreHome": str(score[0]) if row.points else "",
            "scoreAway": str(score[1]) if row.points else "",
            "description": _format_v3_description(row),
            "actionType": "" if _is_defensive_row(row) else "Play",
            "shotResult": "" if "Free" in row.v3 or not row.points else "Made",
        }
        for action_number, row, person, team, score in _iter_rows()
    ]


def build_v2_rows():
    def build_player_columns(slot, person):
        name = f"{person[1]} {person[2]}".strip()
        values = {"ID": person[0], "NAME": name or None, "TEAM_ABBREVIATION": person[3] or None}
        return {f"PLAYER{slot}_{key}": value for key, value in values.items()}

    records = []
    for action_number, row, person, team, score in _iter_rows():
        side = "HOMEDESCRIPTION" if team == HOME else "VISITORDESCRIPTION"
        if _is_defensive_row(row):
            records[-1] |= {
                side: _format_v3_description(row),
                **build_player_columns(2 if "STEAL" in row.v3 else 3, person),
            }
            continue
        records.append(
            {
                "GAME_ID": GAME_ID,
                "EVENTNUM": action_number,
                "PERIOD": row.period,
                "PCTIMESTRING": f"{row.clock_s // 60}:{row.clock_s % 60:02}",
                "HOMEDESCRIPTION": None,
                "VISITORDESCRIPTION": None,
                side: _format_v3_description(row),
                "SCORE": f"{score[1]} - {score[0]}" if row.points else None,
                **build_player_columns(1, person if person[0] else (TEAMS[team], "", "", "")),
                **build_player_columns(2, PLAYERS.get(row.other, _NO_PLAYER)),
                **build_player_columns(3, PLAYERS["luz"] if "Jump Ball" in row.v3 else _NO_PLAYER),
            }
        )
    return records


def select_columns(records, *columns):
    return [{column: record[column] for column in columns} for record in records]


def write_json_log(path, records):
    if "EVENTNUM" in records[0]:
        table = {"headers": list(records[0]), "rowSet": [list(record.values()) for record in records]}
        value = {"resultSets": [table, {"headers": ["VIDEO_AVAILABLE_FLAG"], "rowSet": [[1]]}]}
    else:
        value = {"game": {"gameId": GAME_ID, "actions": records}}
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def write_csv_records(path, records):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


BALL, QUILL, B_MARSH, K_MARSH = "O. Ball", "T. Quill Jr.", "B. Marsh", "K. Marsh"
LUZ, ZORIC, REED = "I. da Luz", "D. Žorić", "U. O'Reed-Hale"
EVENTS = [
    ("jump_ball", "jump ball", "OWL", [B_MARSH, K_MARSH, LUZ], (0, 0)),
    ("3pt_missed_rebound", "step back jump shot", "OWL", [LUZ, BALL], (0, 0)),
    ("shot_foul_chain", "cutting layup", "ELK", [QUILL, B_MARSH, K_MARSH], (2, 0)),
    ("free_throw", "free throw", "ELK", [QUILL], (3, 0)),
    ("block_chain", "driving layup", "OWL", [ZORIC, B_MARSH], (3, 0)),
    ("putback_chain", "pullup jump shot", "OWL", [REED, K_MARSH, K_MARSH], (3, 2)),
    ("steal", "lost ball", "OWL", [ZORIC, BALL], (3, 2)),
    ("3pt_made", "jump shot", "OWL", [LUZ], (3, 5)),
    ("foul", "shooting foul", "OWL", [REED], (3, 5)),
    ("free_throw", "free throw 1 of 2", "ELK", [BALL], (4, 5)),
    ("free_throw", "free throw 2 of 2", "ELK", [BALL], (4, 5)),
    ("rebound", "defensive rebound", "OWL", [REED], (4, 5)),
    ("foul", "charging foul", "OWL", [LUZ], (4, 5)),
    ("turnover", "shot clock", "ELK", [], (4, 5)),
    ("violation", "kicked ball", "ELK", [B_MARSH], (4, 5)),
    ("turnover", "traveling", "ELK", [BALL], (4, 5)),
    ("2pt_made", "turnaround hook", "OWL", [ZORIC], (4, 7)),
]


def summarize_events(log):
    return [
        (
            chain.facts.event_type,
            chain.facts.action,
            chain.plays[0].team,
            [abbreviate_name(player.name) for player in chain.facts.players],
            (chain.plays[-1].home_score, chain.plays[-1].away_score),
        )
        for chain in event_chains(log)
    ]
