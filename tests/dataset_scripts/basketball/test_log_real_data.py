"""Real logs, parsed and compared with their structured columns."""

import csv
from collections import Counter
from dataclasses import replace

import pytest

from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.rosters import read_roster
from tests.utils.synthetic_logs import select_columns, write_csv_records


def iter_logs(real_data):
    paths = [*(real_data / "bard" / "logs").glob("*.csv"), *(real_data / "nba_pbp").glob("liveflat_*.csv")]
    assert len(paths) == 64
    for path in sorted(paths):
        with path.open(encoding="utf-8", newline="") as file:
            yield path, list(csv.DictReader(file))


def get_anonymous_plays(log):
    """Return the plays of `log` without players and rebound actions.

    With namesakes, classifying a rebound as offensive or defensive requires the team columns.
    """
    return [
        replace(
            play, player=None, teammate=None, opponent=None, action=play.kind != "rebound" and play.action
        )
        for play in (logged_play.play for logged_play in log.plays)
    ]


@pytest.mark.slow
def test_read_game_log_real_logs_agree_with_their_columns(real_data, tmp_path, caplog):
    for path, rows in iter_logs(real_data):
        log = read_game_log(path)
        final_score = max(((int(row["scoreHome"]), int(row["scoreAway"])) for row in rows), key=sum)
        points = Counter()
        rows_by_number = {int(row["actionNumber"]): row for row in rows}
        names_and_ids = set()
        for logged_play in log.plays:
            play, row = logged_play.play, rows_by_number[logged_play.numbers[0]]
            points[logged_play.team] += play.points if play.made else 0
            assert play.made == {"Made": True, "Missed": False, "": None}[row["shotResult"]]
            assert logged_play.score_known and logged_play.team in (log.home, log.away)
            names_and_ids |= {(play.player, row["person_id"])} if play.player else set()
            names_and_ids |= (
                {(play.teammate, row["assister_id"].removesuffix(".0"))} if play.teammate else set()
            )
        assert (points[log.home], points[log.away]) == final_score
        assert (
            len(dict(names_and_ids))
            == len({person_id for _, person_id in names_and_ids})
            == len(names_and_ids)
        )
        descriptions = write_csv_records(
            tmp_path / "log.csv", select_columns(rows, "period", "clock", "description")
        )
        assert get_anonymous_plays(read_game_log(descriptions)) == get_anonymous_plays(log)
    assert not caplog.records


def test_read_game_log_real_log_with_single_team_roster_keeps_opponent_name(real_data, tmp_path):
    path = real_data / "nba_pbp" / "live_0022000001.json"
    (tmp_path / "roster.csv").write_text("name,team\nSeth Curry,BKN\nKevin Durant,BKN\n")
    names = {
        logged_play.play.player
        for logged_play in read_game_log(path, read_roster(tmp_path / "roster.csv")).plays
    }
    assert {"S. Curry", "Kevin Durant"} <= names and "Seth Curry" not in names
