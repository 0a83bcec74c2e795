"""The `commentate` command with a play-by-play log, and its option validation."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import srt

from courtside_core.errors import VideoError
from courtside_core.records import Commentary
from courtside_core.video_writer import write_video
from courtside_core.writers import read_records
from tests.utils.simulated_broadcast import write_game_files
from tests.utils.synthetic_nba_release import build_tiny_language_model

LINE = Commentary(1.0, 4.0, 4.0, "foul", None, (), 0.9, "A player commits a foul.")


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    return write_game_files(tmp_path_factory.mktemp("game"))


@pytest.fixture
def commentate(cli, game):
    return lambda *options: cli("commentate", game.video, "--pbp", game.log, "--clock", game.clock, *options)


def test_commentate_log_writes_lines_with_team_score_and_free_throws(commentate, game, tmp_path):
    result = commentate("--out", tmp_path / "game.jsonl", "--out", tmp_path / "game.srt")
    assert (result.code, result.out) == (0, "")
    lines = read_records(tmp_path / "game.jsonl", Commentary)
    basket, free_throw = lines[2:4]
    assert basket.text.startswith("T. Quill Jr. makes a cutting layup two-pointer, assisted by B. Marsh.")
    assert (basket.period, basket.clock_s, basket.team, basket.score) == (1, 690, "ELK", "OWL 0 - ELK 2")
    assert (basket.players, basket.confidence) == (("T. Quill Jr.", "B. Marsh", "K. Marsh"), 1)
    assert basket.emitted_s == basket.end_s == pytest.approx(game.true_times_s[3] + 2, abs=1)
    assert (free_throw.text, free_throw.score) == ("T. Quill Jr. makes a free throw.", "OWL 0 - ELK 3")
    assert free_throw.confidence is None
    assert lines[13].subtitle == "A shot clock violation is called on ELK. (OWL 5 - ELK 4)"
    cues = list(srt.parse((tmp_path / "game.srt").read_text(encoding="utf-8")))
    assert len(lines) == 17
    assert " ".join(cue.content for cue in cues).split() == " ".join(line.subtitle for line in lines).split()
    assert cues[0].start.total_seconds() == pytest.approx(lines[0].emitted_s)


def test_commentate_period_and_roster_prints_full_names(commentate, tmp_path):
    (tmp_path / "roster.csv").write_text("name\nDavor Žorić\nOrin Ball\n", encoding="utf-8")
    lines = commentate("--period", "Q2", "--roster", tmp_path / "roster.csv").out.splitlines()
    assert [line.split("s  ")[1] for line in lines] == [
        "ELK: Orin Ball is called for a traveling violation. (OWL 5 - ELK 4)",
        "OWL: Davor Žorić makes a turnaround hook two-pointer. (OWL 7 - ELK 4)",
    ]


def test_commentate_clip_within_stoppage_omits_free_throw_result(cli, game, tmp_path, caplog):
    log, clock = tmp_path / "log.csv", tmp_path / "clock.csv"
    log.write_text(
        "period,clock,team,description\n4,6:03,OWL,K. Marsh shooting personal FOUL (1 PF)\n"
        "4,6:03,ELK,O. Ball Free Throw 1 of 2 (9 PTS)\n4,6:03,ELK,MISS O. Ball Free Throw 2 of 2\n"
    )
    clock.write_text("time_s,period,clock_s\n" + "".join(f"{second},4,363\n" for second in range(6)))
    lines = cli("commentate", game.video, "--pbp", log, "--clock", clock).out.splitlines()
    # The clock does not identify which free throw is visible, and their results differ.
    assert [line.split("s  ")[1] for line in lines] == ["ELK: O. Ball attempts a free throw."]
    assert "has no rows for 5.0 s to" in caplog.text
    assert "never on screen" not in caplog.text


@pytest.mark.slow
def test_commentate_unfaithful_expander_falls_back_to_templates(commentate, tmp_path, caplog):
    for part in build_tiny_language_model():
        part.save_pretrained(tmp_path)
    assert commentate("--period", 2, "--expander", tmp_path).out == commentate("--period", 2).out != ""
    assert "replaced 2 of 2 sentences" in caplog.text


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--period", "3"], 3, "no plays in period 3"),
        (["--period", "last"], 2, "such as 3, Q3 or OT"),
        (["--model", "m"], 2, "Give one of"),
        (["--no-generator"], 2, "only with --model"),
        (["--roster", "absent.csv"], 3, "absent.csv cannot be read"),
    ],
)
def test_commentate_invalid_option_writes_nothing(commentate, tmp_path, options, code, message):
    result = commentate("--out", tmp_path / "game.srt", *options)
    assert (result.code, message in result.err, list(tmp_path.iterdir())) == (code, True, [])


def test_commentate_conflicting_or_mismatched_inputs_are_rejected(cli, commentate, game, tmp_path):
    assert "would overwrite the input" in commentate("--out", game.clock).err
    write_video(tmp_path / "short.mp4", [np.zeros((16, 16, 3), np.uint8)] * 5, 1)
    result = cli("commentate", tmp_path / "short.mp4", "--pbp", game.log, "--clock", game.clock)
    assert (result.code, "clock file of this video" in result.err) == (3, True)
    assert "needs a video file" in cli("commentate", "-", "--pbp", game.log).err


def test_commentate_without_log_or_model_explains_both_options(cli, game):
    result = cli("commentate", game.video)
    assert result.code == 2
    assert all(words in result.err for words in ("--pbp FILE", "--model M", "no basketball weights"))


@pytest.mark.parametrize(
    ("error", "code"), [(VideoError("The source timed out."), 4), (KeyboardInterrupt(), 130)]
)
def test_commentate_interrupted_source_prints_and_keeps_lines(cli, monkeypatch, tmp_path, error, code):
    def commentate_live(source, model, **options):
        assert (source, model) == ("-", "m")
        assert options.items() >= {"roster": None, "ball": None, "timeout_s": 10, "generate": True}.items()
        yield LINE
        raise error

    monkeypatch.setitem(
        sys.modules, "courtside.commentary.live", SimpleNamespace(commentate_live=commentate_live)
    )
    result = cli("commentate", "-", "--model", "m", "--out", tmp_path / "live.jsonl")
    assert (result.code, result.out) == (code, "    4.0s  A player commits a foul.\n")
    assert read_records(tmp_path / "live.jsonl", Commentary) == [LINE]
    assert "needs a video file" in cli("commentate", "-", "--model", "m", "--out", tmp_path / "live.mp4").err
