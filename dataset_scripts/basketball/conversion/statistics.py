"""The dataset statistics and the granularity rubric of the NBA_Streaming paper."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from dataset_scripts.rows import DatasetRow
from modeling_nbastream.facts import UNKNOWN
from modeling_nbastream.text.player_names import NAME_PATTERN

_DETAILED_PLAY_TYPES = ("steal", "turnover", "violation", "foul")
_SUFFIX_AT_END = re.compile(r"[JS]r\.(?= [A-Z])")
_SENTENCE_END = re.compile(r"[.!?](?: |$)")


def compute_statistics(periods: Sequence[DatasetRow], events: Sequence[DatasetRow]) -> dict[str, Any]:
    """Compute the paper's statistics from the rows of the `periods` and `events` configs."""
    entries = [entry for period in periods for entry in period["roster"]]
    actions = Counter(event["action"] for event in events)
    word_count = sum(len(event["caption"].split()) for event in events)
    sentence_count = sum(_count_sentences(event["caption"]) for event in events)
    summary = {
        "games": len({period["game"] for period in periods}),
        "periods": len(periods),
        "hours": round(_sum_durations(periods) / 3600, 2),
        "events": len(events),
        "sentences": sentence_count,
        "words_per_caption": round(word_count / max(len(events), 1), 1),
        "words_per_sentence": round(word_count / max(sentence_count, 1), 1),
        "teams": len({entry["team"] for entry in entries if entry["team"]}) or "no roster names them",
        "players": len({name for event in events for name in event["players"]}),
        "event_types": dict(Counter(event["event_type"] for event in events).most_common()),
        "action_families": dict(Counter(event["family"] for event in events).most_common()),
        "fine-grained_actions": len(actions.keys() - {UNKNOWN}),
        "actions": dict(actions.most_common()),
    }
    if timed_events := [event for event in events if event["start_s"] is not None]:
        durations_s = sorted(round(event["end_s"] - event["start_s"], 2) for event in timed_events)
        summary["event_seconds"] = {"median": durations_s[len(timed_events) // 2], "max": durations_s[-1]}
        summary["share_of_events_that_overlap_another"] = round(
            sum(map(_count_overlapping_events, periods)) / len(timed_events), 2
        )
    return summary


def score_granularity(events: Sequence[DatasetRow]) -> list[str]:
    """Return report lines for the paper's five binary dimensions, each with its supporting caption count."""
    detailed_events = [
        event for event in events if any(play["kind"] in _DETAILED_PLAY_TYPES for play in event["plays"])
    ]
    misses = [event for event in events if event["attributes"]["result"] == "missed"]
    dimensions = {
        "specific basketball action": ("captions", [event["action"] != UNKNOWN for event in events]),
        "player name": ("captions", [bool(event["players"]) for event in events]),
        "complex event details": (
            "captions of fouls, steals, turnovers and violations",
            [all(play["action"] for play in event["plays"]) for event in detailed_events],
        ),
        "complete event chain": ("captions of missed shots", [len(event["plays"]) > 1 for event in misses]),
        "fluent natural language": ("captions", [not event["unparsed"] for event in events]),
    }
    scores = {name: int(2 * sum(results) > len(results)) for name, (_, results) in dimensions.items()}
    lines = [
        f"{name}: {scores[name]} ({sum(results):,} of {len(results):,} {population})"
        for name, (population, results) in dimensions.items()
    ]
    return [*lines, f"total: {sum(scores.values())} of 5; a dimension scores if most of its captions show it"]


def _count_sentences(caption: str) -> int:
    # Names are masked because a period in a name does not end a sentence, except in `Jr.` before a capital
    # letter.
    masked_caption = NAME_PATTERN.sub("N", _SUFFIX_AT_END.sub(r"\g<0>.", caption))
    return sum(bool(part.strip()) for part in _SENTENCE_END.split(masked_caption))


def _sum_durations(periods: Sequence[DatasetRow]) -> float:
    """Return the total seconds of the distinct videos, using the last event's end if a video is missing."""
    durations_s: dict[object, float] = {}
    for period in periods:
        last_s = max((event["end_s"] or 0 for event in period["events"]), default=0)
        durations_s[period["video"] or (period["game"], period["period"])] = period["duration_s"] or last_s
    return sum(durations_s.values())


def _count_overlapping_events(period: DatasetRow) -> int:
    spans = [(event["start_s"], event["end_s"]) for event in period["events"] if event["start_s"] is not None]
    next_starts_s = [start_s for start_s, _ in spans[1:]] + [float("inf")]
    overlap_count, max_end_s = 0, 0.0
    for (start_s, end_s), next_start_s in zip(spans, next_starts_s, strict=False):
        overlap_count += start_s < max_end_s or next_start_s < end_s
        max_end_s = max(max_end_s, end_s)
    return overlap_count
