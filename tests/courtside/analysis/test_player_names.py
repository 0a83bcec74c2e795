"""Player names in highlights, excerpts and complete matches, against synthetic and real labels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.accuracy.score_inference import evaluate_condition, read_complete_match
from courtside.analysis import load_match, load_tactics, select_rallies
from courtside.analysis.score import Correction, infer_score
from courtside.report import write_report
from tests.utils.scored_rallies import (
    RULES_TO_15,
    build_shots,
    flatten_shots,
    sample_winners,
    simulate_scored_rallies,
)
from tests.utils.synthetic_match import simulate_rallies, write_captions, write_rows

NAMES = ("Ann", "Bo")
HIGHLIGHT_INDICES = (2, 5, 9, 14, 20, 26, 29, 33, 38, 44, 50, 55, 59, 64, 70)


def add_service_courts(rallies):
    """Place the server in their right service court on an even score, with the receiver opposite."""
    server, score, game = 0, (0, 0), 1
    for rally in rallies:
        score = score if rally.game == game else (0, 0)
        offset = 60 if (score[server] % 2 == 0) == (rally.shots[0].side == "bottom") else -60
        rally.shots[:2] = replace(rally.shots[0], x=640 + offset), replace(rally.shots[1], x=640 - offset)
        server, score, game = rally.winner, rally.score, rally.game
    return rallies


def replace_pauses(rallies, min_pause_s, max_pause_s):
    rng, start_s, edited_rallies = np.random.default_rng(0), 0.0, []
    for rally in rallies:
        shift_s = start_s - rally.shots[0].start_s
        edited_rallies.append(
            replace(rally, shots=[replace(s, start_s=s.start_s + shift_s) for s in rally.shots])
        )
        start_s = edited_rallies[-1].shots[-1].start_s + rng.uniform(min_pause_s, max_pause_s)
    return edited_rallies


def identify_far_players(rallies, corrections=()):
    match = infer_score(flatten_shots(rallies), NAMES, RULES_TO_15, corrections)
    return [rally.identify_player("top") for rally in match.rallies]


def assert_no_wrong_player(far_players, rallies):
    assert far_players[0] == 0
    assert all(player in (None, rally.top) for player, rally in zip(far_players, rallies, strict=True))


@pytest.fixture(scope="module")
def match_rallies():
    matches = (simulate_scored_rallies(sample_winners(seed)) for seed in range(100))
    return add_service_courts(next(match for match in matches if len(match) > 75))


@pytest.fixture(scope="module")
def highlights(match_rallies):
    rallies = [match_rallies[index] for index in HIGHLIGHT_INDICES]
    assert {rally.top for rally in rallies} == {0, 1}
    return rallies


@pytest.mark.parametrize("pause_range_s", [None, (3, 8), (15, 15), (8, 25)], ids=str)
def test_infer_score_highlights_identifies_no_wrong_player(highlights, pause_range_s):
    rallies = replace_pauses(highlights, *pause_range_s) if pause_range_s else highlights
    assert_no_wrong_player(identify_far_players(rallies), rallies)


def test_infer_score_first_highlight_is_one_shot_leaves_second_unidentified(match_rallies):
    first_rally = replace(match_rallies[0], shots=build_shots(0, 0, ["lift"]))
    second_game = [rally for rally in match_rallies if rally.game == 2]
    assert identify_far_players(replace_pauses([first_rally, *second_game[::3]], 5, 8))[:2] == [0, None]


def test_infer_score_highlights_with_corrections_identifies_corrected_rallies(highlights):
    corrections = [Correction(number, top=NAMES[highlights[number - 1].top]) for number in (8, 14)]
    far_players = identify_far_players(replace_pauses(highlights, 3, 8), corrections)
    assert (far_players[7], far_players[13]) == (highlights[7].top, highlights[13].top)
    assert_no_wrong_player(far_players, highlights)


def test_infer_score_highlights_with_game_labels_identifies_first_two_games(highlights):
    rallies = [replace(r, shots=[replace(shot, game=r.game) for shot in r.shots]) for r in highlights]
    far_players = identify_far_players(replace_pauses(rallies, 3, 8))
    expected = [rally.top for rally in rallies if rally.game < 3]
    assert far_players[: len(expected)] == expected
    assert_no_wrong_player(far_players, rallies)


def test_infer_score_continuous_excerpt_identifies_every_rally(match_rallies):
    excerpt = [rally for rally in match_rallies if rally.game == 2 and max(rally.score) > 8]
    assert identify_far_players(excerpt) == [0] * len(excerpt)


def test_infer_score_long_gap_leaves_later_rallies_unidentified(match_rallies):
    rallies = match_rallies[:8] + [rally for rally in match_rallies if rally.game == 3][:8]
    assert identify_far_players(rallies) == [0] * 8 + [None] * 8


@pytest.mark.parametrize(("first_count", "second_count"), [(1, 1), (1, 8), (8, 1)])
def test_infer_score_long_gap_beside_outer_rally_identifies_no_wrong_player(
    match_rallies, first_count, second_count
):
    rallies = match_rallies[:first_count] + [r for r in match_rallies if r.game == 2][10:][:second_count]
    assert identify_far_players(rallies) == [0] * first_count + [None] * second_count


def test_infer_score_single_hit_after_long_gap_is_unidentified(match_rallies):
    hit = replace(match_rallies[8], shots=build_shots(match_rallies[7].shots[-1].start_s + 150, 0, ["lift"]))
    assert identify_far_players([*match_rallies[:8], hit]) == [0] * 8 + [None]


def write_highlights(path: Path, named_count: int):
    """Write captions of 12 closely cut rallies, the first `named_count` with names. Return the rallies."""
    rallies, start_s = simulate_rallies()[::7], 0.0
    for rally in rallies:
        for shot in rally.shots:
            shot.time_s = start_s = start_s + 1
        start_s += 4
    named_lines, unnamed_lines = (
        write_captions(path, rallies, names, "[PLAYER] hits.").read_text().splitlines(keepends=True)
        for names in (NAMES, None)
    )
    line_count = sum(len(rally.shots) for rally in rallies[:named_count])
    path.write_text("".join(named_lines[:line_count] + unnamed_lines[line_count:]))
    return rallies


def test_load_match_highlights_reports_by_side_without_winners(tmp_path):
    write_highlights(tmp_path / "shots.jsonl", 0)
    match = load_match(tmp_path / "shots.jsonl", players=NAMES[::-1])
    assert match.names == ("Far player", "Near player")
    assert {(rally.winner, rally.doubts) for rally in match.rallies} == {(None, ("winner",))}
    assert select_rallies(match, load_tactics(), {"won_by": ["far", "near"]}) == []


def test_write_report_uncertain_ends_credits_no_player(tmp_path):
    rallies = write_highlights(tmp_path / "shots.jsonl", 11)
    match = load_match(tmp_path / "shots.jsonl")
    tables = write_report(match, tmp_path / "report.html")
    expected_hitters = [NAMES[shot.player] for rally in rallies[:11] for shot in rally.shots]
    assert [row["hitter"] for row in tables["shots"]] == expected_hitters + [None] * len(rallies[11].shots)
    for name in NAMES:
        shot_count = sum(row["count"] for row in tables["shot_mix"] if row["player"] == name)
        assert shot_count == expected_hitters.count(name)
    assert "players" in match.rallies[11].doubts
    selected_rallies = select_rallies(match, load_tactics(), {"last_shot_by": NAMES})
    assert [rally.number for rally in selected_rallies] == list(range(1, 12))


@pytest.mark.parametrize("first_index", [0, 5])
def test_load_match_first_highlight_without_names_credits_no_player(tmp_path, first_index):
    path = tmp_path / "shots.jsonl"
    rallies = write_highlights(path, 12)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    records = records[sum(len(rally.shots) for rally in rallies[:first_index]) :]
    for record in records[: len(rallies[first_index].shots)]:
        record["player"] = None
    path.write_text("\n".join(map(json.dumps, records)))
    match = load_match(path)
    assert [match.get_player_name(stroke.player) for stroke in match.strokes] == [
        r["player"] for r in records
    ]


def test_load_match_named_highlights_keep_corrected_winner(tmp_path):
    write_highlights(tmp_path / "shots.jsonl", 12)
    rows = [{"rally": 6, "correct_winner": "Ann"}, {"rally": 9, "correct_winner": "Bo"}]
    match = load_match(tmp_path / "shots.jsonl", corrections=write_rows(tmp_path / "corrections.csv", rows))
    assert [match.get_player_name(match.rallies[index].winner) for index in (5, 8)] == ["Ann", "Bo"]


def test_load_match_correction_contradicts_caption_replaces_name(tmp_path):
    captions_path = write_captions(tmp_path / "shots.jsonl", simulate_rallies()[:1], NAMES, "Ann serves.")
    corrections_path = write_rows(tmp_path / "corrections.csv", [{"rally": 1, "correct_top": "Ann"}])
    serve = load_match(captions_path, corrections=corrections_path).strokes[0]
    assert serve.shot.text == "Bo serves."


@pytest.mark.parametrize("condition", ["highlights", "highlights-cut"])
def test_evaluate_condition_real_highlights_has_no_wrong_name(real_data, condition):
    (directory,) = real_data.glob("shuttleset22/Akane_YAMAGUCHI_CHEN_Yu_Fei_BWF_World*")
    counts = evaluate_condition([read_complete_match(directory)], condition, draw_count=3).counts
    assert counts["name_wrong"] == 0 < counts["name_correct"]
