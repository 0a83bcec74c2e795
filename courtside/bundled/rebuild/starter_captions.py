"""The starter captioner's captions, generated from a shot's labels by a template."""

from collections.abc import Mapping
from typing import Any

from courtside_core.shot_labels import PLAYER_TOKEN

_REGIONS = {"front": "the front court", "mid": "mid-court", "back": "the back court"}
# The clause for each value of each fact, in sentence order.
CLAUSES = {
    "direction": {"straight": " straight", "cross-court": " cross-court"},
    "origin": {name: f" from {words}" for name, words in _REGIONS.items()},
    "destination": {name: f" to {words}" for name, words in _REGIONS.items()},
    "hand": {name: f" on the {name}" for name in ("forehand", "backhand")},
}


def format_caption(shot_type: str, facts: Mapping[str, Any]) -> str:
    """Format a caption such as `[PLAYER] plays a smash cross-court.` Unknown `facts` are omitted."""
    clauses = (wordings.get(facts.get(fact_name) or "", "") for fact_name, wordings in CLAUSES.items())
    return f"{PLAYER_TOKEN} plays a {shot_type.replace('_', ' ')}{''.join(clauses)}."


def parse_caption_facts(caption: str) -> dict[str, str]:
    """Return the facts in a `caption` of the form that `format_caption` generates, by fact name."""
    return {
        fact_name: fact
        for fact_name, wordings in CLAUSES.items()
        for fact, words in wordings.items()
        if words in caption
    }
