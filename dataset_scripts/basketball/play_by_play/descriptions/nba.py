"""Parser for the NBA's wording: liveData, PlayByPlayV2, PlayByPlayV3 and data.nba.com."""

import re
from dataclasses import replace
from functools import lru_cache

from modeling_nbastream.actions import PlayKind, normalise_action
from modeling_nbastream.facts import Play
from modeling_nbastream.text.player_names import NAME_PARTICLES

from .actions import (
    ACTION_START,
    CALL_TYPES,
    UNKNOWN,
    ParsedDescription,
    get_shot_action,
    is_shot_action,
    parse_call,
    parse_free_throw,
    parse_points,
)

_JUMP_BALL = re.compile(r"Jump Ball(?: \(CC\))?(?: (.*?) ?vs\.? ?(.*?))?(?::(?: Tip to)? ?(.*))?", re.I)
_STEAL_OR_BLOCK = re.compile(r"(.*?) ?\b(STEAL|BLOCK|Steal|Block)(?: \(\d+ (?:STL|BLK)\)|\.)?")
_DEFENSE_SUFFIXES = ("STL)", "BLK)", "STEAL", "BLOCK", "Steal", "Block", "Steal.", "Block.")
_POINTS_TOTAL = re.compile(r"\([1-9]\d* PTS\)", re.I)
_ASSIST = re.compile(r"\(([^()]+?) \d+ AST\)|Assist: ?([^()]+?) \(\d+ AST\)", re.I)
_REBOUND = re.compile(r"(?:(?:team|offensive|defensive) )*rebound", re.I)
_REBOUND_COUNTS = re.compile(r"\(Off: ?(\d+) Def: ?(\d+)\)", re.I)
_BRACKETS = re.compile(r"\([^()]*\)")
_DISTANCE = re.compile(r"\d+' ?")
# A running foul or turnover count identifies the play type, even if the action is unknown.
_CALL_COUNT = re.compile(r"\((?:\d+ (?:PF|TO|Tech)|P\d+(?:\.(?:T\d+|PN))?|T#\d+)\)")
# Descriptions without a subject, such as bench fouls and plays of an unlisted player.
_NO_SUBJECT = re.compile(
    r"(?:\d+'|\d+ ?(?:PT|Sec)|Foul|Technical|Delay|Excess|Too Many|Defens(?:e|ive)|Offensive|Personal"
    r"|Loose Ball|Flagrant|Free Throw|Jump|Layup|Dunk|Hook Shot|Tip|Driving|Running|Cutting|Kicked|Turnover"
    r"|Violation|Rebound|Bad Pass|Lost Ball|Out of Bounds|Travell?ing|Shot Clock|Double|Backcourt|Palming"
    r"|Shooting|Lane(?: Violation)?$)\b",
    re.I,
)
_TEAM_WORD = re.compile(r"(?:^|\s)(?:TEAM|Team)\b")
# A team's turnover count is `T#4`, a player's `P1.T4`. Only team violations repeat the word `Violation`.
_TEAM_CALL = re.compile(rf"{_TEAM_WORD.pattern}|\(T#\d+\)|Violation: .* Violation")
_THREE_SECONDS = re.compile(r"\(Def\. 3 Sec ?([^()]*?) ?\)", re.I)
# `Foul : Double Personal - Green, Love` and `Double Technical - Green, Love` put the names last.
_DOUBLE_FOUL = re.compile(r"(?:Foul ?: ?)?(Double (?:Personal|Technical)) ?- ?([^,]*),?(.*)", re.I)
_SHORT_FIRST_NAME = re.compile(r"\w{1,4}\.")
# data.nba.com puts the outcome after the action, and the second player after that.
_OUTCOME_SUFFIX = re.compile(
    r"(?::? (?P<outcome>Made|Missed))? *(?:Block: ?(?P<blocker>.*?) *|Assist:.*|Steal: ?(?P<stealer>.*?) *)?$"
)


def parse_nba_description(text: str, reported_type: PlayKind | None) -> ParsedDescription:
    """Parse `text`. `reported_type` is the value of the row's type column, if any."""
    if text[:4].lower() == "jump" and (jump := _JUMP_BALL.fullmatch(text)):
        receiver = None if _TEAM_WORD.search(jump[3] or "") else jump[3] or None
        play = Play("jump_ball", jump[1] or None, "jump ball", teammate=receiver, opponent=jump[2] or None)
        return ParsedDescription("play", play)
    if text.endswith(_DEFENSE_SUFFIXES) and (defense := _parse_steal_or_block(text)):
        return defense
    body, made, suffix = _split_outcome(text)
    name, words = _split_subject(body)
    lowercase_words = words.lower()
    if "free t" in lowercase_words and "violation" not in lowercase_words:
        free_throw = parse_free_throw(name, words, made)
        return ParsedDescription("play", free_throw) if free_throw else UNKNOWN
    if "rebound" in lowercase_words:
        return _parse_rebound(text, name, words)
    is_call = made is None and words.endswith(("FOUL", "TURNOVER"))
    if shot := not is_call and _parse_shot(text, name, words, made, reported_type == "shot"):
        if suffix and suffix["blocker"] is not None:
            shot = replace(shot, blocked=True, opponent=suffix["blocker"] or None)
        return ParsedDescription("play", shot)
    if made is not None or not words:
        return UNKNOWN
    call = _parse_call(text, body, name, words, reported_type)
    if suffix and suffix["stealer"] is not None and call.play and call.play.kind == "turnover":
        steal = Play("steal", suffix["stealer"] or None, call.play.action, opponent=call.play.player)
        return ParsedDescription("play", steal, row_team="opponent")
    return call


