"""Parser for the sentence-style wording of ESPN and Basketball-Reference."""

import re
from dataclasses import replace

from modeling_nbastream.actions import normalise_action, shot_attributes
from modeling_nbastream.facts import Play
from modeling_nbastream.text.player_names import NAME_PARTICLES

from .actions import (
    ACTION_START,
    VERB,
    ParsedDescription,
    get_shot_action,
    is_shot_action,
    parse_call,
    parse_free_throw,
    parse_points,
)

_MAX_NAME_WORDS = 5
# ESPN omits the value of some shots. In every league, the three-point arc lies between these distances.
_MAX_TWO_POINT_FT = 21
_MIN_THREE_POINT_FT = 25

_SHOT = re.compile(r"(?P<name>.*?) ?\b(?P<verb>(?P<made>makes|made)|misses|missed)\b ?(?P<action>.*)", re.I)
_BLOCKED_SHOTS = (
    re.compile(r"(?P<blocker>.*?) ?\bblocks (?P<name>.*?) ?['\u2019]s?(?: (?P<action>.*))?"),
    re.compile(r"(?P<name>.*?)['\u2019]s (?P<action>.*) blocked by (?P<blocker>.*)"),
)
_DISTANCE = re.compile(r"(?:from )?(\d+)(?:- ?foot| ft)\b|at rim")
# The second player of a sentence. The name of the matching group is that player's role.
_SECOND_PLAYER = re.compile(
    r" ?\((?:(?P<assister>[^()]*?) ?assists|(?P<stealer>[^()]*?) ?steals|(?P<fouled>[^()]*?) ?draws the foul"
    r"|assist by (?P<assister_2>[^()]*?)|block by (?P<blocker>[^()]*?)|drawn by (?P<fouled_2>[^()]*?)) ?\)$"
    r"|\. (?:Assisted by (?P<assister_3>.*)|Blocked by (?P<blocker_2>.*)|Stolen by (?P<stealer_2>.*))$",
    re.I,
)
# The receiver is in parentheses, or in a separate sentence after a period that does not follow an initial.
_JUMP_BALL = re.compile(
    r"(?:Jump ?ball[.:]? )?(.*?) ?\bvs\b\.? ?([^(]*?)(?:(?: ?\(|(?<=\w\w)\. )([^(]*?) ?gains possession\)?)?",
    re.I,
)
_REBOUND = re.compile(r"(.*?) ?\b(offensive|defensive|deadball)( team)? rebound", re.I)
_REBOUND_BY = re.compile(r"(Offensive|Defensive) rebound by (.+)")
_CALL_BY = re.compile(r"([A-Z].*?) (by|on) ([^()]+?)(?: \(([^();]*)(?:; steal by ([^()]*))?\))?")
_DOUBLE_FOUL = re.compile(r"(Double (?:technical|personal) foul)(?::| by) (.+) and (.+)", re.I)
_CALL_SUFFIX = re.compile(
    r" ?\(\d+\w\w (?:personal|technical) foul\)$|\. (?:His|Her) \d.*|(?<=Foul)\. .* gains possession$"
    r"|(?<=lost ball turnover) ?[A-Z].*"
)


def parse_prose_description(text: str) -> ParsedDescription | None:
    """Parse `text`; None if it is not in the wording of ESPN or Basketball-Reference."""
    # A final period after `Jr.` or `Sr.` is part of the name.
    text = text if text.endswith((" Jr.", " Sr.")) else text.removesuffix(".")
    if jump := _JUMP_BALL.fullmatch(text):
        first_player, second_player, receiver = map(_get_player, jump.groups())
        play = Play("jump_ball", first_player, "jump ball", teammate=receiver, opponent=second_player)
        return (
            ParsedDescription("play", play, row_team="either") if _are_valid_names(*jump.groups()) else None
        )
    names_by_role: dict[str, str] = {}
    if (match := _SECOND_PLAYER.search(text)) and match.lastgroup:
        names_by_role[match.lastgroup.partition("_")[0]] = match[match.lastgroup]
        text = text[: match.start()]
    if not _are_valid_names(*names_by_role.values()):
        return None
    return _parse_shot(text, names_by_role) or _parse_rebound(text) or _parse_call(text, names_by_role)


def _are_valid_names(*names: str | None) -> bool:
    """Return whether each of `names` is blank or has the form of a player or team name."""
    for name in names:
        words = (name or "").split()
        if (
            len(words) > _MAX_NAME_WORDS
            or re.search(r"[:;!?]", name or "")
            or any(map(VERB.fullmatch, words))
        ):
            return False
        if any(word.islower() and word not in ("a", "team", "76ers", *NAME_PARTICLES) for word in words):
            return False
    return True


def _get_player(name: str | None) -> str | None:
    return None if not name or name.lower() == "team" else name


