"""The game of `synthetic_logs`, in the wording and layouts of ESPN, Basketball-Reference and data.nba.com."""

# ruff: noqa: E501

import csv
import json
from typing import NamedTuple

from tests.utils.synthetic_logs import AWAY, GAME_ID, HOME, PLAYERS, TEAMS

TEAM_NAMES = {HOME: "Elk Ridge", AWAY: "Owl Creek"}
NICKNAMES = {HOME: "Elks", AWAY: "Night Owls"}
ESPN_TEAM_IDS = {HOME: "31", AWAY: "32"}


class ProviderRow(NamedTuple):
    """One play in each provider's wording. `people` lists the keys of PLAYERS for {0}, {1} and {2}."""

    clock_s: int
    team: str
    people: str
    espn: str
    reference: str
    data: str
    points: int = 0
    period: int = 1


ROWS = [
    ProviderRow(718, AWAY, "marsh marsh2 luz", "{0} vs. {1} ({2} gains possession)", "Jump ball: {0} vs. {1} ({2} gains possession)", "Jump Ball {0} vs {1} ({2} gains possession)"),
    ProviderRow(700, AWAY, "luz", "{0} misses 25-foot step back jumpshot", "{0} misses 3-pt jump shot from 25 ft", "{0} 3pt Step Back Jump shot: Missed"),
    ProviderRow(697, HOME, "ball", "{0} defensive rebound", "Defensive rebound by {0}", "{0} Rebound (Off:0 Def:1)"),
    ProviderRow(690, HOME, "quill marsh", "{0} makes cutting layup ({1} assists)", "{0} makes 2-pt layup at rim (assist by {1})", "{0} Cutting Layup Shot: Made (2 PTS) Assist: {1} (1 AST)", 2),
    ProviderRow(690, AWAY, "marsh2 quill", "{0} shooting foul  ({1} draws the foul)", "Shooting foul by {0} (drawn by {1})", "{0} Foul: Shooting (1 PF) (1 FTA) (A Ref)"),
    ProviderRow(690, HOME, "quill", "{0} makes free throw 1 of 1", "{0} makes free throw 1 of 1", "{0} Free Throw 1 of 1 (3 PTS)", 1),
    ProviderRow(670, AWAY, "zoric marsh", "{1} blocks {0} 's 3-foot driving layup", "{0} misses 2-pt layup from 3 ft (block by {1})", "{0} Driving Layup Shot: Missed Block: {1} (1 BLK)"),
    ProviderRow(668, AWAY, "", "Night Owls offensive team rebound", "Offensive rebound by Team", "Team Rebound"),
    ProviderRow(660, AWAY, "reed", "{0} misses 14-foot pullup jump shot", "{0} misses 2-pt jump shot from 14 ft", "{0} Pullup Jump shot: Missed"),
    ProviderRow(657, AWAY, "marsh2", "{0} offensive rebound", "Offensive rebound by {0}", "{0} Rebound (Off:1 Def:0)"),
    ProviderRow(657, AWAY, "marsh2", "{0} makes tip in dunk", "{0} makes 2-pt tip-in at rim", "{0} Tip Dunk Shot: Made (2 PTS)", 2),
    ProviderRow(640, HOME, "ball zoric", "{0} lost ball turnover ({1} steals)", "Turnover by {0} (lost ball; steal by {1})", "{0} Turnover : Lost Ball (1 TO) Steal:{1} (1 ST)"),
    ProviderRow(635, AWAY, "luz", "{0} makes 26-foot three point jumper", "{0} makes 3-pt jump shot from 26 ft", "{0} 3pt Shot: Made (3 PTS)", 3),
    ProviderRow(620, AWAY, "reed ball", "{0} shooting foul", "Shooting foul by {0} (drawn by {1})", "{0} Foul: Shooting (1 PF) (2 FTA) (A Ref)"),
    ProviderRow(620, HOME, "ball", "{0} makes free throw 1 of 2", "{0} makes free throw 1 of 2", "{0} Free Throw 1 of 2 (1 PTS)", 1),
    ProviderRow(620, HOME, "ball", "{0} misses free throw 2 of 2", "{0} misses free throw 2 of 2", "{0} Free Throw 2 of 2 Missed"),
    ProviderRow(620, AWAY, "reed", "{0} defensive rebound", "Defensive rebound by {0}", "{0} Rebound (Off:0 Def:1)"),
    ProviderRow(605, AWAY, "luz ball", "{0} offensive charge", "Offensive charge foul by {0} (drawn by {1})", "{0} Foul: Offensive Charge (1 PF) (A Ref)"),
    ProviderRow(605, AWAY, "luz", "{0} turnover", "Turnover by {0} (offensive foul)", "{0} Turnover : Foul (1 TO)"),
    ProviderRow(605, HOME, "", "Elks Full timeout", "Elk Ridge full timeout", "Team Timeout : Regular"),
    ProviderRow(605, HOME, "marsh quill", "{0} enters the game for {1}", "{0} enters the game for {1}", "{0} Substitution replaced by {1}"),
    ProviderRow(581, HOME, "", "shot clock turnover", "Turnover by Team (shot clock)", "Team Turnover : Shot Clock Turnover"),
    ProviderRow(570, HOME, "marsh", "{0} kicked ball violation", "Violation by {0} (kicked ball)", "{0} Violation:Kicked Ball (A Ref)"),
    ProviderRow(41, HOME, "ball", "{0} traveling", "Turnover by {0} (traveling)", "{0} Turnover : Traveling (2 TO)", period=2),
    ProviderRow(20, AWAY, "zoric", "{0} makes 6-foot turnaround hook shot", "{0} makes 2-pt hook shot from 6 ft", "{0} Turnaround Hook Shot: Made (2 PTS)", 2, period=2),
]  # fmt: skip


