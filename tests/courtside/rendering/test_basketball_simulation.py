"""The statistics of synthetic logs, and the agreement of the animation with the log."""

import json
from dataclasses import replace

import numpy as np
import pytest

from courtside.rendering.basketball.broadcast import get_play_times, plan_segments
from courtside.rendering.basketball.league import LEAGUE, get_appearance
from courtside.rendering.basketball.live_data import build_play_by_play
from courtside.rendering.basketball.motion import MOTION_RATE_HZ, animate_script, interpolate_track
from courtside.rendering.basketball.scoreboard import truncate_clock
from courtside.rendering.basketball.synthetic_log import generate_game_log
from courtside.rendering.skeleton import LEFT_ANKLE, RIGHT_WRIST
from dataset_scripts.basketball.alignment.boundaries import compute_event_window
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.chains import event_chains
from modeling_nbastream.facts import EVENT_TYPES

RIM = np.array([12.73, 0, 3.05])


def generate_quarter(seed):
    rng = np.random.default_rng(seed)
    log = generate_game_log("9000000001", 1, 720, rng)
    return log, plan_segments(log, 1, (720, 0), rng)


def get_live_scenes(segments):
    return [segment.scene for segment in segments if segment.scene and segment.replay_from_s is None]


def assert_plays_match_clock(segments):
    for scene in get_live_scenes(segments):
        times_s, clocks_s = np.array(scene.script.clock).T
        # The game clock is non-increasing and never runs faster than scene time.
        assert np.all((np.diff(clocks_s) <= 1e-6) & (-np.diff(clocks_s) <= np.diff(times_s) + 1e-6))
        for logged_play, time_s in scene.plays:
            assert truncate_clock(np.interp(time_s, times_s, clocks_s)) == pytest.approx(
                logged_play.clock_s, abs=0.11
            )


@pytest.fixture(scope="module")
def quarters():
    return [generate_quarter(seed) for seed in range(20)]


@pytest.fixture(scope="module")
def animated_plays(quarters):
    """Return each play of a quarter, with its scene time, the scene's motion and the player's joints."""
    plays = []
    for scene in get_live_scenes(quarters[0][1]):
        motion = animate_script(scene.script, np.full(13, 1.1), np.random.default_rng(0))
        names = [entry.name for entry in scene.players]
        plays += [
            (logged_play.play, time_s, motion, motion.joints[:, names.index(logged_play.play.player)])
            for logged_play, time_s in scene.plays
            if logged_play.play.player
        ]
    return plays


def test_generate_game_log_event_statistics_match_real_games(quarters):
    event_types, overlap_count = [], 0
    for log, segments in quarters:
        times_s = dict(get_play_times(segments))
        chains = [chain for chain in event_chains(log) if chain.in_dataset]
        event_types += [chain.facts.event_type for chain in chains]
        starts, ends = np.array(
            [compute_event_window(chain, [times_s[play] for play in chain.plays]) for chain in chains]
        ).T
        overlap_count += np.sum(((starts[:, None] < ends) & (starts < ends[:, None])).sum(axis=1) > 1)
    assert set(event_types) == set(EVENT_TYPES)
    assert 20 * 720 / len(event_types) == pytest.approx(13, abs=1)
    assert overlap_count / len(event_types) == pytest.approx(0.29, abs=0.04)


def test_plan_segments_full_quarter_has_replays_breaks_and_bounded_length(quarters):
    segments = [segment for _, quarter_segments in quarters for segment in quarter_segments]
    assert {segment.has_scoreboard for segment in segments if segment.replay_from_s is not None} == {
        True,
        False,
    }
    assert {segment.has_scoreboard for segment in segments if segment.scene is None} == {False}
    assert 1.15 < sum(segment.length_s for segment in segments) / (20 * 720) < 1.35


def test_plan_segments_synthetic_log_matches_play_clocks(quarters):
    for log, segments in quarters:
        assert tuple(logged_play for logged_play, _ in get_play_times(segments)) == log.plays
        assert_plays_match_clock(segments)


def test_plan_segments_real_log_matches_play_clocks(real_data):
    for path in (real_data / "nba_pbp").glob("[lv]*"):
        log = read_game_log(path)
        segments = plan_segments(log, 4, (720, 0), np.random.default_rng(0))
        assert len(get_play_times(segments)) == sum(logged_play.period == 4 for logged_play in log.plays)
        assert_plays_match_clock(segments)


def test_plan_segments_impossible_play_order_keeps_all_plays(quarters):
    log, rng = quarters[0][0], np.random.default_rng(0)
    for _ in range(200):
        clocks_s = np.sort(rng.choice([0.0, 0.3, 5.0, 6.0, 20.0, 30.0], rng.integers(9)))[::-1]
        indices = rng.integers(len(log.plays), size=len(clocks_s))
        plays = [
            replace(log.plays[index], clock_s=clock_s)
            for index, clock_s in zip(indices, clocks_s, strict=True)
        ]
        segments = plan_segments(replace(log, plays=tuple(plays)), 1, (30, 0), rng)
        assert [logged_play for logged_play, _ in get_play_times(segments)] == plays


def test_build_play_by_play_round_trip_preserves_plays(quarters, tmp_path):
    for log, _ in quarters[:8]:
        (tmp_path / "log.json").write_text(json.dumps(build_play_by_play(log)))
        parsed_log = read_game_log(tmp_path / "log.json")
        assert (parsed_log.home, parsed_log.away) == (log.home, log.away)
        assert tuple(replace(logged_play, descriptions=()) for logged_play in parsed_log.plays) == log.plays


def test_animate_script_only_made_shots_pass_through_net(animated_plays):
    shots = [(play, time_s, motion) for play, time_s, motion, _ in animated_plays if play.made is not None]
    assert {play.made for play, _, _ in shots} == {True, False}
    for play, time_s, motion in shots:
        (ball,) = interpolate_track(motion.ball, np.array([time_s + 0.25]))
        assert (np.linalg.norm(np.abs(ball) - RIM + (0, 0, 0.4)) < 0.15) == play.made


def test_animate_script_release_position_matches_shot_points(animated_plays):
    for play, time_s, motion, joints in animated_plays:
        if play.kind == "shot" and not play.blocked:
            is_in_hand = np.linalg.norm(joints[:, RIGHT_WRIST] - motion.ball, axis=1) < 0.25
            release_step = np.flatnonzero(is_in_hand[: int(time_s * MOTION_RATE_HZ)])[-1]
            x, y = np.abs(joints[release_step, LEFT_ANKLE:, :2].mean(axis=0))
            assert time_s - release_step / MOTION_RATE_HZ < 1.6
            assert (np.hypot(x - RIM[0], y) > 7.24 or y > 6.71) == (play.points == 3)


def test_animate_script_rebound_or_steal_ends_with_named_player(animated_plays):
    recoveries = [entry for entry in animated_plays if entry[0].kind in ("rebound", "steal")]
    assert {play.kind for play, *_ in recoveries} == {"rebound", "steal"}
    for _, time_s, motion, joints in recoveries:
        step = int(time_s * MOTION_RATE_HZ) + 2
        assert np.linalg.norm(joints[step, RIGHT_WRIST] - motion.ball[step]) < 0.4


def test_get_appearance_teammates_have_distinct_numbers():
    for entries in LEAGUE.values():
        assert len({get_appearance(entry.name).number for entry in entries}) == len(entries)
