"""Scoring a basketball clip's commentary: its actions as a multiset, and the players that it names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .measures import ClipCounts, CountRatio, count_detections
from .systems import Records

FREE_THROWS = ("freethrow_made", "freethrow_missed")
FIELD_GOALS = ("2pt_made", "2pt_missed", "3pt_made", "3pt_missed")
LABELED_ACTIONS = (*FIELD_GOALS, *FREE_THROWS, "rebound", "turnover", "steal", "block", "foul")


@dataclass(frozen=True)
class ActionLabel:
    """`surname` is that of the player with the labeled jersey, or None if it is unknown."""

    action: str
    surname: str | None = None


def score_actions(lines: Records, labels: Sequence[ActionLabel]) -> ClipCounts:
    """Compare the `actions` of one clip's `lines` with its `labels`."""
    actions = [action for line in lines for action in line["actions"]]
    predicted_counts = Counter(action["action"] for action in actions)
    expected_counts = Counter(label.action for label in labels)
    matched_counts = predicted_counts & expected_counts

    counts = count_detections(
        "action", matched_counts.total(), predicted_counts.total(), expected_counts.total()
    )
    free_throw_surplus = sum(predicted_counts[name] - expected_counts[name] for name in FREE_THROWS)
    counts["free_throws_not_shown"] = max(free_throw_surplus, 0)
    counts["lines_not_parsed"] = sum(bool(line["unparsed"]) for line in lines)
    counts |= _score_players(actions, labels, matched_counts.total())
    for name in LABELED_ACTIONS:
        counts[f"{name}_precision"] = CountRatio(matched_counts[name], predicted_counts[name])
        counts[f"{name}_recall"] = CountRatio(matched_counts[name], expected_counts[name])
    return counts


def _score_players(actions: Records, labels: Sequence[ActionLabel], matched_count: int) -> ClipCounts:
    """Compare names as multisets within each action whose labels in the clip all have a surname."""
    named_count = checked_count = correct_count = 0
    for action_name in LABELED_ACTIONS:
        players = [
            action["player"] for action in actions if action["action"] == action_name and action["player"]
        ]
        surnames = [label.surname for label in labels if label.action == action_name]
        pair_count = min(len(players), len(surnames))
        named_count += pair_count
        if all(surnames):
            checked_count += pair_count
            correct_count += _count_name_matches(players, list(filter(None, surnames)))
    return {
        "player_stated": CountRatio(named_count, matched_count),
        "player_correct": CountRatio(correct_count, checked_count),
    }


def _count_name_matches(names: Sequence[str], surnames: Sequence[str]) -> int:
    """Count the `surnames` that occur in `names`, using each name once and the longest surname first."""
    unmatched_names = [_normalize_name(name) for name in names]
    for surname in sorted(map(_normalize_name, surnames), key=len, reverse=True):
        if match := next((name for name in unmatched_names if surname in name), None):
            unmatched_names.remove(match)
    return len(names) - len(unmatched_names)


def _normalize_name(name: str) -> str:
    """Return lowercase ASCII words with a space around each, so that `in` matches only complete words."""
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    words = [
        word for word in re.findall(r"[a-z]+", ascii_name) if word not in ("jr", "sr", "ii", "iii", "iv")
    ]
    return f" {' '.join(words)} "
