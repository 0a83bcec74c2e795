"""Breaking subtitle text into pages of at most two lines, without splitting a name."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

MAX_LINE_LENGTH = 42
MAX_LINE_COUNT = 2

_WHITESPACE_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# Placeholder for a non-breaking space. Normalized text contains no control characters.
_NO_BREAK = "\0"
# Patterns whose spaces are non-breaking: an initial, and a short parenthesized phrase such as a score.
_DEFAULT_PHRASES = (r"\b[^\W\d_a-z]\. ", r"\([^()]{,40}\)")
_MAX_NAME_WORDS = 8

# The layout minimizes the sum of these costs. A page break costs more than the same line break.
_PAGE_COST = 6
_PAGE_BREAK_WEIGHT = 6
_SENTENCE_BREAK, _CLAUSE_BREAK, _PHRASE_BREAK, _WORD_BREAK, _POOR_BREAK = 0, 1, 2, 3, 5
_PHRASE_OPENERS = frozenset({"after", "and", "by", "for", "from", "is", "on", "to", "worth", "/"})
_ARTICLES = frozenset({"a", "an", "the"})


def normalize_whitespace(text: str) -> str:
    """Replace each run of whitespace and control characters in `text` with one space."""
    return _WHITESPACE_AND_CONTROLS.sub(" ", text).strip()


def paginate_text(text: str, names: Iterable[str] = ()) -> list[str]:
    """Split `text` into pages of at most `MAX_LINE_COUNT` lines of `MAX_LINE_LENGTH` characters.

    Pages and lines break at sentences and clauses where possible, and never within one of `names` (in full
    or with an initial), unless it is longer than a line.
    """
    text = normalize_whitespace(text)
    if len(text) <= MAX_LINE_LENGTH:
        return [text] if text else []
    tokens = _split_tokens(text, names)
    break_costs = [0, *map(_get_break_cost, tokens, tokens[1:]), 0]
    # best[i] is the cost of laying out tokens[i:], with the line boundaries of its first page.
    best_layouts: dict[int, tuple[float, tuple[int, ...]]] = {len(tokens): (0, ())}
    line_ends = [dict(_iter_line_ends(tokens, start)) for start in range(len(tokens) + 1)]
    for start in reversed(range(len(tokens))):
        best_layouts[start] = (math.inf, ())
        for middle, first_length in line_ends[start].items():
            for end, second_length in ((middle, 0), *line_ends[middle].items()):
                cost = _PAGE_COST + _PAGE_BREAK_WEIGHT * break_costs[end] + best_layouts[end][0]
                cost += 3 * (1 - (first_length + second_length) / (2 * MAX_LINE_LENGTH)) ** 2
                if second_length:
                    cost += 1 + break_costs[middle] + 3 * abs(first_length - second_length) / MAX_LINE_LENGTH
                best_layouts[start] = min(best_layouts[start], (cost, (middle, end)))
    pages, start = [], 0
    while start < len(tokens):
        middle, end = best_layouts[start][1]
        pages.append(f"{' '.join(tokens[start:middle])}\n{' '.join(tokens[middle:end])}".rstrip("\n"))
        start = end
    return pages


def _split_tokens(text: str, names: Iterable[str]) -> list[str]:
    """Split `text` at the spaces where a line may break. Each token fits on a line."""
    spellings = {spelling for name in names for spelling in _iter_spellings(normalize_whitespace(name))}
    patterns = [rf"(?<!\w){re.escape(spelling)}(?!\w)" for spelling in spellings if spelling]
    characters = list(text)
    for pattern in (*patterns, *_DEFAULT_PHRASES):
        for match in re.finditer(pattern, text):
            characters[match.start() : match.end()] = match[0].replace(" ", _NO_BREAK)
    tokens = (token.replace(_NO_BREAK, " ") for token in "".join(characters).split(" "))
    return [part for token in tokens for part in _wrap_token(token)]


def _wrap_token(token: str) -> list[str]:
    if len(token) <= MAX_LINE_LENGTH:
        return [token]
    return textwrap.wrap(token, MAX_LINE_LENGTH, break_on_hyphens=False)


def _iter_spellings(name: str) -> Iterator[str]:
    """Yield each suffix of the words of `name`, so that `Kevin Durant` also matches `K. Durant`."""
    words = name.split(" ", _MAX_NAME_WORDS)
    return (" ".join(words[index:]) for index in range(len(words)))


def _iter_line_ends(tokens: Sequence[str], start: int) -> Iterator[tuple[int, int]]:
    """Yield the (end index, length) of each line that can start at `tokens[start]`."""
    length = -1
    for index in range(start, len(tokens)):
        length += 1 + len(tokens[index])
        if length > MAX_LINE_LENGTH:
            return
        yield index + 1, length


def _get_break_cost(previous_token: str, next_token: str) -> int:
    if next_token.startswith("("):
        return _PHRASE_BREAK
    if previous_token.endswith((".", "!", "?")) and not next_token[0].islower():
        return _SENTENCE_BREAK
    if previous_token.endswith((",", ";", ":")):
        return _CLAUSE_BREAK
    if next_token in _PHRASE_OPENERS:
        return _PHRASE_BREAK
    # Two capitalized words are probably a name that the caller did not list.
    if previous_token.lower() in _ARTICLES or (previous_token[0].isupper() and next_token[0].isupper()):
        return _POOR_BREAK
    return _WORD_BREAK
