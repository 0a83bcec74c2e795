"""Detection of names that are misspellings of an expected name and not different words."""

from collections.abc import Iterable

# A shorter word is a unit or an axis, where one character changes the meaning: `time_ms`, `ball_z`.
_MIN_WORD_LENGTH = 4
_MIN_WORD_LENGTH_FOR_TWO_EDITS = 7
# Valid words that are one or two edits from a column name or a shot type.
_DISTINCT_WORDS = frozenset(
    {"black", "clean", "click", "dive", "framed", "gate", "gaze", "left", "life", "list", "played"}
    | {"server", "shot", "site", "size", "slide", "stars", "stat", "term", "text", "timer", "toll"}
)


def find_intended_name(name: str, expected_names: Iterable[str]) -> str | None:
    """Return the first of `expected_names` that `name` misspells, or None. Names are in lower snake_case."""
    return next((expected for expected in expected_names if _is_misspelling(name, expected)), None)


def _is_misspelling(name: str, expected: str) -> bool:
    if name == expected:
        return False
    if name.replace("_", "") == expected.replace("_", ""):
        return True
    words, expected_words = name.split("_"), expected.split("_")
    return len(words) == len(expected_words) and all(map(_is_same_word, words, expected_words))


def _is_same_word(word: str, expected: str) -> bool:
    if word == expected:
        return True
    if len(expected) < _MIN_WORD_LENGTH or word in _DISTINCT_WORDS or not (word + expected).isalpha():
        return False
    if len(expected) >= _MIN_WORD_LENGTH_FOR_TWO_EDITS:
        return _is_within_edit_distance(word, expected, 2)
    # In a short word, a different initial usually forms a different word: `name` and `game`, `tally` and
    # `rally`.
    has_same_initial = word[:1] == expected[0] or sorted(word) == sorted(expected)
    return has_same_initial and _is_within_edit_distance(word, expected, 1)


def _is_within_edit_distance(first: str, second: str, max_edits: int) -> bool:
    """Return whether at most `max_edits` edits convert `first` to `second`.

    An edit is an insertion, a deletion, a substitution or a transposition of adjacent characters.
    """
    while first and first[:1] == second[:1]:
        first, second = first[1:], second[1:]
    if first == second:
        return True
    if abs(len(first) - len(second)) > max_edits or max_edits == 0:
        return False
    remainders = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[:2] == second[:2][::-1]:
        remainders.append((first[2:], second[2:]))
    return any(_is_within_edit_distance(*remainder, max_edits - 1) for remainder in remainders)