def iter_rows():
    """Yield each row with its players, its clock as text and the (home, away) score after it."""
    score = {HOME: 0, AWAY: 0}
    for row in ROWS:
        score[row.team] += row.points
        players = [PLAYERS[key] for key in row.people.split()]
        yield row, players, f"{row.clock_s // 60}:{row.clock_s % 60:02}", (score[HOME], score[AWAY])


def build_espn_plays():
    return [
        {
            "sequenceNumber": str(play_number),
            "text": row.espn.format(
                *(f"{first_name} {family_name}" for _, first_name, family_name, _ in players)
            ),
            "homeScore": score[0],
            "awayScore": score[1],
            "period": {"number": row.period},
            "clock": {"displayValue": clock},
            "scoringPlay": bool(row.points),
            "scoreValue": row.points,
            "team": {"id": ESPN_TEAM_IDS[row.team]},
            "participants": [{"athlete": {"id": str(player[0])}} for player in players],
        }
        for play_number, (row, players, clock, score) in enumerate(iter_rows(), 1)
    ]


def write_espn_summary(path):
    competitors = [
        {"homeAway": side, "team": {"id": ESPN_TEAM_IDS[team], "abbreviation": team, "name": NICKNAMES[team]}}
        for side, team in (("home", HOME), ("away", AWAY))
    ]
    header = {"competitions": [{"id": "401999999", "competitors": competitors}]}
    path.write_text(json.dumps({"plays": build_espn_plays(), "header": header}))


def write_espn_table(path):
    """Write the ESPN plays in the CSV layout of the hoopR and wehoop packages."""
    header = "game_play_number,text,home_score,away_score,period_number,clock_display_value,team_id,athlete_id_1,athlete_id_2,home_team_id,home_team_abbrev,away_team_id,away_team_abbrev"
    rows = [
        [
            *(play["sequenceNumber"], play["text"], play["homeScore"], play["awayScore"]),
            *(play["period"]["number"], play["clock"]["displayValue"], play["team"]["id"]),
            *[*(participant["athlete"]["id"] for participant in play["participants"]), "NA", "NA"][:2],
            *(ESPN_TEAM_IDS[HOME], HOME, ESPN_TEAM_IDS[AWAY], AWAY),
        ]
        for play in build_espn_plays()
    ]
    write_csv_rows(path, [header.split(","), *rows])


