"""The `dataset nba-pbp` command."""

import csv
import shutil

import datasets
import pytest

from courtside_core.video.reader import Video
from dataset_scripts.basketball.clock.clock_file import read_clock_file, write_clock_file
from dataset_scripts.basketball.periods import load_periods
from modeling_nbastream.text.parser import parse_commentary
from tests.utils.synthetic_logs import GAME_ID, build_v2_rows, build_v3_actions, write_csv_records


@pytest.fixture
def convert(cli, game, tmp_path):
    arguments = ["dataset", "nba-pbp", game.log, tmp_path / "out", "--video", game.video]
    return lambda *options, clock=game.clock: cli(*arguments, "--clock", clock, *options)


def test_convert_nba_pbp_log_and_video_write_timed_events(convert, game, tmp_path):
    assert convert().code == 0
    first_period, second_period = load_periods(tmp_path / "out", "train")
    assert (first_period.game, first_period.video, second_period.video) == (GAME_ID, game.video, game.video)
    assert (len(first_period.events), len(second_period.events), len(first_period.roster.entries)) == (
        11,
        2,
        7,
    )
    basket = first_period.events[2]
    assert (basket.event_id, basket.clock_s, basket.facts.event_type) == (5, 690, "shot_foul_chain")
    assert (basket.start_s, basket.end_s) == pytest.approx(
        (game.true_times_s[3] - 6.5, game.true_times_s[3] + 2), abs=1
    )
    for event in first_period.events + second_period.events:
        assert (parse_commentary(event.caption), event.flags) == (event.facts, ())


def test_convert_nba_pbp_log_only_writes_loadable_untimed_events(cli, tmp_path):
    log = write_csv_records(
        tmp_path / "season.csv", build_v2_rows() + [row | {"GAME_ID": 29900008} for row in build_v2_rows()]
    )
    assert cli("dataset", "nba-pbp", log, tmp_path / "out", "--test", "29900008", "--period", 2).code == 0
    events = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))["test"]
    assert [(row["game"], row["start_s"], row["main_player"]) for row in events] == [
        ("0029900008", None, "Orin Ball"),
        ("0029900008", None, "Davor Žorić"),
    ]


def test_convert_nba_pbp_hidden_plays_are_reported(convert, game, tmp_path):
    rows = [row for row in read_clock_file(game.clock) if not 628 < (row.clock_s or 0) < 638]
    write_clock_file(tmp_path / "gap.csv", rows)
    result = convert(clock=tmp_path / "gap.csv")
    assert f"plays whose clock was never on screen: 1 ({GAME_ID} Q1 10:35)" in result.out
    assert len(load_periods(tmp_path / "out", "train")[0].events) == 10


def test_convert_nba_pbp_directory_converts_valid_games(cli, game, tmp_path):
    directory = tmp_path / "games" / "first"
    directory.mkdir(parents=True)
    for file, name in ((game.log, "playbyplay.json"), (game.video, "Q2.mp4"), (game.clock, "Q2.clock.csv")):
        shutil.copy(file, directory / name)
    (directory / "Q1.mp4").write_text("not a video")
    (directory / "roster.csv").write_text("name\nOrin Ball\n")
    write_csv_records(tmp_path / "games" / "friendly.csv", build_v3_actions())
    (tmp_path / "games" / "notes.csv").write_text("a,b\n1,2\n")
    result = cli("dataset", "nba-pbp", tmp_path / "games", tmp_path / "out", "--test", GAME_ID)
    assert "videos that cannot be aligned: 1" in result.out
    assert "files that cannot be read as a play-by-play: 1" in result.out
    (period,) = load_periods(tmp_path / "out", "test")
    assert (period.period, period.video) == (2, directory / "Q2.mp4")
    assert (period.events[0].is_timed, period.events[0].facts.main_player) == (True, "Orin Ball")
    assert {period.game for period in load_periods(tmp_path / "out", "train")} == {"friendly"}


def test_convert_nba_pbp_all_videos_invalid_reports_cause(cli, game, tmp_path):
    (tmp_path / "games").mkdir()
    shutil.copy(game.log, tmp_path / "games" / "playbyplay.json")
    (tmp_path / "games" / "Q1.mp4").write_text("not a video")
    (tmp_path / "games" / "rendered.json").write_text("{}")
    result = cli("dataset", "nba-pbp", tmp_path / "games", tmp_path / "out")
    assert (result.code, "Q1.mp4" in result.err, "rendered.json" in result.err) == (3, True, False)


def test_convert_nba_pbp_audit_writes_clips_and_preserves_answers(convert, tmp_path):
    assert "3 clips" in convert("--audit", 3).out
    sheet = tmp_path / "out" / "audit" / "sheet.csv"
    rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    assert len({row["game_clock"] for row in rows}) == 3
    for row in rows:
        assert parse_commentary(row["caption"]).main_player in row["log"]
        assert row["clock_is_in_clip"] == row["caption_agrees_with_log"] == row["clip_covers_event"] == ""
        start_s, end_s = float(row["start_s"]), float(row["end_s"])
        with Video(sheet.parent / row["clip"]) as clip:
            assert clip.duration_s == pytest.approx(end_s - start_s, abs=2)
            assert clip.read([0]).mean() / 10 == pytest.approx(start_s % 25, abs=1.2)
    answered_sheet = sheet.read_text(encoding="utf-8").replace(",,,,1", ",yes,,,1")
    sheet.write_text(answered_sheet, encoding="utf-8")
    result = convert("--audit", 3)
    assert (result.code, "contains answers" in result.err) == (6, True)
    assert convert().code == 0
    assert sheet.read_text(encoding="utf-8") == answered_sheet


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--audit", 2], "no game has a video"),
        (["--clock", "clock.csv"], "--clock requires --video"),
        (["--period", 4], "no plays in period 4"),
    ],
)
def test_convert_nba_pbp_invalid_options_write_nothing(cli, game, tmp_path, options, message):
    result = cli("dataset", "nba-pbp", game.log, tmp_path / "out", *options)
    assert (result.code, message in result.err, (tmp_path / "out").exists()) == (3, True, False)
