"""The tags of a tagging tool's timeline, and the selection of the tags that are hits."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from courtside_core.errors import InputError
from courtside_core.shot_labels import Hit, parse_shot_type
from courtside_core.tables.header import normalize_heading, truncate_text
from dataset_scripts.badminton.frame_clock import FrameClock
from dataset_scripts.badminton.side_names import get_unique_label, normalize_player_name, parse_side

from .entries import HitEntry, report_ignored_labels

_HIT_WORDS = frozenset({"hit", "hits", "shot", "shots", "stroke", "strokes"})
# A code with one of these words is a span or an outcome, even if it also names a shot (`Smash winner`).
_NON_HIT_WORDS = frozenset(
    {"rally", "rallies", "point", "points", "game", "set", "match", "score", "interval", "break", "timeout"}
    | {"replay", "challenge", "warm", "warmup", "highlight", "highlights", "bounce", "landing", "clock"}
    | {"winner", "winners", "won", "lost", "error", "errors", "fault", "let", "out"}
)
# The groups whose labels can be the hitter's side. In another group, `Far` may be where the shot lands.
_SIDE_GROUPS = ("", "side", "end", "player")
_COUNTER = re.compile(r"\s?(?:\(\d+\)|#?\d+)$")


@dataclass(frozen=True)
class TimelineTag:
    """A Sportscode instance or a Dartfish event. `labels` contains (group in snake_case, text) pairs."""

    location: str
    code: str
    start_s: float
    end_s: float
    labels: tuple[tuple[str, str], ...]

    @cached_property
    def name(self) -> str:
        """The code without the counter that tools append: `Shot` for `Shot (12)`."""
        return _COUNTER.sub("", self.code)

    @cached_property
    def words(self) -> list[str]:
        return normalize_heading(self.name).split("_")

    @cached_property
    def shot_type(self) -> str | None:
        """The shot type in `code`, else the only shot type in `labels`, else None."""
        label_types = (_find_shot_type(normalize_heading(text).split("_")) for _, text in self.labels)
        return _find_shot_type(self.words) or get_unique_label(label_types)

    @property
    def is_span_or_outcome(self) -> bool:
        return not _NON_HIT_WORDS.isdisjoint(self.words) or self.words == ["net", "hit"]

    @property
    def has_hit_code(self) -> bool:
        return bool(_HIT_WORDS.intersection(self.words) or _find_shot_type(self.words))

    def get_label(self, group: str) -> str | None:
        """Return the text of the label in `group`, or None unless there is exactly one."""
        return get_unique_label(text for label_group, text in self.labels if label_group == group)


def iter_tag_entries(tags: Sequence[TimelineTag], path: Path, clock: FrameClock) -> Iterator[HitEntry]:
    """Yield an entry at the start of each tag that is a hit, with the index of the rally that contains it."""
    tags = sorted(tags, key=lambda tag: tag.start_s)
    candidates = [tag for tag in tags if not tag.is_span_or_outcome]
    coded_hits = [tag for tag in candidates if tag.has_hit_code]
    # Some timelines have a row for each player, with the shot type as a label.
    labeled_hits = [tag for tag in candidates if not tag.has_hit_code and tag.shot_type]
    hits = coded_hits + [tag for tag in labeled_hits if not _contains_same_shot(tag, coded_hits)]
    rallies = sorted({(tag.start_s, tag.end_s) for tag in tags if _is_rally(tag)})

    used_names = {tag.name for tag in hits}
    ignored_names = {tag.name for tag in tags if not _is_rally(tag) and tag.name not in used_names}
    if not hits:
        names = truncate_text(", ".join(map(repr, sorted({tag.name for tag in tags})))) or "none"
        raise InputError(
            f"{path} holds no hits: its codes are {names}. Expected tags named Hit, Shot or a shot type such "
            "as Smash, or tags with a shot type as a label. Rename the code that marks the hits."
        )
    report_ignored_labels(ignored_names, path)
    for tag in hits:
        index = bisect_right(rallies, tag.start_s, key=lambda span: span[0]) - 1
        rally = index if index >= 0 and tag.start_s <= rallies[index][1] else None
        frame = clock.find_nearest_frame(tag.start_s, tag.location)
        rally = rally if rallies else _parse_ordinal(tag, "rally")
        hit = Hit(frame, _get_side(tag), _get_player(tag), _parse_ordinal(tag, "game"), rally)
        yield HitEntry(tag.location, hit, tag.start_s, tag.shot_type)


def _find_shot_type(words: Sequence[str]) -> str | None:
    """Return the first shot type in `words`, as in `cross_court_net_shot`; two-word types take precedence."""
    phrases = [*(" ".join(words[index : index + 2]) for index in range(len(words) - 1)), *words]
    return next(filter(None, map(parse_shot_type, phrases)), None)


def _is_rally(tag: TimelineTag) -> bool:
    return tag.words in (["rally"], ["rallies"])


def _contains_same_shot(tag: TimelineTag, coded_hits: Sequence[TimelineTag]) -> bool:
    """Return whether `tag` duplicates one of `coded_hits` in another row, with a different lead time.

    Returns False for an equal `start_s`, because `merge_entries` then combines the labels of both tags.
    """
    hit_index = bisect_left(coded_hits, tag.start_s, key=lambda hit: hit.start_s)
    if hit_index < len(coded_hits) and coded_hits[hit_index].start_s == tag.start_s:
        return False
    neighbors = coded_hits[max(hit_index - 1, 0) : hit_index + 1]
    return any(
        hit.shot_type in (None, tag.shot_type) and hit.start_s <= tag.end_s and tag.start_s <= hit.end_s
        for hit in neighbors
    )


def _get_side(tag: TimelineTag) -> str | None:
    texts = [tag.name, *(text for group, text in tag.labels if group in _SIDE_GROUPS)]
    return get_unique_label(map(parse_side, texts))


def _get_player(tag: TimelineTag) -> str | None:
    label = tag.get_label("player") or ""
    return None if parse_side(label) else normalize_player_name(label)


def _parse_ordinal(tag: TimelineTag, group: str) -> int | None:
    """Parse the number in the label of `group`, such as `2` or `Game 2`."""
    match = re.fullmatch(rf"(?:{group} ?)?([0-9]{{1,6}})", tag.get_label(group) or "", re.IGNORECASE)
    return int(match[1]) if match else None
