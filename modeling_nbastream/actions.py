"""Canonical spellings of fine-grained actions, shared by captions and play-by-play logs."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

PlayKind = Literal["shot", "free_throw", "rebound", "steal", "turnover", "foul", "violation", "jump_ball"]

SHOT_BASES = ("jump shot", "layup", "dunk", "hook")
# The modifiers are listed in the order that NBA logs use.
SHOT_MODIFIERS = (
    "running",
    "driving",
    "cutting",
    "putback",
    "tip",
    "alley-oop",
    "pullup",
    "step back",
    "turnaround",
    "fadeaway",
    "floating",
    "reverse",
    "finger roll",
    "bank",
)
# Captions describe these actions as violations. Logs list them as turnovers, because possession changes.
TURNOVER_VIOLATIONS = (
    "traveling",
    "double dribble",
    "discontinued dribble",
    "palming",
    "backcourt",
    "offensive goaltending",
    "shot clock",
    "three-second",
    "five-second",
    "eight-second",
)

_SHOT_TERM_SPELLINGS = {
    "dunk": r"slam dunk|dunk|slam",
    "hook": r"(?:jump )?hook",
    "layup": r"lay ?up|lay in",
    "jump shot": r"jump(?:er|shot)?",
    "putback": r"put ?back|follow up",
    "tip": r"tip(?: in)?",
    "alley-oop": r"alley ?oop",
    "pullup": r"pull ?up",
    "step back": r"step ?back",
    "turnaround": r"turn ?around",
    "fadeaway": r"fade ?away",
    "floating": r"float(?:ing|er)",
}
_SHOT_TERM_PATTERN = re.compile(
    r"\b(?:"
    + "|".join(f"({_SHOT_TERM_SPELLINGS.get(term, term)})" for term in SHOT_BASES + SHOT_MODIFIERS)
    + r"|shot|attempt|field goal|(?:two|three|[23]) ?(?:pointer|point|pt)|three$)\b"
)
# These modifiers apply to both layups and dunks, so they do not determine the shot base.
_RIM_MODIFIERS = {"cutting", "putback", "tip", "alley-oop", "reverse"}

_STOP_WORDS = {"foul", "turnover", "violation", "steal", "personal", "type", "of", "the", "ball"}
_WORD_SPELLINGS = {
    "1": "one",
    "2": "two",
    "3": "three",
    "5": "five",
    "8": "eight",
    "sec": "second",
    "seconds": "second",
    "def": "defensive",
    "defense": "defensive",
    "off": "offensive",
    "charge": "charging",
    "travel": "traveling",
    "travelling": "traveling",
    "discontinue": "discontinued",
    "steps": "step",
    "stepping": "step",
    "kick": "kicked",
    "losing": "lost",
    "tech": "technical",
}
# Maps each canonical action to its aliases. Matching ignores word order, stop words and punctuation.
_FOUL_SPELLINGS = {
    "personal foul": ("p", "personal block", "blocking"),
    "shooting foul": ("s", "shooting block"),
    "loose ball foul": ("l b",),
    "offensive foul": (),
    "charging foul": ("offensive charge",),
    "take foul": (),
    "transition take foul": (),
    "away-from-play foul": ("away from the play",),
    "clear path foul": ("c p",),
    "flagrant-1 foul": (),
    "flagrant-2 foul": (),
    "inbound foul": ("in",),
    "technical foul": ("t",),
    "defensive three-second foul": ("defensive 3 second technical", "t def 3 sec"),
    # PlayByPlayV2 and PlayByPlayV3 logs name these technical fouls by their first word only.
    **{
        f"{reason} technical foul": (reason,)
        for reason in ("delay", "flopping", "hanging", "non-unsportsmanlike", "taunting")
    },
}
_CAUSE_SPELLINGS = {
    **dict.fromkeys(TURNOVER_VIOLATIONS, ()),
    "backcourt": ("back court",),
    "palming": ("carrying",),
    "shot clock": ("24 second",),
    "three-second": ("offensive 3 second",),
    "five-second": ("5 second inbound", "5 second back to the basket"),
    "bad pass": (),
    "lost ball": ("poss lost ball",),
    "out-of-bounds": (),
    "bad pass out-of-bounds": (),
    "lost ball out-of-bounds": (),
    "step out-of-bounds": (),
    "offensive foul": (),
    "kicked ball": (),
    "jump ball": ("jumpball",),
    "delay of game": ("delay",),
    "defensive goaltending": (),
}


class ShotAttributes(NamedTuple):
    """A shot's `base` (one of `SHOT_BASES`, or None if unspecified) and `modifiers` (of `SHOT_MODIFIERS`)."""

    base: str | None
    modifiers: tuple[str, ...]


