"""Tests that each table reader returns the same result for a workbook as for a CSV file."""

import json
from datetime import time

import numpy as np
import pytest

from courtside_core.records import Shot
from courtside_core.video.reader import Video
from courtside_core.writers import open_writers, read_records
from dataset_scripts.badminton.track_files import read_tracks_file
from dataset_scripts.basketball.ball_tables import read_ball_table
from dataset_scripts.basketball.clock.clock_file import ClockRow, read_clock_file
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import load_periods
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.rosters import read_roster
from dataset_scripts.splits import read_split_file
from tests.utils.bfmd_package import write_clip
from tests.utils.synthetic_nba_release import CAPTIONS, GAMES, build_annotations
from tests.utils.table_files import convert_to_workbook, write_workbook


@pytest.fixture
def write_csv_and_workbook(tmp_path):
    def write(text):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return tmp_path / "a.csv", convert_to_workbook(tmp_path / "a.csv")

    return write


def test_read_records_workbook_equals_written_shot(tmp_path):
    shot = Shot(30, 1.125, 1.6, 0, "top", "smash", 0.9, "A cross-court smash.", player="Zoë")
    with open_writers([tmp_path / "shots.csv"], record_type=Shot, video=tmp_path / "clip.mp4") as writers:
        writers.write(shot)
    assert read_records(convert_to_workbook(tmp_path / "shots.csv"), Shot) == [shot]


def test_read_tracks_file_workbook_equals_csv(write_csv_and_workbook, tmp_path):
    with Video(write_clip(tmp_path / "clip.mp4", 2)) as video:
        for path in write_csv_and_workbook("frame,shuttle_x,shuttle_y\n0,32,9\n1,16.125,18\n"):
            shuttle = np.asarray(read_tracks_file(path, video).shuttle)
            assert shuttle == pytest.approx(np.array([[0.5, 0.25], [16.125 / 64, 0.5]]))


@pytest.mark.parametrize(
    "clocks",
    [[time(8, 47), time(0, 0, 41, 200_000)], [time(0, 8, 47), time(0, 0, 41, 200_000)], [527, "41.2"]],
    ids=["typed", "formatted", "seconds"],
)
def test_read_clock_file_workbook_time_cells_return_seconds(tmp_path, clocks):
    rows = [["Time", "Quarter", "Clock"], [1.125, 1, clocks[0]], [time(0, 9, 1), "Q1", clocks[1]]]
    expected = [ClockRow(1.125, 1, 527), ClockRow(541, 1, 41.2)]
    assert read_clock_file(write_workbook(tmp_path / "clock.xlsx", rows)) == expected


def test_read_roster_workbook_equals_csv(write_csv_and_workbook):
    csv_roster, workbook_roster = map(
        read_roster, write_csv_and_workbook("name,team,number\nŽivko Šulc,EAS,7\nLeo Okoro,WES,23\n")
    )
    assert workbook_roster.entries == csv_roster.entries
    assert [entry.name for entry in workbook_roster.entries] == ["Živko Šulc", "Leo Okoro"]


def test_read_split_file_workbook_restores_leading_zeros(write_csv_and_workbook):
    for path in write_csv_and_workbook("match,split\n0012,test\nfinal,train\n"):
        assert read_split_file(path, ["0012", "final"]) == {"0012": "test", "final": "train"}


@pytest.mark.parametrize("name", ["liveflat_0022500001.csv", "v2_0041700404.csv"])
def test_read_game_log_workbook_equals_csv(real_data, tmp_path, name):
    csv_path = real_data / "nba_pbp" / name
    expected = read_game_log(csv_path)
    actual = read_game_log(convert_to_workbook(csv_path, tmp_path / f"{csv_path.stem}.xlsx"))
    assert len(expected.plays) > 300
    assert actual.plays == expected.plays


def test_convert_nba_streaming_ball_workbook_is_stored_as_csv(tmp_path):
    game_directory = tmp_path / "release" / GAMES[0]
    game_directory.mkdir(parents=True)
    (game_directory / "Q1.json").write_text(json.dumps(build_annotations(CAPTIONS)))
    write_workbook(game_directory / "Q1.ball.xlsx", [["Frame", "Ball X", "Ball Y"], [0, 16.125, 18]])
    write_clip(tmp_path / "videos" / f"{GAMES[0]}_Q1.mp4", 2)
    convert_nba_streaming(tmp_path / "release", tmp_path / "out", videos=tmp_path / "videos")
    (period,) = load_periods(tmp_path / "out", "train")
    assert period.ball.suffix == ".csv"
    assert read_ball_table(period.ball, (36, 64)).points[0, 0] == pytest.approx([16.125 / 64, 0.5])
