"""Logs, rosters and clock files in the forms that users supply, tested through the CLI."""

import csv
import json
import shutil
import unicodedata

import pytest
import srt
import webvtt

from courtside_core.records import Commentary
from courtside_core.writers import read_records
from dataset_scripts.basketball.clock import read_clock_file
from dataset_scripts.basketball.periods import load_periods
from modeling_nbastream.text.parser import parse_commentary
from tests.utils.synthetic_logs import (
    GAME_ID,
    PLAYERS,
    build_live_actions,
    build_v2_rows,
    build_v3_actions,
    select_columns,
    write_csv_records,
    write_json_log,
)

FORMATS = [build_live_actions, build_v3_actions, build_v2_rows]
FULL_NAMES = [f"{first} {family}" for _, first, family, _ in PLAYERS.values()]
ROSTER = [{"name": f"{first} {family}", "team": team} for _, first, family, team in PLAYERS.values()]


@pytest.fixture
def commentate(cli, game, tmp_path):
    def run_command(*options, log=game.log, clock=game.clock, roster=None, video=game.video):
        roster = roster or write_csv_records(tmp_path / "names.csv", ROSTER)
        return cli("commentate", video, "--pbp", log, "--clock", clock, "--roster", roster, *options)

    return run_command


@pytest.fixture
def expected_output(commentate):
    """The output for the unmodified liveData log, which test_log_commentary.py verifies."""
    output = commentate().out
    assert len(output.splitlines()) == 17
    return output


def write_spreadsheet_csv(path, records):
    """Write `records` with a BOM, a title, uppercase reversed columns, semicolons, CRLF and blank rows."""
    columns = list(records[0])[::-1]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Saved on Friday"], [], [column.upper() for column in columns]])
        for record in records:
            cells = (record[column] for column in columns)
            writer.writerow(str(cell).replace(".", ",") if type(cell) is float else cell for cell in cells)
            writer.writerow([""] * len(columns))
    return path


@pytest.mark.parametrize("records", FORMATS)
@pytest.mark.parametrize(
    ("write", "name"),
    [(write_json_log, "log.json"), (write_csv_records, "log.csv"), (write_spreadsheet_csv, "log.csv")],
)
def test_commentate_each_log_format_prints_same_lines(
    commentate, expected_output, tmp_path, records, write, name
):
    """Cover V3's blank scores and shared steal and turnover numbers, and V2's (away, home) score order."""
    assert commentate(log=write(tmp_path / name, records())).out == expected_output


@pytest.mark.parametrize("records", FORMATS)
def test_convert_nba_pbp_each_log_format_writes_same_events(cli, tmp_path, records):
    log = write_json_log(tmp_path / "log.json", records())
    roster = write_csv_records(tmp_path / "names.csv", ROSTER)
    assert cli("dataset", "nba-pbp", log, tmp_path / "out", "--roster", roster).code == 0
    events = load_periods(tmp_path / "out", "train", untimed=True)[0].events
    # The team rebound of the block, the free throws and the team turnover have no caption.
    assert len(events) == 11
    assert [event.caption for event in events[3:6:2]] == [
        "Davor Žorić's driving layup two-pointer is blocked by Bram Marsh.",
        "Davor Žorić steals the ball from Orin Ball on a lost ball.",
    ]
    # As in NBA_Streaming, a steal has its row's number, which in V2 and V3 is also the turnover's.
    assert events[5].event_id == (15 if records is build_live_actions else 14)


def test_commands_missing_columns_and_leading_zeros_keep_output(commentate, expected_output, cli, tmp_path):
    records_subset = select_columns(
        build_live_actions(), "period", "clock", "teamTricode", "scoreHome", "scoreAway", "description"
    )
    log = write_csv_records(tmp_path / "log.csv", [row | {"game_id": int(GAME_ID)} for row in records_subset])
    assert commentate(log=log).out == expected_output
    assert cli("dataset", "nba-pbp", log, tmp_path / "out").code == 0
    assert {period.game for period in load_periods(tmp_path / "out", "train")} == {GAME_ID}


def test_commentate_late_correction_with_stale_score_prints_same_lines(commentate, expected_output, tmp_path):
    actions = build_live_actions()
    actions.append(actions.pop(14) | {"actionNumber": 99, "scoreAway": "2"})
    assert commentate(log=write_json_log(tmp_path / "log.json", actions)).out == expected_output


def test_commentate_reversed_unnumbered_rows_print_same_lines(commentate, expected_output, tmp_path):
    records_subset = select_columns(
        build_live_actions(), "period", "clock", "teamTricode", "scoreHome", "scoreAway", "description"
    )
    assert (
        commentate(log=write_csv_records(tmp_path / "log.csv", records_subset[::-1])).out == expected_output
    )


def test_commentate_rows_reversed_within_periods_print_same_lines(commentate, expected_output, tmp_path):
    actions = sorted(build_live_actions(), key=lambda action: (action["period"], -action["actionNumber"]))
    assert commentate(log=write_csv_records(tmp_path / "log.csv", actions)).out == expected_output


