"""The output of `courtside render basketball`, validated against its pixels and the dataset readers."""

import csv
import json

import av
import numpy as np
import pytest

from courtside.rendering import render_basketball
from dataset_scripts.basketball.clock.clock_file import read_clock_file
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.rosters import read_roster
from modeling_nbastream.text.parser import parse_commentary
from tests.utils.files import read_directory_files

FPS = 4
GAME_OPTIONS = {"seed": 1, "games": 1, "minutes": 1.5}
SMALL_VIDEO_OPTIONS = ("--minutes", 0.1, "--width", 128, "--fps", 1)


@pytest.fixture(scope="module")
def game_directory(tmp_path_factory):
    return render_basketball(tmp_path_factory.mktemp("rendered"), **GAME_OPTIONS, fps=FPS) / "9000001001"


@pytest.fixture(scope="module")
def frames(game_directory):
    with av.open(game_directory / "Q1.mp4") as video:
        assert video.streams.video[0].average_rate == FPS
        return list(video.decode(video=0))


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_timed_plays(game_directory, period="Q1"):
    times_s = {
        int(row["actionNumber"]): float(row["time_s"])
        for row in read_rows(game_directory / f"{period}.plays.csv")
    }
    return [
        (logged_play, times_s[logged_play.numbers[0]])
        for logged_play in read_game_log(game_directory / "playbyplay.json").plays
    ]


def test_render_basketball_ball_labels_match_pixels(game_directory, frames):
    labels = read_rows(game_directory / "Q1.ball.csv")
    assert [int(row["frame"]) for row in labels] == list(range(len(frames)))
    visible_samples = [(row, frame) for row, frame in zip(labels, frames, strict=True) if row["ball_x"]]
    assert 0.6 < len(visible_samples) / len(frames) < 0.98
    is_orange = []
    for row, frame in visible_samples[::3]:
        x, y = round(float(row["ball_x"])), round(float(row["ball_y"]))
        patch = frame.to_ndarray(format="rgb24")[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4].astype(int)
        is_orange.append(np.abs(patch - (236, 112, 28)).max(axis=-1).min() < 45)
    assert np.mean(is_orange) > 0.95


def test_render_basketball_made_shot_is_at_labeled_rim(game_directory):
    labels = read_rows(game_directory / "Q1.ball.csv")
    baskets = [
        labels[int(time_s * FPS) + 1]
        for logged_play, time_s in read_timed_plays(game_directory)
        if logged_play.play.made
    ]
    assert baskets
    for row in baskets:
        assert abs(float(row["ball_x"]) - float(row["rim_x"])) < 3
        assert -5 < float(row["ball_y"]) - float(row["rim_y"]) < 20


def test_render_basketball_each_play_has_matching_event_and_clock(game_directory, frames):
    events, clocks = (
        json.loads((game_directory / "Q1.json").read_bytes()),
        read_clock_file(game_directory / "Q1.clock.csv"),
    )
    assert len(clocks) == len(frames)
    roster = {entry.name for entry in read_roster(game_directory / "boxscore.json").entries}
    for logged_play, time_s in read_timed_plays(game_directory):
        assert abs(clocks[round(time_s * FPS)].clock_s - logged_play.clock_s) <= 1
        if logged_play.play.player and logged_play.play.kind != "free_throw":
            active_events = [event for event in events if event["start_time"] <= time_s <= event["end_time"]]
            names = {
                player.name
                for event in active_events
                for player in parse_commentary(event["caption"]).players
            }
            assert logged_play.play.player in names <= roster


def test_render_basketball_keyframe_interval_is_at_most_two_seconds(frames):
    assert np.diff([index for index, frame in enumerate(frames) if frame.key_frame]).max() <= 2 * FPS


def test_render_basketball_video_options_keep_labels_and_hide_clock(game_directory, tmp_path):
    other_directory = (
        render_basketball(tmp_path, **GAME_OPTIONS, fps=1, width=128, score_bug=False) / game_directory.name
    )
    for name in ("Q1.json", "Q1.plays.csv", "playbyplay.json", "boxscore.json"):
        assert (other_directory / name).read_bytes() == (game_directory / name).read_bytes()
    assert {row["clock_s"] for row in read_rows(other_directory / "Q1.clock.csv")} == {""}


def test_render_command_game_count_does_not_change_first_game(cli, tmp_path):
    for game_count in (1, 2):
        assert (
            cli(
                "render",
                "basketball",
                tmp_path / str(game_count),
                "--games",
                game_count,
                *SMALL_VIDEO_OPTIONS,
            ).code
            == 0
        )
    assert read_directory_files(tmp_path / "1" / "9000000001") == read_directory_files(
        tmp_path / "2" / "9000000001"
    )
    assert read_directory_files(tmp_path / "2" / "9000000001") != read_directory_files(
        tmp_path / "2" / "9000000002"
    )


def test_render_command_new_seed_replaces_games_and_keeps_user_files(cli, tmp_path):
    cli("render", "basketball", tmp_path, "--games", 1, *SMALL_VIDEO_OPTIONS)
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("render", "basketball", tmp_path, "--games", 1, "--seed", 7, *SMALL_VIDEO_OPTIONS).code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["9000007001", "notes.txt", "rendered.json"]


def test_render_command_input_log_is_rendered_and_never_overwritten(cli, game_directory, tmp_path):
    log = game_directory / "playbyplay.json"
    assert cli("render", "basketball", tmp_path, "--pbp", log, "--period", 1, *SMALL_VIDEO_OPTIONS).code == 0
    assert (tmp_path / game_directory.name / "Q1.mp4").is_file()
    overwrite_result = cli("render", "basketball", game_directory.parent, "--pbp", log, *SMALL_VIDEO_OPTIONS)
    assert (overwrite_result.code, "Choose another directory" in overwrite_result.err) == (6, True)
    missing_period_result = cli("render", "basketball", tmp_path, "--pbp", log, "--period", 3)
    assert (missing_period_result.code, "no plays in period 3" in missing_period_result.err) == (3, True)


def test_render_basketball_real_log_keeps_plays_and_score(real_data, tmp_path):
    source = real_data / "nba_pbp" / "live_0022000001.json"
    render_basketball(tmp_path, pbp=source, period=2, minutes=2, width=128, fps=1)
    expected = [
        logged_play
        for logged_play in read_game_log(source).plays
        if logged_play.period == 2 and logged_play.clock_s >= 600
    ]
    written_plays = [logged_play for logged_play, _ in read_timed_plays(tmp_path / "0022000001", "Q2")]
    assert [
        (logged_play.numbers, logged_play.play, logged_play.home_score) for logged_play in written_plays
    ] == [(logged_play.numbers, logged_play.play, logged_play.home_score) for logged_play in expected]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("basketball", "--rallies", 2), 2, "not an option for basketball"),
        (("badminton", "--no-score-bug"), 2, "not an option for badminton"),
        (("basketball", "--games", 0), 3, "games is 0"),
        (("basketball", "--minutes", "nan"), 3, "minutes is nan"),
        (("basketball", "--width", 641), 3, "even number"),
        (("basketball", "--period", 2), 3, "no pbp is given"),
        (("basketball", "--pbp", "log.json", "--games", 2), 3, "pbp specifies a single game"),
        (("basketball", "--pbp", "absent.json"), 3, "absent.json"),
    ],
)
def test_render_command_invalid_options_write_nothing(cli, tmp_path, arguments, code, message):
    result = cli("render", arguments[0], tmp_path / "out", *arguments[1:])
    assert (result.code, message in result.err) == (code, True)
    assert not list(tmp_path.iterdir())