def _split_outcome(text: str) -> tuple[str, bool | None, re.Match[str] | None]:
    """Return `text` without parentheses and outcome, the outcome, and the match of data.nba.com's suffix.

    The outcome is None unless `text` has evidence of exactly one of made and missed.
    """
    body = " ".join(_BRACKETS.sub(" ", text).split()) if "(" in text else text
    is_missed, is_made, suffix = body[:5].upper() == "MISS ", bool(_POINTS_TOTAL.search(text)), None
    if is_missed:
        body = body[5:]
    elif (":" in body or body.endswith("Missed")) and (suffix := _OUTCOME_SUFFIX.search(body)):
        body = body[: suffix.start()]
        is_missed, is_made = suffix["outcome"] == "Missed", is_made or suffix["outcome"] == "Made"
    return body, is_made if is_made != is_missed else None, suffix


@lru_cache(maxsize=4096)
def _split_subject(text: str) -> tuple[str | None, str]:
    """Split `text` into the leading name and the remaining words."""
    if _NO_SUBJECT.match(text):
        return None, text
    words = text.split()
    # The first word after any initial is the family name, even if it is `Ball` or `Lane`.
    name_word_count = 2 if words and _SHORT_FIRST_NAME.fullmatch(words[0]) else 1
    while name_word_count < len(words) and not ACTION_START.match(words[name_word_count]):
        if words[name_word_count].islower() and words[name_word_count] not in ("a", *NAME_PARTICLES):
            break
        name_word_count += 1
    return " ".join(words[:name_word_count]) or None, " ".join(words[name_word_count:])


def _parse_shot(text: str, name: str | None, words: str, made: bool | None, is_shot: bool) -> Play | None:
    """Parse `words` as a shot, or return None. `is_shot` is whether the row's type column reports a shot."""
    distance = _DISTANCE.match(words)
    # The distance is removed from `words` to increase the cache hit rate of the functions below.
    words = words[distance.end() :] if distance else words
    points = parse_points(words)
    if made is None and not is_shot:
        is_shot = bool(points or normalise_action("shot", words)) and is_shot_action(words)
    elif not is_shot:
        is_shot = bool(distance or points) or (bool(words) and is_shot_action(words))
    if not is_shot or (made is None and not (words and is_shot_action(words))):
        return None
    assist = None if made is False else _ASSIST.search(text)
    is_blocked = words.lower().endswith("blocked")
    points = 3 if points == 3 else 2
    teammate = assist and (assist[1] or assist[2])
    if made is None and (is_blocked or assist):
        made = not is_blocked
    return Play(
        "shot", name, get_shot_action(words, points), points, made, bool(assist), is_blocked, teammate
    )


def _parse_steal_or_block(text: str) -> ParsedDescription | None:
    match = _STEAL_OR_BLOCK.fullmatch(text)
    # `Marsh Shooting Block` is a foul.
    if not match or (text.endswith(match[2]) and _split_subject(match[1])[1]):
        return None
    if match[2].lower() == "steal":
        return ParsedDescription("play", Play("steal", match[1] or None))
    return ParsedDescription("block", names=(match[1],) if match[1] else ())


def _parse_rebound(text: str, name: str | None, words: str) -> ParsedDescription:
    if not _REBOUND.fullmatch(words):
        return UNKNOWN
    action = normalise_action("rebound", words)
    if counts := _REBOUND_COUNTS.search(text):
        play = Play("rebound", name, action)
        return ParsedDescription("play", play, rebound_counts=(int(counts[1]), int(counts[2])))
    if _TEAM_WORD.search(text) or (name and words == "Rebound"):
        return ParsedDescription("play", Play("rebound", None, action), team=_get_team_name(name))
    return ParsedDescription("play", Play("rebound", name, action)) if action or words.isupper() else UNKNOWN


def _parse_call(
    text: str, body: str, name: str | None, words: str, reported_type: PlayKind | None
) -> ParsedDescription:
    if three_seconds := _THREE_SECONDS.search(text):
        action = normalise_action("foul", "defensive 3 second technical")
        play = Play("foul", three_seconds[1] or None, action)
        return ParsedDescription("play", play, team=None if play.player else _get_team_name(name))
    if double_foul := _DOUBLE_FOUL.match(body):
        first_player, second_player = (name.strip() or None for name in double_foul.group(2, 3))
        return ParsedDescription(
            "play",
            Play("foul", first_player, normalise_action("foul", double_foul[1]), opponent=second_player),
        )
    call_type = reported_type if reported_type in CALL_TYPES else None
    play_type, action, is_known = parse_call(words, call_type)
    has_count = _CALL_COUNT.search(text)
    # If `foul` has no action, the word before it may not be a name, as in `No foul` or `Hard foul`.
    is_ambiguous = action is None and name and not call_type and words.islower()
    if play_type is None or not (has_count or (is_known and not is_ambiguous)):
        return UNKNOWN
    if _TEAM_CALL.search(text):
        return ParsedDescription("play", Play(play_type, None, action), team=_get_team_name(name))
    return ParsedDescription("play", Play(play_type, name, action))


def _get_team_name(subject: str | None) -> str:
    return "" if subject is None or subject.lower() == "team" else subject
