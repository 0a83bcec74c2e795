"""BFMD's semantic labels, and the patterns that match them in a caption."""

import re
from collections.abc import Iterable, Mapping

from courtside_core.shot_labels import SHOT_TYPES

_SHOT_WORDS = {
    "serve": r"serv(?:e|es|ed|ing|ice)",
    "flick_serve": r"(?:flick|long|high)[\s_-]+(?:(?:fore|back)hand\s+)?serv(?:e|es|ice)",
    "clear": r"clear(?:s|ed|ing)?(?!\s+the\s+(?:net|tape))",
    "smash": r"smash(?:es|ed|ing)?",
    "drop": r"drop[\s_-]*shots?|drop(?:s|ped|ping)?",
    "net_shot": r"net[\s_-]+(?:shots?|dribble)|(?:spinning|tumbling)\s+net",
    "block": r"block(?:s|ed|ing)?",
    "lift": r"push[\s-]+lifts?|lift(?:s|ed|ing)?|lob(?:s|bed)?",
    "drive": r"driv(?:e|es|en|ing)",
    "push": r"push(?:es|ed|ing)?(?![\s-]+lift)",
    "net_kill": r"net[\s_-]+kills?",
    "press": r"press(?:es|ed|ing)?",
}
_ATTRIBUTE_WORDS = {
    "trajectory": {
        "high": r"high|lofted|arcing",
        "downward": r"downwards?|steep(?:ly)?",
        "flat": r"flat|horizontal(?:ly)?",
    },
    "region": {
        "front": r"front(?:court)?|forecourt|(?:near|at)\s+the\s+net",
        "mid": r"mid(?:dle|court)?(?![\s-]+(?:front|back|rear))",
        "back": r"(?:back|rear)[\s-]*court|baseline",
    },
    "intent": {
        "attack": r"attack(?:s|ed|ing)?|aggressive(?:ly)?|offensive",
        "defence": r"defen[cs]e|defensive(?:ly)?|defend(?:s|ing)?",
        "pressure": r"pressur(?:e|es|ed|ing)",
    },
}

ATTRIBUTES = {group: tuple(words) for group, words in _ATTRIBUTE_WORDS.items()}
# The order of the K semantic logits. Saved models depend on it.
SEMANTIC_LABELS = SHOT_TYPES + tuple(name for names in ATTRIBUTES.values() for name in names)


def _compile_word_pattern(words: Mapping[str, str]) -> re.Pattern[str]:
    alternatives = "|".join(f"(?P<{name}>{pattern})" for name, pattern in words.items())
    return re.compile(rf"\b(?:{alternatives})\b", re.IGNORECASE)


_SHOT_PATTERN = _compile_word_pattern(_SHOT_WORDS)
_ATTRIBUTE_PATTERNS = {group: _compile_word_pattern(words) for group, words in _ATTRIBUTE_WORDS.items()}


def _find_labels(pattern: re.Pattern[str], text: str) -> list[str]:
    return list(dict.fromkeys(str(match.lastgroup) for match in pattern.finditer(text)))


def find_shot_types(caption: str) -> list[str]:
    """Return the shot types that `caption` mentions as whole words, in order of first mention."""
    return _find_labels(_SHOT_PATTERN, caption)


def build_semantic_targets(
    caption: str, shot_type: str | None, attributes: Mapping[str, Iterable[str] | None]
) -> list[float]:
    """Return a 0 or 1 target for each of `SEMANTIC_LABELS`. Type targets are NaN if `shot_type` is None.

    A group that is missing or None in `attributes` is extracted from the words of `caption`.
    """
    targets = [float(name == shot_type) if shot_type else float("nan") for name in SHOT_TYPES]
    for group, names in ATTRIBUTES.items():
        labeled_names = attributes.get(group)
        positive_names = set(
            _find_labels(_ATTRIBUTE_PATTERNS[group], caption) if labeled_names is None else labeled_names
        )
        targets += [float(name in positive_names) for name in names]
    return targets