CLOCKS = {
    "8:47": lambda m, s: f"{m}:{s:02}",
    "00:51.6": lambda m, s: f"{m:02}:{s:02}.0",
    ":09.4": lambda m, s: f"{m or ''}:{s:02}.0",
    "41,2": lambda m, s: float(60 * m + s),
    "00:08:47": lambda m, s: f"00:{m:02}:{s:02}",
    "08:47:00": lambda m, s: f"{m:02}:{s:02}:00",
    "8:47 AM": lambda m, s: f"{m % 12 or 12}:{s:02} {'PM' if m == 12 else 'AM'}",
    "on day zero": lambda m, s: f"1899-12-31 {m:02}:{s:02}:00",
    "0.365972222": lambda m, s: round((60 * m + s) / 1440, 9),
}


@pytest.mark.parametrize("format_clock", CLOCKS.values(), ids=CLOCKS)
def test_commentate_each_clock_notation_prints_same_lines(commentate, game, tmp_path, format_clock):
    def commentate_with_notation(format_clock):
        rows = build_v2_rows()
        for row in rows:
            row["PCTIMESTRING"] = format_clock(*map(int, row["PCTIMESTRING"].split(":")))
        clock_records = [
            {"time_s": row.time_s, "period": row.period, "clock": format_clock(*divmod(int(row.clock_s), 60))}
            for row in read_clock_file(game.clock)[::5]
            if row.clock_s is not None
        ]
        log = write_spreadsheet_csv(tmp_path / "log.csv", rows)
        return commentate(log=log, clock=write_spreadsheet_csv(tmp_path / "clock.csv", clock_records)).out

    output = commentate_with_notation(format_clock)
    assert len(output.splitlines()) == 17
    assert output == commentate_with_notation(lambda m, s: 60 * m + s)


def test_commentate_spreadsheet_roster_prints_same_lines(commentate, expected_output, tmp_path):
    players = [
        {"Player": unicodedata.normalize("NFD", f"{family}, {first}"), "Team": team.lower(), "No.": 7.0}
        for _, first, family, team in PLAYERS.values()
    ]
    assert commentate(roster=write_spreadsheet_csv(tmp_path / "roster.csv", players)).out == expected_output


@pytest.mark.parametrize("records", [build_v3_actions, build_v2_rows])
@pytest.mark.parametrize(
    ("text", "action"),
    [
        (" Foul : Double Personal - Marsh (2 PF), Marsh (1 PF) (A.Ref)", "double foul"),
        ("Double Technical - Marsh, Marsh (A.Ref)", "double technical foul"),
    ],
)
def test_commentate_double_foul_prints_line_per_player(commentate, tmp_path, records, text, action):
    rows = records()
    rows[-3]["description" if records is build_v3_actions else "HOMEDESCRIPTION"] = text
    lines = commentate("--period", 1, log=write_json_log(tmp_path / "log.json", rows)).out.splitlines()
    assert [line.split("s  ")[1] for line in lines[-2:]] == [
        f"ELK: Bram Marsh commits a {action}. (OWL 5 - ELK 4)",
        f"OWL: Kesh Marsh commits a {action}. (OWL 5 - ELK 4)",
    ]


def test_commentate_special_characters_in_names_are_preserved(commentate, tmp_path):
    special_names = {
        "Orin Ball": "=Orin Ball",
        "Bram Marsh": "Bram <b> --> Marsh II",
        "Kesh Marsh": "Kesh J. Marsh",
    }
    players = [
        {"name": special_names.get(name, name), "person_id": 901 + n} for n, name in enumerate(FULL_NAMES)
    ]
    files = [tmp_path / f"game.{suffix}" for suffix in ("jsonl", "csv", "srt", "vtt")]
    options = [word for file in files for word in ("--out", file)]
    assert commentate(*options, roster=write_csv_records(tmp_path / "hard.csv", players)).code == 0
    lines = read_records(files[0], Commentary)
    names = {player["name"] for player in players}
    assert {name for line in lines for name in line.players} == names
    assert read_records(files[1], Commentary) == lines
    with files[1].open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
    srt_texts = [subtitle_cue.content for subtitle_cue in srt.parse(files[2].read_text(encoding="utf-8"))]
    vtt_texts = [subtitle_cue.text for subtitle_cue in webvtt.read(files[3])]
    for subtitle_texts in (srt_texts, vtt_texts):
        displayed_text = " ".join(" ".join(subtitle_texts).replace("\N{WORD JOINER}", "").split())
        assert len(subtitle_texts) == len(srt_texts) >= len(lines) and all(
            name in displayed_text for name in names
        )


def test_convert_nba_pbp_middle_initial_is_preserved(cli, game, tmp_path):
    roster = write_csv_records(
        tmp_path / "roster.csv", [{"name": "Bram J. Marsh"}, {"name": "Tavi K. Quill Jr."}]
    )
    assert cli("dataset", "nba-pbp", game.log, tmp_path / "out", "--roster", roster).code == 0
    basket = load_periods(tmp_path / "out", "train", untimed=True)[0].events[2]
    assert [name for name, _ in basket.facts.players] == ["Tavi K. Quill Jr.", "Bram J. Marsh", "K. Marsh"]
    assert (parse_commentary(basket.caption), basket.flags) == (basket.facts, ())