@lru_cache(maxsize=4096)
def shot_attributes(action: str) -> ShotAttributes:
    """Split `action`, in any spelling, into base and modifiers. Both are empty if it is not a shot."""
    terms = SHOT_BASES + SHOT_MODIFIERS
    normalized_text = " ".join(_split_words(action))
    if normalized_text == "jump ball":
        return ShotAttributes(None, ())
    matched_terms = {
        terms[match.lastindex - 1]
        for match in _SHOT_TERM_PATTERN.finditer(normalized_text)
        if match.lastindex
    }
    modifiers = tuple(term for term in SHOT_MODIFIERS if term in matched_terms)
    base = next((term for term in reversed(SHOT_BASES) if term in matched_terms), None)
    if base is None and "finger roll" in matched_terms:
        base = "layup"
    elif base is None and modifiers and not matched_terms & _RIM_MODIFIERS:
        # Logs and captions omit "jump": `MISS pullup Shot`, `a pullup two-pointer`.
        base = "jump shot"
    return ShotAttributes(base, modifiers)


@lru_cache(maxsize=4096)
def find_unknown_shot_words(text: str) -> tuple[str, ...]:
    """Return the words of `text` that are not in the shot vocabulary."""
    return tuple(_SHOT_TERM_PATTERN.sub("", " ".join(_split_words(text))).split())


@lru_cache(maxsize=4096)
def normalise_action(kind: PlayKind, text: str | None) -> str | None:
    """Return the canonical action in `text` for a play of `kind`, or None if `text` names no action.

    `Pullup Jump shot` and `pullup` map to `pullup jump shot`, and `S.FOUL` to `shooting foul`. `text` must
    contain only the action, because an unlisted foul, turnover or violation keeps its input words.
    """
    words = _split_words(text or "")
    if kind == "shot":
        base, modifiers = shot_attributes(text or "")
        return " ".join((*modifiers, base) if base else modifiers) or None
    if kind == "jump_ball":
        return "jump ball"
    if kind == "rebound":
        sides = {"offensive", "defensive"} & {_WORD_SPELLINGS.get(word, word) for word in words}
        return f"{sides.pop()} rebound" if len(sides) == 1 else None
    if kind == "free_throw":
        return _normalize_free_throw(" ".join(words))
    return _normalize_foul(words) if kind == "foul" else _normalize_cause(words)


def is_valid_action(kind: PlayKind, action: str) -> bool:
    """Return whether `action` is a canonical action for a play of `kind`."""
    if normalise_action(kind, action) != action:
        return False
    if kind == "steal":
        return action in ("bad pass", "lost ball")
    is_exception = (kind, action) in (("turnover", "offensive foul"), ("violation", "jump ball"))
    if is_exception or kind not in ("turnover", "violation"):
        return True
    other_play_types: tuple[PlayKind, ...] = ("shot", "rebound", "foul", "free_throw", "jump_ball")
    if any(normalise_action(other_play_type, action) == action for other_play_type in other_play_types):
        return False
    if kind == "turnover":
        return action not in ("defensive goaltending", "delay of game")
    return action not in TURNOVER_VIOLATIONS and not action.endswith(("pass", "lost ball", "bounds"))


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _compute_lookup_key(words: list[str]) -> frozenset[str]:
    return frozenset(_WORD_SPELLINGS.get(word, word) for word in words if word not in _STOP_WORDS)


def _index_spellings(spellings: dict[str, tuple[str, ...]]) -> dict[frozenset[str], str]:
    return {
        _compute_lookup_key(_split_words(text)): action
        for action, aliases in spellings.items()
        for text in (action, *aliases)
    }


_FOUL_BY_KEY = _index_spellings(_FOUL_SPELLINGS)
_CAUSE_BY_KEY = _index_spellings(_CAUSE_SPELLINGS)


def _normalize_foul(words: list[str]) -> str | None:
    content_words = [word for word in words if word != "foul"]
    if not content_words:
        return None
    return _FOUL_BY_KEY.get(_compute_lookup_key(words)) or " ".join(
        [*(word for word in content_words if word != "personal"), "foul"]
    )


def _normalize_cause(words: list[str]) -> str | None:
    content_words = [word for word in words if word not in ("turnover", "violation", "steal")]
    return _CAUSE_BY_KEY.get(_compute_lookup_key(words)) or " ".join(content_words) or None


def _normalize_free_throw(normalized_text: str) -> str:
    reason = re.search(r"technical|flagrant|clear path", normalized_text)
    attempt_label = re.search(r"\b[1-3] of [23]\b", normalized_text)
    return " ".join(
        part for part in (reason and reason[0], "free throw", attempt_label and attempt_label[0]) if part
    )
