"""The rules and physics of simulated matches, without drawing frames."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from courtside.rendering.badminton.animation import animate_match
from courtside.rendering.badminton.drawing import build_venue
from courtside.rendering.badminton.simulation import ShuttleFlight, simulate_match
from courtside_core.shot_labels import SHOT_TYPES, SIDES
from modeling_bfmd.shot_vocabulary import find_shot_types


def simulate_and_animate(seed, rallies=20, fps=30):
    rng = np.random.default_rng(seed)
    camera = build_venue(rng, 320, 180).camera
    match = simulate_match(rng, rallies, fps)
    return match, animate_match(match, camera)


def flatten_shots(match):
    return [shot for rally in match.rallies for shot in rally.shots]


@pytest.fixture(scope="module")
def matches():
    return [simulate_and_animate(seed) for seed in range(6)]


def test_compute_positions_flight_satisfies_gravity_and_drag():
    flight = ShuttleFlight(np.array([1, -5, 2.5]), np.array([-1, 4, 0.6]), 1.2)
    step_s = 1e-3
    trajectory = flight.compute_positions(np.arange(1201) * step_s)
    velocity = (trajectory[2:] - trajectory[:-2]) / (2 * step_s)
    acceleration = np.diff(trajectory, n=2, axis=0) / step_s**2
    np.testing.assert_allclose(acceleration, (0, 0, -9.81) - 2 * velocity, atol=1e-3)
    np.testing.assert_allclose(trajectory[[0, -1]], [flight.start, flight.end])


@pytest.mark.parametrize("fps", [20, 25, 30, 60])
def test_animate_match_shuttle_leaves_racket_clears_net_and_stays_in_frame(fps):
    match, tracks = simulate_and_animate(fps, fps=fps)
    for shot in flatten_shots(match):
        racket = tracks.rackets[shot.frame, SIDES.index(shot.side)]
        np.testing.assert_allclose(tracks.shuttle[shot.frame], racket, atol=1e-6)
        trajectory = shot.flight.compute_positions(np.linspace(0, shot.flight.duration_s, 300))
        assert (trajectory[0, 1] > 0) == (shot.side == "top") == (trajectory[-1, 1] < 0)
        assert trajectory[np.abs(trajectory[:, 1]).argmin(), 2] > 1.55
    for rally in match.rallies:
        shuttle = tracks.shuttle[rally.start : rally.end + 1]
        assert ((shuttle > 0) & (shuttle < (320, 180))).all()
        assert np.isnan(tracks.shuttle[rally.end + 1]).all()
    assert ((tracks.keypoints > 0) & (tracks.keypoints < (320, 180))).all()


def test_simulate_match_rallies_start_with_serve_alternate_and_balance_types(matches):
    for rally in (rally for match, _ in matches for rally in match.rallies):
        assert 6 <= len(rally.shots) <= 16
        assert [index for index, shot in enumerate(rally.shots) if "serve" in shot.shot_type] == [0]
        assert all(shot.side != next_shot.side for shot, next_shot in pairwise(rally.shots))
    type_counts = Counter(shot.shot_type for match, _ in matches for shot in flatten_shots(match))
    assert set(type_counts) == set(SHOT_TYPES)
    assert max(type_counts.values()) < 2 * min(type_counts.values())


def test_format_caption_rendered_shot_names_type_and_direction(matches):
    match, tracks = matches[0]
    for shot, reply in (pair for rally in match.rallies for pair in pairwise(rally.shots)):
        assert find_shot_types(shot.caption) == [shot.shot_type]
        assert shot.caption.startswith("[PLAYER] ") and 12 <= len(shot.caption.split()) <= 20
        starts_left, ends_left = tracks.shuttle[[shot.frame, reply.frame], 0] < 160
        assert ("cross-court" in shot.caption) == (starts_left != ends_left)


def test_animate_match_shuttle_height_predicts_type_in_held_out_matches(matches):
    def extract_windows(match_subset):
        shots = [(shot, tracks) for match, tracks in match_subset for shot in flatten_shots(match)]
        heights = [tracks.shuttle[shot.frame - 3 : shot.frame + 13, 1] for shot, tracks in shots]
        return np.array(heights), np.array([shot.shot_type for shot, _ in shots])

    (train_windows, train_types), (test_windows, test_types) = (
        extract_windows(matches[:4]),
        extract_windows(matches[4:]),
    )
    nearest_indices = np.linalg.norm(test_windows[:, None] - train_windows, axis=-1).argmin(axis=1)
    assert (train_types[nearest_indices] == test_types).mean() >= 0.98


@pytest.mark.parametrize(("seed", "game_count"), [(0, 3), (1, 2)])
def test_simulate_match_complete_match_follows_scoring_rules(seed, game_count):
    match = simulate_match(np.random.default_rng(seed), 999, 20)
    score, win_counts, server = Counter(), Counter(), None
    for rally in match.rallies:
        serve, game = rally.shots[0], win_counts.total() + 1
        assert (rally.game, rally.number) == (game, score.total())
        assert server in (None, rally.players[serve.side])
        is_from_right_court = (serve.flight.start[0] > 0) == (serve.side == "bottom")
        assert is_from_right_court == (score[rally.players[serve.side]] % 2 == 0)
        end_change_count = game - 1 + (game == 3 and max(score.values(), default=0) >= 11)
        assert rally.players["top"] == ("player2" if end_change_count % 2 else "player1")
        server = rally.winner
        score[server] += 1
        assert Counter(rally.score_after) == score
        if score[server] == 30 or (score[server] >= 21 and 2 * score[server] - score.total() >= 2):
            win_counts[server] += 1
            score.clear()
    assert not score and win_counts[match.winner] == 2 and win_counts.total() == game_count