@pytest.mark.parametrize("game_id", ["../../outside", "/outside", "..\\outside", "C:outside", "..", "a\0b"])
def test_convert_nba_pbp_path_in_game_id_is_sanitized(cli, tmp_path, game_id):
    log = write_json_log(tmp_path / "log.json", [row | {"GAME_ID": game_id} for row in build_v2_rows()])
    assert cli("dataset", "nba-pbp", log, tmp_path / "out").code == 0
    (name,) = {period.game for period in load_periods(tmp_path / "out", "train")}
    assert name[0] != "." and set(name).isdisjoint("/\\:\0")
    assert {path.name for path in tmp_path.iterdir()} == {"log.json", "out"}


def build_modified_actions(**cells):
    return [row | cells if index == 3 else row for index, row in enumerate(build_live_actions())]


def build_missed_shots(teams, seconds):
    return [
        {"period": period, "clock": second, "team": team, "description": "MISS Ball Layup"}
        for period, team in enumerate(teams, 1)
        for second in seconds
    ]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (build_modified_actions(description="x" * 501), "row 4: the description has 501 characters"),
        (build_modified_actions(scoreHome=10**12), "row 4: the score is"),
        (build_modified_actions(scoreHome="9" * 5000), "row 4: score_home is"),
        (build_modified_actions(clock="PT99M"), "row 4: clock is 'PT99M'"),
        (build_modified_actions(period=13), "row 4: period is '13'"),
        (build_missed_shots("AB" * 4, range(700, 0, -1)), "more than 5,000 rows in one game"),
        (build_missed_shots("ABC", range(700, 0, -20)), "expected two teams"),
        (build_missed_shots("AB", range(0, 700, 20)), "counts up"),
        (
            build_missed_shots("AB", ["00:08:00", "00:07:00"]),
            "row 1: clock is '00:08:00', which may be 8 minutes",
        ),
        (build_missed_shots("AB", [0.006099537]), "row 1: clock is '0.006099537'"),
    ],
)
def test_convert_nba_pbp_invalid_or_ambiguous_log_is_rejected(cli, tmp_path, records, message):
    result = cli("dataset", "nba-pbp", write_json_log(tmp_path / "log.json", records), tmp_path / "out")
    assert (result.code, message in result.err, (tmp_path / "out").exists()) == (3, True, False)


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("log", '{"a":' * 100_000, "file.txt"),
        ("roster", "name\n" + "x" * 101, "row 2: the name has 101 characters"),
        ("roster", "name\n" + "\n".join(f"P{n}" for n in range(10_001)), "more than 10,000 players"),
        ("clock", "time_s,clock_s\n1e300,5", "row 2: time_s is 1e+300"),
        ("clock", "time_s,clock_s\n" + "\n".join(f"{n},{n}" for n in range(60)), "increases 59 times"),
    ],
    ids=["nesting", "name", "players", "time", "elapsed"],
)
def test_commentate_invalid_input_file_is_rejected(commentate, tmp_path, option, text, message):
    (tmp_path / "file.txt").write_text(text)
    result = commentate(**{option: tmp_path / "file.txt"})
    assert (result.code, message in result.err, result.out) == (3, True, "")


def test_commentate_log_of_other_game_is_rejected(commentate, game, tmp_path):
    shifted_rows = build_v2_rows()
    for row in shifted_rows:
        minutes, seconds = map(int, row["PCTIMESTRING"].split(":"))
        row["PCTIMESTRING"] = 60 * minutes + seconds - 7
    result = commentate(log=write_json_log(tmp_path / "other.json", shifted_rows))
    assert (result.code, "another game or period" in result.err) == (3, True)
    result = commentate(video=shutil.copy(game.video, tmp_path / "0029900008_Q1.mp4"))
    assert (result.code, f"but the log is of game {GAME_ID}" in result.err) == (3, True)


def test_commentate_log_of_other_period_is_rejected(commentate, tmp_path):
    log = write_json_log(
        tmp_path / "log.json", [row | {"period": row["period"] + 2} for row in build_live_actions()]
    )
    result = commentate(log=log)
    assert (result.code, "shows period 1, 2, but the log contains 3, 4" in result.err) == (3, True)


def test_commentate_truncated_clock_file_is_rejected(commentate, game, tmp_path):
    (tmp_path / "clock.csv").write_text("".join(game.clock.read_text().splitlines(keepends=True)[:250]))
    result = commentate(clock=tmp_path / "clock.csv")
    assert (result.code, "clock.csv runs to 49.6 s" in result.err) == (3, True)


def test_commentate_pandas_split_json_prints_same_lines(commentate, expected_output, tmp_path):
    rows = build_v2_rows()
    table = {"columns": list(rows[0]), "index": [], "data": [list(row.values()) for row in rows]}
    (tmp_path / "log.json").write_text(json.dumps(table), encoding="utf-8-sig")
    assert commentate(log=tmp_path / "log.json").out == expected_output