def write_data_json(path):
    periods = {}
    for play_number, (row, players, clock, score) in enumerate(iter_rows(), 1):
        text = row.data.format(*(family_name for _, _, family_name, _ in players))
        prefix = "" if "Jump Ball" in text else f"[{row.team}{' 1-0' * bool(row.points)}] "
        first_id, second_id = [*(player[0] for player in players), 0, ""][:2]
        ids = {"pid": first_id, "epid": "", "opid": "", "epid" if "Assist" in text else "opid": second_id}
        team_id = TEAMS[players[0][3] if players else row.team]
        play = {
            "evt": play_number,
            "cl": clock,
            "de": prefix + text,
            "tid": team_id,
            "hs": score[0],
            "vs": score[1],
        }
        periods.setdefault(row.period, []).append(play | ids)
    quarters = [{"p": period, "pla": plays} for period, plays in periods.items()]
    path.write_text(json.dumps({"g": {"gid": GAME_ID, "gcode": f"19991102/{AWAY}{HOME}", "pd": quarters}}))


def iter_reference_rows():
    """Yield each row with its text and the team under which Basketball-Reference lists it."""
    for row, players, clock, score in iter_rows():
        text = row.reference.format(
            *(f"{first_name[0]}. {family_name}" for _, first_name, family_name, _ in players)
        )
        listed_team = {HOME: AWAY, AWAY: HOME}[row.team] if text.startswith("Shooting foul") else row.team
        yield row, text, listed_team, clock, score


def build_reference_table(*, repeats_spanning_cells=False):
    """Build Basketball-Reference's table. pandas repeats cells that span columns; spreadsheets do not."""

    def expand_cell(text, cell_count):
        return [text] + [text * repeats_spanning_cells] * (cell_count - 1)

    header = ["Time", TEAM_NAMES[AWAY], "", "Score", "", TEAM_NAMES[HOME]]
    rows = [expand_cell("1st Q", 6), header]
    for row, text, team, clock, (home, away) in iter_reference_rows():
        if row.clock_s == 41:
            rows += [["0:00.0", *expand_cell("End of 1st quarter", 5)], expand_cell("2nd Q", 6), header]
        points, score = f"+{row.points}" if row.points else "\N{NO-BREAK SPACE}", f"{away}-{home}"
        cells = [text, points, score, "", ""] if team == AWAY else ["", "", score, points, text]
        rows.append([f"{clock}.0", *(expand_cell(text, 5) if text.startswith("Jump") else cells)])
    return rows


def build_reference_scrape(layout):
    """Build the rows that the scraper with `layout` saves."""
    home_name, away_name = TEAM_NAMES[HOME], TEAM_NAMES[AWAY]
    header = {
        "relevant_team": "period,period_type,remaining_seconds_in_period,relevant_team,away_team,home_team,away_score,home_score,description",
        "play_columns": "URL,Time,Quarter,SecLeft,AwayTeam,AwayPlay,AwayScore,HomeTeam,HomePlay,HomeScore",
        "action_columns": f"QUARTER,TIME_REMAINING,{away_name}_ACTION,{home_name}_ACTION,{away_name}_SCORE,{home_name}_SCORE",
    }[layout].split(",")
    table = [header]
    for row, text, team, clock, (home, away) in iter_reference_rows():
        away_text, home_text = text * (team == AWAY), text * (team == HOME)
        layouts = {
            "relevant_team": [row.period, "QUARTER", row.clock_s, TEAM_NAMES[team], away_name, home_name, away, home, text],
            "play_columns": ["/boxscores/199911020ELK.html", "8:00 PM", row.period, row.clock_s, away_name, away_text, away, home_name, home_text, home],
            "action_columns": [row.period, f"{clock}.0", away_text, home_text, away, home],
        }  # fmt: skip
        table.append(layouts[layout])
    return table


def write_csv_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path
