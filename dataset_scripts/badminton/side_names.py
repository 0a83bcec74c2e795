"""Normalization of player names and court sides in labels and captions."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TypeVar

from courtside_core.shot_labels import PLAYER_TOKEN, normalize_label

_SIDES = {"top": "top", "far": "top", "bottom": "bottom", "near": "bottom"}
_LOCATION_NOUNS = r"position|baseline|side|half|court|corner|line|edge|end|part|area|left|right|spin|speed|of"
_PLAYER = re.compile(
    r"\b(?:(?P<article>the|an?)\s+)?(?P<side>top|bottom)\b(?P<noun>[\s-]+player\b|\s*\(player\))?",
    re.IGNORECASE,
)
_LOCATION_FOLLOWS = re.compile(rf"-|\s+(?:{_LOCATION_NOUNS})\b", re.IGNORECASE)
_POSSESSIVE_FOLLOWS = re.compile(r"['\u2019]s\b")
_STROKE_FOLLOWS = re.compile(r"\s+(?:fore|back)hand\b", re.IGNORECASE)


LabelT = TypeVar("LabelT")


def get_unique_label(labels: Iterable[LabelT | None]) -> LabelT | None:
    """Return the only distinct value in `labels` other than None, or None if there are none or several."""
    distinct_labels = set(labels) - {None}
    return distinct_labels.pop() if len(distinct_labels) == 1 else None


def normalize_player_name(text: str | None) -> str | None:
    """Normalize whitespace and Unicode composition, so that one player has one name. Blank becomes None."""
    return " ".join(unicodedata.normalize("NFC", text or "").split()) or None


def parse_side(label: str) -> str | None:
    """Parse a label such as `Top`, `far` or `Bottom_Player` to `top` or `bottom`, or return None."""
    return _SIDES.get(normalize_label(label).removesuffix("player").removesuffix("side").rstrip("_"))


def replace_side_names(caption: str, hitter_side: str) -> str:
    """Replace the side names in `caption` with `[PLAYER]` for the hitter and "the opponent" otherwise.

    Court locations, such as "the top position", are not replaced.
    """

    def replace_match(match: re.Match[str]) -> str:
        following_text = caption[match.end() :]
        is_hitter = match["side"].lower() == hitter_side
        starts_sentence = caption[: match.start()].rstrip()[-1:] in ".!?"
        name = PLAYER_TOKEN if is_hitter else "The opponent" if starts_sentence else "the opponent"
        if match["noun"] or _POSSESSIVE_FOLLOWS.match(following_text):
            return name
        if match["article"]:
            # "A top backhand drop" refers to a player; "the top of the net" does not.
            return f"{name}'s" if _STROKE_FOLLOWS.match(following_text) else match[0]
        # "Top left the line open" names a player; "its top left corner" does not.
        is_location = _LOCATION_FOLLOWS.match(following_text) and (
            match["side"].islower() or following_text.startswith("-")
        )
        return match[0] if is_location else name

    return _PLAYER.sub(replace_match, caption)
