"""Scoring a rally's shots: hits, side, type and the facts that the captions state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from courtside.bundled.rebuild.starter_captions import CLAUSES, parse_caption_facts
from courtside.data.event_matching import match_events

from .measures import ClipCounts, count_detections, count_true
from .systems import Records

HIT_TOLERANCE_FRAMES = 3


@dataclass(frozen=True)
class HitLabel:
    """A labeled hit.

    Attributes:
        shot_types: The types that count as correct; several where the dataset's class is coarser.
        facts: Values by the keys of `CLAUSES`. A fact that is absent or None is not labeled.
        ignored: The hit is not visible from the main camera. Neither it nor a shot matched to it counts.
    """

    frame: int
    side: str
    shot_types: tuple[str, ...]
    facts: Mapping[str, str | None] = field(default_factory=dict)
    ignored: bool = False


def score_shots(shots: Records, labels: Sequence[HitLabel]) -> ClipCounts:
    """Compare the `Shot` records of one clip with its `labels`. Both must be sorted by frame."""
    index_pairs = match_events(
        [shot["frame"] for shot in shots], [label.frame for label in labels], HIT_TOLERANCE_FRAMES
    )
    all_pairs = [(shots[shot_index], labels[label_index]) for shot_index, label_index in index_pairs]
    pairs = [(shot, label) for shot, label in all_pairs if not label.ignored]
    predicted_count = len(shots) - (len(all_pairs) - len(pairs))
    expected_count = sum(not label.ignored for label in labels)

    counts = count_detections("hit", len(pairs), predicted_count, expected_count)
    counts["exact_rallies"] = count_true([len(pairs) == predicted_count == expected_count])
    counts["side"] = count_true([shot["side"] == label.side for shot, label in pairs])
    counts["type"] = count_true([shot["shot_type"] in label.shot_types for shot, label in pairs])
    fact_pairs = [(parse_caption_facts(shot["text"]), label.facts) for shot, label in pairs]
    for fact in CLAUSES:
        counts[f"{fact}_stated"] = count_true([fact in caption_facts for caption_facts, _ in fact_pairs])
        counts[f"{fact}_correct"] = count_true(
            [
                caption_facts[fact] == expected_facts[fact]
                for caption_facts, expected_facts in fact_pairs
                if fact in caption_facts and expected_facts.get(fact)
            ]
        )
    return counts
