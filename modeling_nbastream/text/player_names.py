"""Detection, normalization and comparison of player names."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

NAME_PARTICLES = ("da", "de", "del", "der", "di", "dos", "du", "el", "la", "le", "ter", "van", "von")
_SUFFIXES = ("jr", "sr", "ii", "iii", "iv")
# Letters that NFKD does not decompose into a base letter and an accent.
_ASCII_TRANSLATION = str.maketrans({"đ": "d", "ł": "l", "ø": "o", "\u0131": "i", "æ": "ae", "-": " "})

_CAPITAL = "[{}]".format("".join(letter for letter in map(chr, range(0x1F00)) if letter.isupper()))
_WORD = (
    rf"(?:(?:{'|'.join(NAME_PARTICLES)}) ){{0,3}}(?:[ae]l-)?(?![JS]r\.){_CAPITAL}\w*(?:[-'\u2019](?!s\b)\w+)*"
)
_SENTENCE_START = rf"{_CAPITAL}\.|Jump [bB]all|A player"
# Matches a first name and middle initials, as in `Tom J. Marsh`, but not a log's `MISS J. Marsh`.
_FIRST_AND_MIDDLE = rf"(?![A-Z]{{3}}){_WORD} (?:{_CAPITAL}\. ?){{1,2}}(?!{_SENTENCE_START})"
_WORDS = rf"(?:{_FIRST_AND_MIDDLE})?{_WORD}(?: (?:a )?{_WORD})*(?:,? [JS]r\.)?"
_INITIALS = rf"{_CAPITAL}\.(?:[ -]?{_CAPITAL}\.)* ?"
# In `assisted by Len. Love commits`, the period ends a sentence.
_ENDS_SENTENCE = rf"(?:(?<=by )|(?<=from ))\w+\. {_WORDS}(?:['\u2019]s?)? (?!on |and )[a-z]"
_ABBREVIATED_FIRST_NAME = rf"(?!{_ENDS_SENTENCE}){_CAPITAL}[a-z]{{1,3}}\. (?!{_SENTENCE_START})"
_NON_NAME = (
    r"Jump [bB]all|(?:Team|He|His|None|Assisted|And|But|Now|Then)\b|(?:An?|The) [a-z]"
    r"|[A-Z]{3}(?:\)| recovers)"
    # Captions may keep a log's capitalization.
    r"|(?<=[a-z] )(?i:jump|shot|layup|dunk|hook|flagrant|foul|turnover|violation|rebound)\b"
)
# An optimization: this lookahead rejects most words at their first letter.
_NAME_START = rf"{_CAPITAL}|(?:{'|'.join(NAME_PARTICLES)}) |[ae]l-"
# Qualifiers for identical names: `(OWL)`, `(Golden State)`, `(ELK #12)`, `(ELK id 101)`, `(opponent)`.
_TEAM = rf"(?!Assist|Block|Steal)(?:{_CAPITAL}|76)[\w.&'-]*(?: (?:{_CAPITAL}|76)[\w.&'-]*){{0,3}}"
_QUALIFIER = rf" \((?:{_TEAM}|(?:{_TEAM} )?(?:#\d+|id [\w-]+)|teammate|opponent)\)"
_QUALIFIED_NAME = re.compile(rf"(.+?)({_QUALIFIER})")
# Matches `K. Durant`, `Jal. Williams`, `P.J. Washington`, `T. da Silva`, `De'Aaron Fox` and `J. Smith Jr.`
NAME_PATTERN = re.compile(
    rf"(?<![\w'-])(?={_NAME_START})(?!{_NON_NAME})(?:{_INITIALS}|{_ABBREVIATED_FIRST_NAME})?{_WORDS}(?:{_QUALIFIER})?"
)
_MIDDLE_INITIALS = re.compile(
    rf"^(\S*[^\s.,]) ((?:{_CAPITAL}\. ?){{1,2}}|{_CAPITAL} )(?=\w[\w'\u2019])(?![JS]r\b)"
)


class NameParts(NamedTuple):
    """A name in lower case, without accents or punctuation. `first` may be an initial, or empty."""

    first: str
    last: str
    suffix: str
    middle_initials: str = ""


def split_qualifier(name: str) -> tuple[str, str]:
    """Split `D. Marsh (OWL)` into `D. Marsh` and `OWL`. The qualifier is empty if `name` has none."""
    match = _QUALIFIED_NAME.fullmatch(name) if name.endswith(")") else None
    return (match[1], match[2][2:-1]) if match else (name, "")


def qualify_name(name: str, qualifier: str) -> str:
    """Return `name` with `qualifier` in parentheses, replacing any existing qualifier."""
    return f"{split_qualifier(name)[0]} ({qualifier})" if qualifier else name


@lru_cache(maxsize=16384)
def split_name(name: str) -> NameParts:
    """Split `name` into normalized parts, ignoring a qualifier.

    Also accepts `Durant, Kevin`, `K.Durant`, `P. J. Tucker` and `Tom J. Marsh`.
    """
    name = re.sub(r"\.(?=\w\w)", ". ", split_qualifier(name)[0])
    name = re.sub(r"^(\w\.) (?=\w\.)", r"\1", name)
    surname, comma, given_names = name.partition(",")
    if comma and _normalize_name(given_names) not in _SUFFIXES:
        name = f"{given_names.strip()} {surname}"
    middle_match = _MIDDLE_INITIALS.match(name)
    words = [word for word in map(_normalize_name, _remove_middle_initials(name).split()) if word]
    suffix = words.pop() if len(words) > 1 and words[-1] in _SUFFIXES else ""
    # `De. Marsh` has an abbreviated first name, whereas `De Marsh` is a surname.
    has_first_name = len(words) > 1 and (words[0] not in NAME_PARTICLES or name.split()[0].endswith("."))
    first_name = words.pop(0) if has_first_name else ""
    return NameParts(
        first_name,
        " ".join(words),
        suffix,
        _normalize_name(middle_match[2]).replace(" ", "") if middle_match else "",
    )


def _remove_middle_initials(name: str) -> str:
    return _MIDDLE_INITIALS.sub(r"\1 ", name)


def _normalize_name(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_ASCII_TRANSLATION)
    return "".join(letter for letter in letters if letter.isalnum() or letter == " ").strip()


def has_same_initial_and_surname(name: str, other_name: str) -> bool:
    """Return whether the two names match when their first names are reduced to initials."""
    parts, other_parts = split_name(name), split_name(other_name)
    if parts.suffix and other_parts.suffix and parts.suffix != other_parts.suffix:
        return False
    if (
        name.endswith(")")
        and other_name.endswith(")")
        and split_qualifier(name)[1] != split_qualifier(other_name)[1]
    ):
        return False
    return parts.last == other_parts.last and (
        parts.first[:1] == other_parts.first[:1] or not parts.first or not other_parts.first
    )


@lru_cache(maxsize=16384)
def are_names_compatible(name: str, other_name: str) -> bool:
    """Return whether the two names can refer to the same player.

    True for `K. Durant` and `Kevin Durant`, or `Jokić` and `N. Jokic`; False for `Jalen Williams` and `Jaylin
    Williams`.
    """
    parts, other_parts = split_name(name), split_name(other_name)
    if (
        parts.middle_initials
        and other_parts.middle_initials
        and parts.middle_initials != other_parts.middle_initials
    ):
        return False
    if has_same_initial_and_surname(name, other_name):
        # Two initials may abbreviate a first name and a middle initial: `T. J. Marsh` for `Tom J. Marsh`.
        if any(
            short_parts.first == full_parts.first[:1] + full_parts.middle_initials
            for short_parts, full_parts in ((parts, other_parts), (other_parts, parts))
        ):
            return True
        return parts.first.startswith(other_parts.first) or other_parts.first.startswith(parts.first)
    # A two-word surname without a first name is split like a first name and a surname.
    return (
        f"{parts.first} {parts.last}" == other_parts.last
        or f"{other_parts.first} {other_parts.last}" == parts.last
    )


@lru_cache(maxsize=16384)
def abbreviate_name(name: str) -> str:
    """Abbreviate `Kevin Durant` to `K. Durant`, as in logs and most captions.

    A name that is already abbreviated, such as `Jal. Williams`, is returned unchanged.
    """
    first_name, _, remainder = _remove_middle_initials(name).partition(" ")
    if not split_name(name).first or "," in first_name or re.fullmatch(r"\w+\.", first_name) or not remainder:
        return name
    return f"{first_name[0]}. {remainder}"
