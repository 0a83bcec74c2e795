from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside.data.event_matching import count_close_matches, match_windows

windows = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9)).map(lambda w: (w[0], sum(w))), max_size=5)


def compute_iou(first_window, second_window):
    """Compute the IoU of two windows by counting integer seconds."""
    first, second = set(range(*first_window)), set(range(*second_window))
    return len(first & second) / max(len(first | second), 1)


def get_matched_windows(predicted, expected):
    return sorted(
        (predicted[row], expected[column]) for column, row in match_windows(predicted, expected).items()
    )


@given(windows, windows)
def test_match_windows_any_windows_maximizes_total_iou(predicted, expected):
    pairs = match_windows(predicted, expected)
    overlaps = [compute_iou(predicted[row], expected[column]) for column, row in pairs.items()]
    assert len(set(pairs.values())) == len(pairs) and all(overlaps)
    shorter_list, longer_list = sorted((predicted, expected), key=len)
    assert sum(overlaps) == pytest.approx(
        max(
            sum(map(compute_iou, shorter_list, permutation))
            for permutation in permutations(longer_list, len(shorter_list))
        )
    )


@given(windows, windows, st.randoms())
def test_match_windows_shuffled_input_returns_same_pairs(predicted, expected, rng):
    assert get_matched_windows(predicted, expected) == get_matched_windows(
        *(rng.sample(items, len(items)) for items in (predicted, expected))
    )


@given(windows)
def test_match_windows_identical_lists_match_every_nonempty_window(expected):
    nonempty_windows = sorted(window for window in expected if window[0] < window[1])
    assert get_matched_windows(expected, expected) == list(
        zip(nonempty_windows, nonempty_windows, strict=True)
    )
    assert count_close_matches(expected, expected) == len(nonempty_windows)


def test_match_windows_greedy_choice_suboptimal_returns_optimum():
    assert match_windows([(1, 11), (0, 6)], [(0, 10), (5, 12)]) == {0: 1, 1: 0}


def test_count_close_matches_two_second_error_is_inclusive():
    expected = [(8.3, 20)]
    assert [count_close_matches([window], expected) for window in [(10.3, 18), (10.31, 20), (8.3, 22.1)]] == [
        1,
        0,
        0,
    ]
