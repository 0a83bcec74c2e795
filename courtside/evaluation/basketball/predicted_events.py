"""Predicted events, and comparison of their type, action and player with the ground truth."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from courtside_core.errors import InputError
from modeling_nbastream.actions import PlayKind, normalise_action
from modeling_nbastream.facts import ATTRIBUTE_VALUES, EVENT_TYPES, FREE_THROW, UNKNOWN, Facts
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.text.player_names import are_names_compatible, split_name
from modeling_nbastream.text.roster import Roster

LABELS = ("event", "action", "identity")
_NON_SHOT_PLAYS = (*ATTRIBUTE_VALUES["non_shot"][1:], FREE_THROW)


@dataclass(frozen=True)
class PredictedEvent:
    """One predicted event. `players` starts with the main player. A field is None if not predicted."""

    start_s: float
    end_s: float
    text: str
    event_type: str | None = None
    action: str | None = None
    players: tuple[str, ...] = ()
    emitted_s: float | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class CommentaryPredictions:
    """A system's predictions on the scored recordings. A field is None if its task was not run.

    Attributes:
        streamed: For each recording, the events that the system detected.
        on_true_windows: For each true event of all recordings, the prediction given that event's window.
        runtime_statistics: A model's summed `StreamStatistics`, and its wall-clock `seconds`.
    """

    streamed: list[list[PredictedEvent]] | None = None
    on_true_windows: list[PredictedEvent] | None = None
    runtime_statistics: dict[str, float] | None = None


def build_predicted_event(record: Any, location: object) -> PredictedEvent:
    """Convert `record`, which has the fields of `Commentary`. Blank labels are parsed from its text."""
    text = record.text or ""
    event_type = _parse_event_type(record.event_type, location)
    action = _normalize_label(record.action)
    players: Sequence[str] = [name.strip() for name in record.players or () if name.strip()]
    facts = parse_commentary(text)
    event_type, action = (
        event_type or _parse_event_type(facts.event_type, location),
        action or _normalize_label(facts.action),
    )
    parsed_names = [player.name for player in facts.players]
    # In "A player misses. K. Durant grabs the rebound.", the first name is not the main player's.
    if parsed_names and not facts.main_player:
        players = [] if not players or are_names_compatible(players[0], parsed_names[0]) else players
    else:
        players = players or parsed_names
    if action and event_type:
        play_type = cast(PlayKind, event_type if event_type in _NON_SHOT_PLAYS else "shot")
        action = normalise_action(play_type, action) or action
    timing = record.start_s, record.end_s
    return PredictedEvent(
        *timing, text, event_type, action, tuple(players), record.emitted_s, record.confidence
    )


def _normalize_label(label: str | None) -> str | None:
    label = " ".join((label or "").lower().replace("_", " ").split())
    return label if label and label != UNKNOWN else None


def _parse_event_type(label: str | None, location: object) -> str | None:
    """Normalize `label` to an event type. The paper's spelling, such as `2pt-miss`, is accepted."""
    if (normalized_label := _normalize_label(label)) is None:
        return None
    name = re.sub(r"_miss(?=_|$)", "_missed", "_".join(re.findall(r"[^\W_]+", normalized_label)))
    if name not in (*EVENT_TYPES, FREE_THROW):
        raise InputError(
            f"{location}: event_type is {label!r:.60}; expected one of {', '.join(EVENT_TYPES)}. "
            "Correct it, or leave it blank to take the type from the text."
        )
    return name


def get_true_labels(facts: Facts, roster: Roster) -> tuple[str | None, str | None, str | None]:
    """Return an event's `LABELS`, with None for unknown ones and the player's name as in `roster`."""
    entry = roster.resolve_name(facts.main_player) if facts.main_player else None
    event_type, action = (None if label == UNKNOWN else label for label in (facts.event_type, facts.action))
    return event_type, action, entry.name if entry else facts.main_player


def compare_labels(prediction: PredictedEvent, facts: Facts, roster: Roster) -> tuple[bool, bool, bool]:
    """Return, for each of `LABELS`, whether `prediction` agrees with `facts`."""
    is_player_correct = bool(
        prediction.players
        and facts.main_player
        and _is_same_player(prediction.players[0], facts.main_player, roster)
    )
    return prediction.event_type == facts.event_type, prediction.action == facts.action, is_player_correct


def _is_same_player(name: str, true_name: str, roster: Roster) -> bool:
    """Return whether `name` identifies the player `true_name`.

    An ambiguous name, or one with a wrong first name, is correct only if the reference has the same name.
    """
    if split_name(name) == split_name(true_name):
        return True
    status, entry = roster.match_name(name)
    if true_entry := roster.resolve_name(true_name):
        return status == "known" and entry == true_entry
    return status != "ambiguous" and are_names_compatible(name, true_name)
