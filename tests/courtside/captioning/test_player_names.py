"""Player names across changes of ends, and rally numbering across camera cuts."""

import json
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from courtside.analysis import load_match
from courtside.analysis.score import DEFAULT_RULES
from courtside.captioning.player_names import assign_player_names
from courtside_core.records import Shot
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from modeling_bfmd.inference.captioner import substitute_player_name
from modeling_bfmd.inference.video_shots import _number_rallies

FEET = {"top": (320, 150), "bottom": (300, 320)}
RED, BLUE = (220, 30, 30), (30, 40, 200)


def build_test_shot(time_s, side="top", shot_type="lift", rally=0):
    return Shot(int(time_s), time_s, time_s + 1, rally, side, shot_type, None, "[PLAYER] hits.")


def build_rally(rally_index):
    sides = ["bottom", "top"] if rally_index % 3 == 1 else ["top", "bottom"]
    shots = [build_test_shot(6 * rally_index + n, sides[n % 2], "smash" if n else "serve") for n in range(4)]
    return [
        replace(shot, x=FEET[shot.side][0] + 40 * (shot.frame % 7 - 3), y=FEET[shot.side][1])
        for shot in shots
    ]


def assign_names(tmp_path, shirts):
    """Return the far player's name in each rally of an edited video with (far, near) `shirts` per rally."""
    rallies = [build_rally(rally_index) for rally_index in range(len(shirts))]
    frames = np.full((6 * len(shirts), 360, 640, 3), (30, 150, 100), np.uint8)
    for rally, colors in zip(rallies, shirts, strict=True):
        for shot in rally:
            frames[shot.frame, shot.y - 55 : shot.y - 25, shot.x - 10 : shot.x + 10] = colors[
                shot.side == "bottom"
            ]
    write_video(tmp_path / "edited.mp4", frames, 1, preset="ultrafast")
    with Video(tmp_path / "edited.mp4") as video:
        shots = list(assign_player_names(chain(*rallies), video, ["Ana", "Bea"], DEFAULT_RULES, []))
    far_shots = [shot for shot in shots if shot.side == "top"]
    assert all(
        substitute_player_name(shot).text == f"{shot.player or 'The far player'} hits." for shot in far_shots
    )
    return [shot.player for shot in far_shots[::2]]


def test_assign_player_names_clothing_reveals_edited_out_change_of_ends(tmp_path):
    assert assign_names(tmp_path, [(RED, BLUE)] * 5 + [(BLUE, RED)] * 7) == ["Ana"] * 5 + ["Bea"] * 7


def test_assign_player_names_identical_clothing_names_first_rally_only(tmp_path, caplog):
    assert assign_names(tmp_path, [(RED, RED)] * 12) == ["Ana"] + [None] * 11
    assert "in 11 of 12 rallies, the first at 6 s, they are called the far and the near" in caplog.text


def test_assign_player_names_ambiguous_first_rally_uses_no_later_reference(tmp_path):
    assert assign_names(tmp_path, [(RED, RED)] + [(BLUE, RED)] * 7) == ["Ana"] + [None] * 7


def test_load_match_with_video_uses_clothing(tmp_path):
    assign_names(tmp_path, [(RED, BLUE)] * 2 + [(BLUE, RED)] * 4)
    shots = [shot for rally_index in range(6) for shot in build_rally(rally_index)]
    (tmp_path / "shots.jsonl").write_text("".join(json.dumps(vars(shot)) + "\n" for shot in shots))
    without_video, with_video = (
        load_match(tmp_path / "shots.jsonl", video=video, players=["Ana", "Bea"], with_court=False)
        for video in (None, tmp_path / "edited.mp4")
    )
    assert (without_video.names, with_video.names) == (("Far player", "Near player"), ("Ana", "Bea"))
    assert "Ana began at the far end" in without_video.notes[-1]
    far_players = [{s.player for s in rally.strokes if s.shot.side == "top"} for rally in with_video.rallies]
    assert far_players == [{0}] * 2 + [{1}] * 4


def test_assign_player_names_interrupted_yields_buffered_shots():
    def yield_then_interrupt():
        yield build_test_shot(1)
        raise KeyboardInterrupt

    shots = assign_player_names(yield_then_interrupt(), None, ["Ana", "Bea"], DEFAULT_RULES, [])
    assert substitute_player_name(next(shots)).text == "The far player hits."
    with pytest.raises(KeyboardInterrupt):
        next(shots)


def test_number_rallies_drops_isolated_hit_unless_serve():
    shots_before_cut = [
        build_test_shot(0, shot_type="serve"),
        build_test_shot(10, rally=1),
        build_test_shot(20, shot_type="serve", rally=2),
    ]
    shots_after_cut = [build_test_shot(22), build_test_shot(40, rally=1), build_test_shot(41, rally=1)]
    rally_numbers = [
        (shot.start_s, shot.rally) for shot in _number_rallies([shots_before_cut, shots_after_cut], None)
    ]
    assert rally_numbers == [(0, 0), (20, 1), (22, 1), (40, 2), (41, 2)]


@pytest.fixture
def caption_full_match(cli, tmp_path):
    """Return a function that captions two 5-point games and a break. The first player wins every point."""
    serves = [(20 * n, "top") for n in range(5)] + [(220 + 20 * n, "bottom") for n in range(5)]
    rows = [
        f"{serve_frame + n},{('top', 'bottom')[(side == 'bottom') ^ n % 2]}"
        for serve_frame, side in serves
        for n in range(5)
    ]
    (tmp_path / "hits.csv").write_text("\n".join(["frame,side", *rows]))
    (tmp_path / "ball.csv").write_text("Frame,Visibility,X,Y\n0,1,10,10\n1,1,12,12\n")
    write_video(tmp_path / "match.mp4", np.zeros((310, 36, 64, 3), np.uint8), 1, preset="ultrafast")

    def run_command(*options):
        files = [
            "--hits",
            tmp_path / "hits.csv",
            "--tracks",
            tmp_path / "ball.csv",
            "--out",
            tmp_path / "out.jsonl",
        ]
        return cli("caption", tmp_path / "match.mp4", *files, "--points", 5, *options)

    return run_command


def read_servers(tmp_path):
    shots = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    return [(shot.get("game"), shot["side"], shot.get("player")) for shot in shots[::5]]


def test_caption_players_assigns_names_and_games_across_match(caption_full_match, tmp_path):
    assert caption_full_match("--players", "Ana,Bea").code == 0
    assert read_servers(tmp_path) == [(1, "top", "Ana")] * 5 + [(2, "bottom", "Ana")] * 5


def test_caption_corrections_override_names(caption_full_match, tmp_path):
    (tmp_path / "fixes.csv").write_text("rally,correct_top\n6,Ana\n")
    assert caption_full_match("--players", "Ana,Bea", "--corrections", tmp_path / "fixes.csv").code == 0
    assert read_servers(tmp_path)[5][1:] == ("bottom", "Bea")
    result = caption_full_match("--corrections", tmp_path / "fixes.csv")
    assert (result.code, "Add --players" in result.err) == (3, True)
