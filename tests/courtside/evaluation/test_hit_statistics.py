"""Event matching and confidence intervals, as used to score detected hits."""

from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside.data.event_matching import match_events
from courtside.evaluation.metrics.statistics import Proportion


@given(*[st.lists(st.integers(0, 20), max_size=5).map(sorted)] * 2)
def test_match_events_finds_maximum_matching(predicted, expected):
    pairs = match_events(predicted, expected, 2)
    assert all(abs(predicted[a] - expected[b]) <= 2 for a, b in pairs)
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(pairs))
    for predicted_subset in combinations(predicted, len(pairs) + 1):
        for expected_subset in combinations(expected, len(pairs) + 1):
            assert any(abs(a - b) > 2 for a, b in zip(predicted_subset, expected_subset, strict=True))


def test_proportion_interval_matches_wilson_interval():
    assert Proportion(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
