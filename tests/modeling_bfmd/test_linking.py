"""Linking of per-frame candidates into a path."""

import numpy as np
from numpy.testing import assert_allclose

from modeling_bfmd.detection.linking import MotionModel, fill_gaps, link_candidates

MOTION = MotionModel(
    speed=1.5,
    neutral_probability=0.25,
    restart_cost=4.0,
    max_skip_s=0.17,
    min_probability=0.3,
    max_gap_s=0.17,
)
TIMES = np.arange(60) / 30
FLIGHT = np.stack([0.2 + 0.4 * TIMES, 0.2 + 0.5 * (TIMES - 1) ** 2], axis=1)


def build_candidates():
    """Return `FLIGHT` at probability 0.7, plus a weak false candidate in every frame."""
    false_points = np.random.default_rng(0).random((60, 2))
    return np.stack([np.c_[FLIGHT, np.full(60, 0.7)], np.c_[false_points, np.full(60, 0.1)]], axis=1)


def test_link_candidates_skips_stronger_outliers():
    candidates = build_candidates()
    candidates[[10, 30, 31], 1] = [1.5, 0.9, 0.95]
    assert_allclose(link_candidates(TIMES, candidates, MOTION), FLIGHT, atol=1e-6)


def test_fill_gaps_fills_only_short_gaps():
    candidates = build_candidates()
    candidates[[10, 11, 12, *range(30, 45)], 0] = [1.7, 0.0, 0.01]
    path = fill_gaps(TIMES, link_candidates(TIMES, candidates, MOTION), TIMES, MOTION.max_gap_s)
    assert np.flatnonzero(np.isnan(path[:, 0])).tolist() == list(range(30, 45))
    assert_allclose(path[:30], FLIGHT[:30], atol=0.003)


def test_fill_gaps_treats_paths_independently():
    paths = np.stack([FLIGHT, FLIGHT], axis=1)
    paths[10:12, 0] = paths[30:45, 1] = np.nan
    is_missing = np.isnan(fill_gaps(TIMES, paths, TIMES, MOTION.max_gap_s)[..., 0])
    assert np.argwhere(is_missing).tolist() == [[row, 1] for row in range(30, 45)]


def test_link_candidates_improbable_candidates_return_nan():
    candidates = build_candidates()[:, 1:]
    candidates[20, 0, 2] = 0.9
    assert np.isnan(fill_gaps(TIMES, link_candidates(TIMES, candidates, MOTION), TIMES, 0.2)).all()
