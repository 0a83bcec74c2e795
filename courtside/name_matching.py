"""Case- and accent-insensitive matching of user input to player, match and pattern names."""

import re
import unicodedata
from collections.abc import Sequence

from courtside_core.errors import InputError


def normalize_name(text: str) -> str:
    """Return `text` in lowercase, without accents or punctuation."""
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return " ".join("".join(c if c.isalnum() else " " for c in letters).replace("defense", "defence").split())


def find_matching_names(query: str, names: Sequence[str]) -> list[str]:
    """Return the `names` that equal `query` or, if none does, contain all its words in any order."""
    words = normalize_name(query).split()
    return (
        [name for name in names if name == query]
        or [name for name in names if words and normalize_name(name).split() == words]
        or [name for name in names if words and {*words} <= {*normalize_name(name).split()}]
    )


def resolve_name(query: str, names: Sequence[str], entity_type: str) -> str:
    """Return the only one of `names` that contains `query` as a phrase, as words or as a substring.

    Raises:
        InputError: If no name or several names match. The message calls them `entity_type`.
    """
    normalized_query, word_matches = normalize_name(query), find_matching_names(query, names)
    phrase_matches = [name for name in word_matches if f" {normalized_query} " in f" {normalize_name(name)} "]
    matches = (
        phrase_matches
        or word_matches
        or [name for name in names if normalized_query and normalized_query in normalize_name(name)]
    )
    if len(matches) != 1:
        problem = f"matches more than one {entity_type}" if matches else f"is not a known {entity_type}"
        raise InputError(f"{query!r} {problem}; expected one of: {'; '.join(matches or names)}.")
    return matches[0]


def replace_name(text: str, name: str, replacement: str, max_count: int = 0) -> str:
    """Replace `name` in `text` where it is not part of a longer word. `max_count=0` replaces all."""
    return re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", replacement, text, count=max_count)