def _parse_shot(text: str, others: dict[str, str]) -> ParsedDescription | None:
    match = _SHOT.fullmatch(text) or next(
        filter(None, (rule.fullmatch(text) for rule in _BLOCKED_SHOTS)), None
    )
    if match is None:
        return None
    parts = {**others, **match.groupdict()}
    name, words, made = _get_player(parts["name"]), parts["action"] or "", bool(parts.get("made"))
    if not _are_valid_names(name, parts.get("blocker")):
        return None
    # The NBA's wording has a capitalized outcome after the action: `Marsh Free Throw Technical Missed`.
    if parts.get("verb", "")[:1].isupper() and any(map(ACTION_START.match, parts["name"].split())):
        return None
    if free_throw := parse_free_throw(name, words, made):
        return ParsedDescription("play", free_throw)
    distance = _DISTANCE.search(words)
    words = _DISTANCE.sub("", words).strip()
    if not is_shot_action(words) or not (name or words or distance):
        return None
    points = parse_points(words) or _infer_points(
        words, int(distance[1]) if distance and distance[1] else None
    )
    is_assisted, is_blocked = "assister" in parts, "blocker" in parts
    teammate, opponent = _get_player(parts.get("assister")), _get_player(parts.get("blocker"))
    action = get_shot_action(words, points)
    return ParsedDescription(
        "play", Play("shot", name, action, points, made, is_assisted, is_blocked, teammate, opponent)
    )


def _infer_points(words: str, distance_ft: int | None) -> int | None:
    """Infer the value of a shot from `words` and `distance_ft`; None if it could be 2 or 3."""
    if distance_ft is not None and not _MAX_TWO_POINT_FT < distance_ft < _MIN_THREE_POINT_FT:
        return 2 if distance_ft <= _MAX_TWO_POINT_FT else 3
    base, modifiers = shot_attributes(words)
    # ESPN writes `three point jumper` for 3 points, so an unqualified `jumper` is worth 2.
    is_two_pointer = base in ("layup", "dunk", "hook") or "tip" in modifiers or words.lower() == "jumper"
    return 2 if is_two_pointer else None


def _parse_rebound(text: str) -> ParsedDescription | None:
    if match := _REBOUND_BY.fullmatch(text):
        side, name, is_team = match[1], match[2], match[2] == "Team"
    elif match := _REBOUND.fullmatch(text):
        side, name, is_team = match[2], match[1], bool(match[3])
    else:
        return None
    if not _are_valid_names(name):
        return None
    play = Play("rebound", None if is_team else _get_player(name), normalise_action("rebound", side))
    return ParsedDescription("play", play, team=(_get_player(name) or "") if is_team else None)


def _parse_call(text: str, others: dict[str, str]) -> ParsedDescription | None:
    if (double_foul := _DOUBLE_FOUL.fullmatch(text)) and _are_valid_names(double_foul[2], double_foul[3]):
        play = Play("foul", double_foul[2], normalise_action("foul", double_foul[1]), opponent=double_foul[3])
        return ParsedDescription("play", play, row_team="either")
    description = _parse_call_before_name(text, others) or _parse_call_after_name(_CALL_SUFFIX.sub("", text))
    if description is None or description.play is None:
        return None
    if "stealer" in others and description.play.kind == "turnover":
        turnover = description.play
        steal = replace(
            turnover, kind="steal", player=_get_player(others["stealer"]), opponent=turnover.player
        )
        return ParsedDescription("play", steal, row_team="opponent")
    return description._replace(fouled_player=_get_player(others.get("fouled")))


def _parse_call_before_name(text: str, others: dict[str, str]) -> ParsedDescription | None:
    """Parse Basketball-Reference's `Turnover by NAME (cause)` or ESPN's college `Foul on NAME`."""
    match = _CALL_BY.fullmatch(text)
    if match is None or not _are_valid_names(match[3], match[5]):
        return None
    call = "defensive 3 second foul" if match[1] == "Defensive three seconds" else match[1]
    play_type, action, is_known = parse_call(f"{match[4] or ''} {call}")
    if play_type is None or not is_known:
        return None
    if match[5] is not None:
        others["stealer"] = match[5]
    play = Play(play_type, _get_player(match[3]), action)
    description = ParsedDescription("play", play, team=None if play.player else "")
    if match[2] == "on" or play_type == "turnover" or (play_type == "violation" and play.player is None):
        return description
    # Basketball-Reference lists most fouls under the fouled team, and some under the fouling team.
    is_opponent_row = play.player is None and action == "defensive three-second foul"
    return description._replace(row_team="opponent" if is_opponent_row else "either")


def _parse_call_after_name(text: str) -> ParsedDescription | None:
    """Parse ESPN's `NAME shooting foul`, using the longest known action at the end of `text`."""
    words = text.split()
    for index, word in enumerate(words[: _MAX_NAME_WORDS + 1]):
        if not (word.islower() or ACTION_START.match(word)):
            continue
        next_word = "".join(words[index + 1 : index + 2])
        # In `Vic Lane turnover`, `Lane` is the family name.
        if index and word.istitle() and next_word.islower() and next_word != "of":
            continue
        name, call = " ".join(words[:index]), " ".join(words[index:])
        play_type, action, is_known = parse_call(call)
        if play_type and is_known and _are_valid_names(name):
            # ESPN writes `foul` without an action for a rescinded foul.
            is_ambiguous = action is None and (
                play_type == "foul" or index == 1 or call.lower().startswith("no ")
            )
            return (
                None
                if is_ambiguous
                else ParsedDescription("play", Play(play_type, _get_player(name), action))
            )
    return None
