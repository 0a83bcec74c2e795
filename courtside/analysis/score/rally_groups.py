"""Grouping shots into rallies, and merging the fragments of a rally with missed hits."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from courtside_core.records import Shot
from courtside_core.shot_labels import SERVES, starts_rally

# A gap within a rally, caused by a camera cut or missed hits, is short relative to the median pause.
_MAX_GAP_FRACTION, _MAX_GAP_S = 1 / 3, 8.0


def group_rallies(shots: Sequence[Shot]) -> list[list[Shot]]:
    """Return `shots` sorted by time and grouped by rally. Their `rally` fields may all be equal."""
    fragments: list[list[Shot]] = []
    for shot in sorted(shots, key=lambda shot: shot.start_s):
        if not fragments or _starts_fragment(fragments[-1][-1], shot):
            fragments.append([])
        fragments[-1].append(shot)
    if len(fragments) < 2:
        return fragments
    pauses_s = [np.inf, *(b[0].start_s - a[-1].start_s for a, b in pairwise(fragments)), np.inf]
    max_gap_s = min(_MAX_GAP_S, _MAX_GAP_FRACTION * float(np.median(pauses_s[1:-1])))
    rallies = [list(fragments[0])]
    for index, (previous, fragment) in enumerate(pairwise(fragments), 1):
        pause_s = pauses_s[index]
        # A single hit joins only its closer neighbor, so that it cannot merge two rallies.
        if (
            pause_s < max_gap_s
            and fragment[0].shot_type not in SERVES
            and fragment[0].game == previous[-1].game
            and (len(previous) > 1 or pause_s < pauses_s[index - 1])
            and (len(fragment) > 1 or pause_s <= pauses_s[index + 1])
        ):
            rallies[-1] += fragment
        else:
            rallies.append(list(fragment))
    return rallies


def _starts_fragment(previous: Shot, shot: Shot) -> bool:
    is_renumbered = (shot.game, shot.rally) != (previous.game, previous.rally)
    return is_renumbered or starts_rally(shot.start_s - previous.start_s, shot.shot_type)
