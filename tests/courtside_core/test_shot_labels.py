"""Tests of rally segmentation."""

import numpy as np
import pytest

from courtside_core.shot_labels import Hit, assign_rallies, split_rallies, starts_rally


@pytest.mark.parametrize(
    ("pause_s", "shot_type", "is_after_cut", "expected"),
    [
        (4.0, "clear", False, False),
        (4.1, None, False, True),
        (1.0, "serve", False, False),
        (1.1, "flick_serve", False, True),
        (0.2, "serve", True, True),
        (0.2, "smash", True, False),
    ],
)
def test_starts_rally_requires_long_pause_or_serve(pause_s, shot_type, is_after_cut, expected):
    assert starts_rally(pause_s, shot_type, is_after_cut=is_after_cut) == expected


def test_split_rallies_splits_at_long_pauses():
    assert split_rallies([0, 4, 8.5, 20, 21]) == [slice(0, 2), slice(2, 3), slice(3, 5)]
    assert split_rallies([]) == []


def test_assign_rallies_renumbers_only_if_any_rally_is_missing():
    frame_times_s = np.arange(10.0)
    assert assign_rallies([Hit(9, rally=7), Hit(0, rally=7)], frame_times_s) == [
        Hit(0, rally=7),
        Hit(9, rally=7),
    ]
    assert assign_rallies([Hit(9, rally=7), Hit(0)], frame_times_s) == [Hit(0, rally=0), Hit(9, rally=1)]
