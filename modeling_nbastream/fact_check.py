"""Validation of generated text: consistency with the facts, and absence of gendered pronouns."""

import re
from collections.abc import Mapping

from .facts import Facts
from .text.parser import find_names, parse_commentary
from .wording import describe

# The facts do not include a player's gender, so the text must not imply one.
_POSSESSIVE_PATTERN = re.compile(r"\b(?:(?P<missing>missing )(?:his|her)(?: own)?|his|her(?= own\b))(?= \w)")
_GENDERED_PRONOUN_PATTERN = re.compile(r"\b(?:he|him|his|himself|she|her|hers|herself)\b", re.IGNORECASE)


def is_faithful(text: str, facts: Facts) -> bool:
    """Return whether `text` parses completely and states exactly `facts`.

    Names must be spelled as in `facts`: `Kevin Durant` for `K. Durant` adds a first name that the generator
    cannot know. Names may have any form, such as `#23`.
    """
    aliases = {name: f"Player{index}" for index, name in enumerate(facts.player_names)}
    text = replace_names(text, aliases)
    actual = parse_commentary(text)
    # Round-trip through the template, so that facts with identical text compare equal.
    expected = parse_commentary(describe(facts.rename_players(aliases.get)))
    is_parsed = bool(actual.plays) and not actual.unparsed
    return is_parsed and actual == expected and set(find_names(text)) == set(aliases.values())


def replace_names(text: str, replacements: Mapping[str, str]) -> str:
    """Replace each key of `replacements` in `text` with its value, adjusting possessives and periods."""
    if not replacements:
        return text
    names_pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))

    def replace_name(match: re.Match[str]) -> str:
        old_name, punctuation, new_name = match[1], match[2], replacements[match[1]]
        if punctuation in ("'", "\u2019"):
            return new_name + ("'" if new_name.endswith("s") else "'s")
        # The period of `Jr.` may also end the sentence.
        is_mid_sentence = re.match(r"[,'\u2019]| [a-z]", text[match.end() :])
        ends_sentence = punctuation == "." or (old_name.endswith(".") and not is_mid_sentence)
        return new_name + "." * (ends_sentence and not new_name.endswith("."))

    return re.sub(rf"(?<!\w)({names_pattern})(?!\w)(\.|['\u2019](?= )|)", replace_name, text)


def neutralize_possessives(text: str) -> str:
    """Rewrite `missing his layup` as `missing the layup`, and `his own miss` as `their own miss`."""
    return _POSSESSIVE_PATTERN.sub(lambda match: "missing the" if match["missing"] else "their", text)


def has_gendered_pronoun(text: str, facts: Facts) -> bool:
    """Return whether `text` has a gendered pronoun outside the names in `facts`, such as `Y. He`."""
    anonymized_text = replace_names(text, dict.fromkeys(facts.player_names, "Player"))
    return _GENDERED_PRONOUN_PATTERN.search(anonymized_text) is not None
