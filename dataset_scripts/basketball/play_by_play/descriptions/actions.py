"""The parse result type and the vocabulary of known actions. Text with any other action is unparsed."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from modeling_nbastream.actions import (
    TURNOVER_VIOLATIONS,
    PlayKind,
    find_unknown_shot_words,
    normalise_action,
)
from modeling_nbastream.facts import Play

# In a title-case log, these verbs would otherwise be parsed as part of a name.
VERB = re.compile(
    "makes|made|misses|missed|draws|commits|scores|hits|grabs|gets|takes|attempts|shoots|blocks|steals", re.I
)
# Words that can start an action. They are part of a name only as its first word.
ACTION_START = re.compile(
    rf"""\d|(?:IN|[A-Z](?:\.[A-Z])?)\.FOUL|(?:off|def|defense|flagrant|away|clear|double|personal|shooting|loose
    |offensive|defensive|technical|transition|take|foul|charge|hanging|taunting|delay|non|flopping|too|excess
    |punch|elbow|inbound|free|rebound|turnover|violation|team|bad|lost|poss|possession|out|steps?|travell?ing
    |backcourt|palming|disc|discontinued?|kicked|illegal|lane|basket|swinging|opposite|punched|no|shot|jump
    |jumpball|jumper|layup|dunk|slam|hook|running|driving|cutting|putback|tip|alley|pull|pullup|turnaround
    |fadeaway|floating|reverse|finger|bank|follow|{VERB.pattern})\b""",
    re.I | re.X,
)

CALL_TYPES = ("turnover", "violation", "foul")

_TECHNICAL_REASONS = ("delay", "flopping", "hanging", "non-unsportsmanlike", "taunting", "double")
_FOULS = (
    *("personal", "shooting", "loose ball", "offensive", "charge", "take", "transition take", "clear path"),
    *("away from play", "flagrant", "flagrant 1", "flagrant 2", "inbound", "technical", "double", "elbow"),
    *("punch", "off the ball offensive", "defensive 3 second", "illegal defense"),
    *("illegal defense technical", "excess timeout technical", "too many players technical"),
    *(f"{reason} technical" for reason in _TECHNICAL_REASONS),
)
_TURNOVERS = (
    *TURNOVER_VIOLATIONS,
    *("bad pass", "lost ball", "out of bounds", "bad pass out of bounds", "lost ball out of bounds"),
    *("step out of bounds", "illegal assist", "illegal screen", "illegal pick", "basket from below"),
    *("opposite basket", "punched ball", "swinging elbows"),
)
_VIOLATIONS = ("kicked ball", "defensive goaltending", "delay of game", "double lane")
# These causes are plays only together with the word "turnover" or "violation".
_QUALIFIED_CAUSES = (
    *("lane", "jump ball", "inbound", "illegal defense", "offensive kicked ball", "offensive foul", "foul"),
    *("double personal", "excess timeout", "too many players"),
)
_KNOWN_FOULS = {normalise_action("foul", phrase) for phrase in _FOULS}
_KNOWN_CAUSES = {
    normalise_action("turnover", phrase) for phrase in (*_TURNOVERS, *_VIOLATIONS, *_QUALIFIED_CAUSES)
}
_IMPLIED_CAUSES: dict[str | None, PlayKind] = {
    **{normalise_action("turnover", phrase): "turnover" for phrase in _TURNOVERS},
    **{normalise_action("violation", phrase): "violation" for phrase in _VIOLATIONS},
}
_ABBREVIATIONS = {
    "dbl": "double",
    "disc": "discontinued",
    "ill def": "illegal defense",
    "tech": "technical",
    "in bound": "inbound",
    "laneviolation": "lane violation",
    "possession lost": "lost",
    "post lost": "lost",
    "team": "",
    "no turnover": "turnover",
    "no foul": "foul",
    "no.foul": "foul",
    "no violation": "violation",
    "type1": "1",
    "type2": "2",
}
_ABBREVIATION = re.compile(rf"\b(?:{'|'.join(map(re.escape, _ABBREVIATIONS))})\b")
_CALL_WORDS: tuple[tuple[PlayKind, re.Pattern[str]], ...] = (
    ("turnover", re.compile(r"\bturnover\b")),
    ("violation", re.compile(r"\bviolation\b")),
    ("foul", re.compile(r"\b(?:foul|technical)\b")),
)
_FREE_THROW = re.compile(
    r"(?:(?:technical|techincal|flagrant|clear.path|away.from.play|transition take|take|[123] ?pt) ?)*"
    r"free (?:throw|technical)(?:[ -]+(?:technical|flagrant|clear.path|[123] of [123]|[123] ?pt))*"
)
_SHOT_VALUE = re.compile(r"\b(one|two|three|[123])[ -]?(?:pt|point|pointer)\b")
_POINTS = {"one": 1, "two": 2, "three": 3, "1": 1, "2": 2, "3": 3}
_OTHER_SHOT_WORDS = frozenset({"regular", "drive", "heave", "no", "blocked"})


@lru_cache(maxsize=4096)
def parse_call(text: str, reported_type: PlayKind | None = None) -> tuple[PlayKind | None, str | None, bool]:
    """Return (play type, action, whether the action is known) for the foul, turnover or violation in `text`.

    The type is the one named in `text`, else `reported_type`, else the one that the action implies.
    """
    text = _ABBREVIATION.sub(lambda match: _ABBREVIATIONS[match[0]], text.lower())
    named_type = next((play_type for play_type, pattern in _CALL_WORDS if pattern.search(text)), None)
    foul, cause = normalise_action("foul", text), normalise_action("turnover", text)
    play_type = named_type or reported_type
    if play_type is None and text.strip() != "delay":
        play_type = _IMPLIED_CAUSES.get(cause)
    if play_type is None and re.search(
        r"charge|block|delay|taunting|flopping|unsportsmanlike|defense 3", text
    ):
        play_type = "foul"
    if play_type == "violation" and cause in TURNOVER_VIOLATIONS:
        play_type = "turnover"
    action, known_actions = (foul, _KNOWN_FOULS) if play_type == "foul" else (cause, _KNOWN_CAUSES)
    return play_type, action, play_type is not None and (action is None or action in known_actions)


def parse_free_throw(name: str | None, text: str, made: bool | None) -> Play | None:
    """Parse `text` as a free throw, or return None. `points` is set only if explicit, as in `2PT`."""
    text = text.lower()
    if not _FREE_THROW.fullmatch(text):
        return None
    action = normalise_action("free_throw", text.replace("techincal", "technical"))
    return Play("free_throw", name, action, parse_points(text), made)


@lru_cache(maxsize=4096)
def parse_points(text: str) -> int | None:
    """Return the shot value in `text`, such as `3PT`, `2-pt` or `three point`, or None."""
    match = _SHOT_VALUE.search(text.lower())
    return _POINTS[match[1]] if match else None


@lru_cache(maxsize=4096)
def is_shot_action(text: str) -> bool:
    return _OTHER_SHOT_WORDS.issuperset(find_unknown_shot_words(text))


def get_shot_action(text: str, points: int | None) -> str | None:
    return normalise_action("shot", text) or ("jump shot" if points == 3 else None)


DescriptionCategory = Literal["play", "block", "substitution", "timeout", "non_play", "unknown"]


class ParsedDescription(NamedTuple):
    """A parsed description, with unresolved names. The category `unknown` means that parsing failed.

    Attributes:
        play: Set for the category `play`. In a double foul, `opponent` is the second offender.
        names: The blocker, or the players of a substitution. The row's columns identify the first.
        team: The subject, if the wording identifies it as a team. Empty if the subject is only `Team`.
        team_code: The abbreviation of the row's team, if the description contains it.
        row_team: Whether the row's team is that of the play's `player`, of the opponent, or either.
        fouled_player: The player who drew a foul.
        rebound_counts: The rebounder's cumulative (offensive, defensive) rebounds.
    """

    category: DescriptionCategory
    play: Play | None = None
    names: tuple[str, ...] = ()
    team: str | None = None
    team_code: str | None = None
    row_team: Literal["player", "opponent", "either"] = "player"
    fouled_player: str | None = None
    rebound_counts: tuple[int, int] | None = None


UNKNOWN = ParsedDescription("unknown")
NON_PLAY = ParsedDescription("non_play")
