"""Dispatch of a description to its provider's parser, and detection of rows that are not plays."""

import re
from functools import lru_cache

from modeling_nbastream.actions import PlayKind
from modeling_nbastream.facts import Play

from .actions import ACTION_START, CALL_TYPES, NON_PLAY, ParsedDescription, parse_call
from .nba import parse_nba_description
from .prose import parse_prose_description

PROVIDERS = "the NBA (liveData, PlayByPlayV3, PlayByPlayV2, data.nba.com), ESPN or Basketball-Reference"

# data.nba.com starts a description with its team, and with the score after a basket: `[OKC 2-2]`.
_TEAM_PREFIX = re.compile(r"(?:\([\d:.]+\) ?)?\[([A-Z]{2,4})(?: \d+-\d+)?\] ?")
_TEAM_CODE = re.compile(r"[A-Z]{3}")
# Patterns that occur only in the NBA's play descriptions. Most rows match one and skip the other parsers.
_NBA_MARKER = re.compile(
    r"MISS |[^(:]*+(?:\((?:\d+ (?:PTS|TO|PF|STL|BLK)\)|P\d|T#|Off:)|(?<=Violation):|: Tip to)"
)
_SUBSTITUTION = re.compile(
    r"SUB (?:in|out): ?(.*)|SUB: .* ?FOR ?(.*)|(.*?) ?Substitution replaced by .*"
    r"|(.*?) ?enters the game for ?(.*)",
    re.I,
)
# An excess timeout is a turnover or a foul.
_TIMEOUT = re.compile(
    r"(.*?) ?\b(?:(?:team|full|short|20 sec(?:\.|ond)|30 second) )?(?<!excess.)time(?: ?out\b|ou\.|\.$)", re.I
)
_NON_PLAY_START = re.compile(
    r"sub\b|instant replay|stoppage|(?:start|end) (?:of|period|game)\b|(?:period|game) (?:start|end)"
    r"|jump ball (?:won|lost) by|teamfoul by"
)
_NON_PLAY_WORD = re.compile(r"\b(?:ejection|ejected|challenge|ruling|review|subbing (?:in|out))\b")
# A missed heave is attributed to no player, but a made heave is a basket.
_MADE = re.compile(r"pts\)|\bma(?:kes|de)\b")


@lru_cache(maxsize=4096)
def parse_description(text: str, reported_type: PlayKind | None = None) -> ParsedDescription:
    """Parse `text`. `reported_type` is the value of the row's type column, if any."""
    prefix = _TEAM_PREFIX.match(text)
    if prefix:
        text = text[prefix.end() :]
    has_marker = _NBA_MARKER.match(text)
    description = None if has_marker and "heave" not in text.lower() else _parse_non_play(text)
    if description is None and reported_type in CALL_TYPES and ACTION_START.match(text):
        # The description may be only the subtype, such as `Jump Ball` in a row of the type `Violation`.
        play_type, action, is_known = parse_call(text, reported_type)
        if play_type and action and is_known and not has_marker and play_type not in text.lower():
            description = ParsedDescription("play", Play(play_type, None, action))
    if description is None and not (prefix or has_marker or "REBOUND" in text):
        description = parse_prose_description(text)
        # If the wording only implies a turnover or a violation, the type column takes precedence.
        if (
            description
            and description.play
            and _is_type_overridden(description.play.kind, reported_type, text)
        ):
            description = None
    description = description or parse_nba_description(text, reported_type)
    if prefix:
        return description._replace(team_code=prefix[1])
    if description.team and _TEAM_CODE.fullmatch(description.team):
        return description._replace(team_code=description.team)
    return description


def _is_type_overridden(play_type: PlayKind, reported_type: PlayKind | None, text: str) -> bool:
    return (
        play_type != reported_type
        and play_type in CALL_TYPES
        and reported_type in CALL_TYPES
        and play_type not in text.lower()
    )


def _parse_non_play(text: str) -> ParsedDescription | None:
    lowercase_text = text.lower()
    if ("sub" in lowercase_text or "enters" in lowercase_text) and (match := _SUBSTITUTION.fullmatch(text)):
        return ParsedDescription("substitution", names=tuple(filter(None, match.groups())))
    is_review = _NON_PLAY_WORD.search(lowercase_text)
    if "time" in lowercase_text and (match := _TIMEOUT.match(text)):
        has_team = match[1] and not is_review and not lowercase_text.startswith("official")
        return ParsedDescription("timeout", team=match[1] if has_team else None)
    if is_review or _NON_PLAY_START.match(lowercase_text):
        return NON_PLAY
    is_heave = "heave" in lowercase_text and re.search(r"\bheave\b", lowercase_text)
    return NON_PLAY if is_heave and not _MADE.search(lowercase_text) else None
