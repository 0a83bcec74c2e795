"""Template sentences for facts, in the style of NBA_Streaming's captions."""

import re

from .actions import TURNOVER_VIOLATIONS, shot_attributes
from .facts import Facts, Play

UNNAMED_PLAYER = "a player"
# The play types that a log can attribute to a team instead of a player.
TEAM_PLAY_KINDS = ("turnover", "foul", "violation")

_SHOT_VALUE_NOUNS = {2: "two-pointer", 3: "three-pointer"}
_FREE_THROW_VALUES: dict[int | None, str] = {2: " worth two points", 3: " worth three points"}
_RESULT_VERBS = {True: "makes", False: "misses", None: "attempts"}
_FOUL_PHRASES = {
    "shooting foul": "shooting personal foul",
    "loose ball foul": "loose ball personal foul",
    "take foul": "take personal foul",
    "charging foul": "offensive charging foul",
    "defensive three-second foul": "defensive three-second technical foul",
}


def describe(facts: Facts) -> str:
    """Return one sentence per play. `parse_commentary` parses the result back to `facts`."""
    sentences = []
    for index, play in enumerate(facts.plays):
        # Only the first rebound's sentence repeats the shot, which would otherwise double the length of a
        # putback sequence.
        sentence = _describe_play(play, facts.plays[0] if index == 1 else None)
        if sentence.startswith(UNNAMED_PLAYER):
            sentence = "A" + sentence[1:]
        sentences.append(sentence if sentence.endswith(".") else f"{sentence}.")
    return " ".join(sentences)


def describe_team_play(play: Play, team: str | None) -> str:
    """Describe `play`, of `TEAM_PLAY_KINDS`, by its `team`: `A shot clock violation is called on ELK.`

    The passive voice needs no number agreement with `team`, which may be `ELK`, `Owls` or `Golden State`.
    """
    call_phrase = _add_article(_get_call_phrase(play)).capitalize()
    is_turnover = call_phrase.endswith("turnover")
    if team is None:
        return f"{call_phrase} is {'committed' if is_turnover else 'called'}."
    team = f"the {team.lower()} team" if team in ("Home", "Away") else team.removesuffix(".")
    return f"{call_phrase} is {'charged to' if is_turnover else 'called on'} {team}."


def _describe_play(play: Play, previous_play: Play | None) -> str:
    player, opponent = play.player or UNNAMED_PLAYER, play.opponent or UNNAMED_PLAYER
    match play.kind:
        case "shot" if play.blocked:
            return f"{player}'s {_format_shot(play)} is blocked by {opponent}"
        case "shot":
            assist = f", assisted by {play.teammate or UNNAMED_PLAYER}" if play.assisted else ""
            return f"{player} {_RESULT_VERBS[play.made]} {_add_article(_format_shot(play))}{assist}"
        case "free_throw":
            action = play.action or "free throw"
            value = _FREE_THROW_VALUES.get(play.points, "")
            noun = action if action[-1].isdigit() else _add_article(action)
            return f"{player} {_RESULT_VERBS[play.made]} {noun}{value}"
        case "rebound":
            context = _format_rebound_context(previous_play, play.player)
            return f"{player} grabs the {play.action or 'rebound'}{context}"
        case "steal":
            cause = f" on {_add_article(play.action)}" if play.action else ""
            return f"{player} steals the ball from {opponent}{cause}"
        case "foul":
            return f"{player} commits {_add_article(_get_call_phrase(play))}"
        case "jump_ball":
            tip = f", {play.teammate} recovers the tip" if play.teammate else ""
            return f"Jump ball between {player} and {opponent}{tip}"
        case "turnover" if play.action is None:
            return f"{player} turns the ball over"
        case "turnover" if play.action == "lost ball out-of-bounds":
            return f"{player} loses the ball out-of-bounds"
    return f"{player} is called for {_add_article(_get_call_phrase(play))}"


def _get_call_phrase(play: Play) -> str:
    """Return the noun phrase for a foul, turnover or violation."""
    if play.kind == "foul":
        action = play.action or "foul"
        return _FOUL_PHRASES.get(action, action)
    call_phrase = "violation" if play.action in TURNOVER_VIOLATIONS else play.kind
    return f"{play.action} {call_phrase}" if play.action else call_phrase


def _format_shot(play: Play) -> str:
    action = play.action or ""
    if play.points not in _SHOT_VALUE_NOUNS:
        return action or "shot"
    base, modifiers = shot_attributes(action)
    # Captions say "pullup two-pointer", and usually omit "jump shot" from other long actions and misses.
    is_short = "pullup" in modifiers or len(modifiers) > 1 or play.points == 3 or not play.made
    if base == "jump shot" and modifiers and is_short:
        short_action = " ".join(modifiers)
        action = short_action if shot_attributes(short_action).base == base else action
    return f"{action} {_SHOT_VALUE_NOUNS[play.points]}".strip()


def _format_rebound_context(previous_play: Play | None, rebounder: str | None) -> str:
    if previous_play is None or previous_play.kind != "shot" or previous_play.made is not False:
        return ""
    if rebounder and rebounder == previous_play.player:
        return f" after missing the {_format_shot(previous_play)}"
    is_default_three = (previous_play.action, previous_play.points) == ("jump shot", 3)
    shot = _SHOT_VALUE_NOUNS[3] if is_default_three else _format_shot(previous_play)
    return f" after {previous_play.player or UNNAMED_PLAYER}'s missed {shot}"


def _add_article(phrase: str) -> str:
    return f"an {phrase}" if re.match(r"[aeiou8]", phrase) else f"a {phrase}"
