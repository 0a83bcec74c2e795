"""Reading of the game clock from videos by OCR."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from courtside_core import Video
from courtside_core.video_writer import write_video
from dataset_scripts.basketball.clock import read_clock, read_clock_file, reader
from dataset_scripts.basketball.game_time import parse_game_clock, parse_period
from dataset_scripts.scoreboard.ocr import OcrEngine
from tests.utils.outputs import write_previous_output
from tests.utils.scoreboard_videos import (
    FPS,
    ScoreboardGraphic,
    build_hidden_clock,
    build_running_clock,
    build_stopped_clock,
    write_broadcast,
)
from tests.utils.videos import corrupt_frame, read_frame_number, write_numbered_video


@pytest.fixture(scope="module")
def loaded_ocr():
    return OcrEngine()


@pytest.fixture
def ocr(loaded_ocr, monkeypatch):
    monkeypatch.setattr(reader, "OcrEngine", lambda: loaded_ocr)
    return loaded_ocr


@pytest.fixture
def clock_reader(cli, ocr, tmp_path):
    def read_displayed_clock(displayed, **drawing_options):
        video = write_broadcast(tmp_path / "game.mp4", displayed, **drawing_options)
        assert cli("clock", video, "--out", tmp_path / "clock.csv").code == 0
        return [(row.period, row.clock_s) for row in read_clock_file(tmp_path / "clock.csv")]

    return read_displayed_clock


def get_ticker_caption(frame):
    return 20, 14, 12, f"NBA    CCC 47    DDD 32    2ND 7:{50 - frame // FPS}"


def test_clock_command_writes_five_rows_per_second(cli, ocr, tmp_path):
    displayed_rows = build_running_clock(3, 527.9, 3)
    video = write_broadcast(tmp_path / "game.mp4", displayed_rows)
    assert cli("clock", video, "--out", tmp_path / "clock.csv").code == 0
    rows = read_clock_file(tmp_path / "clock.csv")
    assert [(row.period, row.clock_s) for row in rows] == displayed_rows
    assert [row.time_s for row in rows] == pytest.approx(np.arange(15) / 5)
    assert cli("clock", video).out == (tmp_path / "clock.csv").read_text()


@pytest.mark.parametrize(
    "scoreboard",
    [
        ScoreboardGraphic(layout="inline", last_minute_format=":{:04.1f}"),
        ScoreboardGraphic(layout="under", left=150, top=8, periods=("Q1", "Q2", "Q3", "Q4", "OT")),
        ScoreboardGraphic(
            background_color=(245, 245, 245, 255), text_color=(0, 0, 0), last_minute_format="00:{:04.1f}"
        ),
        ScoreboardGraphic(
            background_color=(0, 0, 0, 170), periods=("1st Qtr", "2nd Qtr", "3rd Qtr", "4th Qtr", "OT")
        ),
        ScoreboardGraphic(size=10),
    ],
    ids=["inline", "stacked", "dark on light", "translucent", "tiny"],
)
def test_read_clock_each_layout_tracks_last_minute_and_overtime(clock_reader, scoreboard):
    displayed_rows = (
        build_running_clock(4, 62.9, 6)
        + build_hidden_clock(1)
        + build_running_clock(4, 3, 4)
        + build_stopped_clock(5, 300, 2)
        + build_running_clock(5, 299.9, 3)
    )
    assert clock_reader(displayed_rows, scoreboard=scoreboard) == displayed_rows


def test_read_clock_new_period_widens_crop(clock_reader):
    displayed_rows = (
        build_running_clock(1, 3, 4) + build_stopped_clock(2, 720, 2) + build_running_clock(2, 719.9, 4)
    )
    assert clock_reader(displayed_rows, scoreboard=ScoreboardGraphic(layout="inline")) == displayed_rows


def test_read_clock_replays_and_breaks_are_blank(clock_reader):
    live_rows, resumed_rows = (
        build_running_clock(2, 400.9, 8) + build_stopped_clock(2, 393, 2),
        build_stopped_clock(2, 393, 2) + build_running_clock(2, 392.9, 3),
    )
    replay = build_running_clock(2, 399.9, 10, speed=0.5)
    assert (
        clock_reader(live_rows + replay + build_hidden_clock(9) + resumed_rows)
        == live_rows + build_hidden_clock(19) + resumed_rows
    )


def test_read_clock_late_and_moving_scoreboard_is_read_from_first_frame(clock_reader):
    displayed_rows = build_hidden_clock(5) + build_running_clock(1, 700.9, 20)
    assert (
        clock_reader(
            displayed_rows,
            scoreboard=lambda frame: (
                ScoreboardGraphic() if frame < 14 * FPS else ScoreboardGraphic(left=160, top=12)
            ),
        )
        == displayed_rows
    )


def test_read_clock_ticker_during_hidden_scoreboard_is_ignored(clock_reader):
    displayed_rows = (
        build_hidden_clock(3)
        + build_stopped_clock(2, 300, 25)
        + build_hidden_clock(4)
        + build_running_clock(2, 300.9, 3)
    )
    assert clock_reader(displayed_rows, caption=get_ticker_caption) == displayed_rows


@pytest.mark.parametrize(
    "text",
    [
        "TONIGHT 7:30 PM   4TH GAME",
        "BACK IN 2:30",
        "1ST IN THE LEAGUE: 21.4 PPG",
        "CCC 9 DDD 8 FINAL   EEE 4 FFF 3 2ND 7:11",
    ],
)
def test_read_clock_unrelated_text_returns_blank_rows(clock_reader, text, caplog):
    assert clock_reader(
        build_hidden_clock(3), caption=lambda frame: (20, 130, 18, text)
    ) == build_hidden_clock(3)
    assert "No game clock was found" in caplog.text


def test_commands_video_of_other_sport_write_nothing(cli, ocr, game, tmp_path):
    video = write_broadcast(
        tmp_path / "rally.mp4", build_hidden_clock(2), caption=lambda _: (20, 30, 18, "LUND 21 11 OBA")
    )
    for arguments in (
        ["commentate", video, "--pbp", game.log, "--out", tmp_path / "game.srt"],
        ["dataset", "nba-pbp", game.log, tmp_path / "out", "--video", video],
    ):
        result = cli(*arguments)
        assert (result.code, "No game clock was read" in result.err) == (9, True)
    assert list(tmp_path.iterdir()) == [video]


def test_read_clock_running_clock_without_period_is_accepted(clock_reader):
    displayed_rows = build_running_clock(1, 130.9, 5)
    assert clock_reader(displayed_rows, scoreboard=ScoreboardGraphic(periods=("",))) == [
        (None, clock_s) for _, clock_s in displayed_rows
    ]


def test_read_clock_steady_clock_and_break_limit_ocr_calls(clock_reader, ocr, monkeypatch):
    calls = []
    for name in ("read_line", "find_lines"):
        method = getattr(ocr, name)
        monkeypatch.setattr(
            ocr, name, lambda *args, method=method: calls.append(method.__name__) or method(*args)
        )
    displayed_rows = (
        build_running_clock(1, 700.9, 60) + build_stopped_clock(1, 641, 30) + build_hidden_clock(90)
    )
    assert clock_reader(displayed_rows) == displayed_rows
    assert calls.count("read_line") < len(displayed_rows) / 15
    assert calls.count("find_lines") < 10


@pytest.mark.parametrize(
    "video", [{"times_s": [0, 0.04, 0.5, 0.55, 3, 3.01]}, {"frame_count": 1}, {"size": (2, 2)}]
)
def test_read_clock_unusual_video_includes_first_and_last_frame(ocr, tmp_path, video):
    write_numbered_video(tmp_path / "unusual.mp4", **{"frame_count": 6} | video)
    times_s = Video(tmp_path / "unusual.mp4").times_s
    rows = list(read_clock(tmp_path / "unusual.mp4"))
    assert (rows[0].time_s, rows[-1].time_s) == (0, times_s[-1])
    assert {row.clock_s for row in rows} == {None}


def test_clock_command_invalid_paths_fail_and_keep_output(cli, ocr, tmp_path):
    output_path = tmp_path / "clock.csv"
    write_previous_output(output_path, b"kept")
    missing_video_result = cli("clock", tmp_path / "absent.mp4", "--out", output_path)
    assert (missing_video_result.code, output_path.read_text()) == (4, "kept")
    assert "absent.mp4 does not exist" in missing_video_result.err
    video = write_broadcast(tmp_path / "game.mp4", build_hidden_clock(1))
    assert "would overwrite the input" in cli("clock", video, "--out", video).err
    assert "Use one of .csv" in cli("clock", video, "--out", tmp_path / "clock.srt").err


def test_clock_command_missing_extra_reports_its_name(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    result = cli(
        "clock",
        write_broadcast(tmp_path / "game.mp4", build_hidden_clock(1)),
        "--out",
        tmp_path / "clock.csv",
    )
    assert result.code == 7
    assert "`ocr` extra" in result.err
    assert not list(tmp_path.glob("*.csv"))


def test_read_clock_fresh_process_imports_neither_torch_nor_opencv(tmp_path):
    video = write_broadcast(tmp_path / "game.mp4", build_stopped_clock(1, 100, 1))
    program = (
        "import sys; from dataset_scripts.basketball.clock import read_clock; "
        "print(next(read_clock(sys.argv[1])).clock_s, {'torch', 'cv2'} & set(sys.modules))"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, video], capture_output=True, text=True, check=True
    )
    assert result.stdout == "100.0 set()\n"


@pytest.mark.slow
def test_read_clock_real_clips_match_first_and_last_labels(real_data, ocr, tmp_path):
    with (real_data / "nba_clips" / "clocks.tsv").open(encoding="utf-8") as file:
        labels = list(csv.DictReader(file, delimiter="\t"))
    assert len(labels) >= 8
    for label in labels:
        path = real_data / "nba_clips" / label["file"]
        if path.suffix == ".png":
            write_video(tmp_path / "still.mp4", [np.asarray(Image.open(path).convert("RGB"))], 25)
            path, label["clock_last"] = tmp_path / "still.mp4", label["clock_first"]
        rows = list(read_clock(path))
        expected = [parse_game_clock(label[end]) for end in ("clock_first", "clock_last")]
        assert [rows[0].clock_s, rows[-1].clock_s] == pytest.approx(expected, abs=1), path.name
        assert {row.period for row in rows} == {parse_period(label["period"])}, path.name


@pytest.mark.parametrize(
    "video", [{}, {"rotation": 90}, {"pixel_format": "yuv420p10le"}, {"size": (66, 102)}]
)
def test_brightness_requested_indices_yield_upright_frames(tmp_path, video):
    write_numbered_video(tmp_path / "numbered.mp4", 30, **video)
    frames = Video(tmp_path / "numbered.mp4").brightness([29, 0, 13])
    assert [(frame.index, read_frame_number(np.dstack([frame.pixels] * 3))) for frame in frames] == [
        (0, 0),
        (13, 13),
        (29, 29),
    ]


def test_read_clock_corrupt_frame_continues_to_end(ocr, tmp_path, caplog):
    write_numbered_video(tmp_path / "corrupt.mp4")
    corrupt_frame(tmp_path / "corrupt.mp4", 16)
    assert list(read_clock(tmp_path / "corrupt.mp4"))[-1].time_s == pytest.approx(59 / 25)
    assert "is corrupt" in caplog.text
