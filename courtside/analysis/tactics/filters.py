"""Rally filters, shared by the report page and the reel through `FILTERS` and `compute_filter_values`."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from courtside.analysis.match import Match, Rally, Stroke, format_shot_type
from courtside.name_matching import resolve_name
from courtside_core.errors import InputError
from courtside_core.shot_labels import SHOT_TYPES, parse_shot_type

from .config import Tactics
from .patterns import find_patterns

FilterValue = str | int
FilterSpec = Mapping[str, FilterValue | Sequence[FilterValue] | None]


@dataclass(frozen=True)
class RallyFilter:
    """A filter, which matches a rally if any of its values satisfies `test` against a requested value."""

    label: str
    kind: Literal["player", "shot", "pattern", "certainty", "number"]
    test: Literal["equals", "at least", "at most"] = "equals"


FILTERS = {
    "won_by": RallyFilter("Won by", "player"),
    "lost_by": RallyFilter("Lost by", "player"),
    "served_by": RallyFilter("Served by", "player"),
    "last_shot_by": RallyFilter("Last shot by", "player"),
    "ends_with": RallyFilter("Ends with", "shot"),
    "contains": RallyFilter("Contains", "shot"),
    "pattern": RallyFilter("Pattern", "pattern"),
    "game": RallyFilter("Game", "number"),
    "certainty": RallyFilter("Certainty", "certainty"),
    "min_shots": RallyFilter("Shots, at least", "number", "at least"),
    "max_shots": RallyFilter("Shots, at most", "number", "at most"),
    "rally": RallyFilter("Rally number", "number", "equals"),
}
_COMPARATORS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": operator.eq,
    "at least": operator.ge,
    "at most": operator.le,
}


def compute_filter_values(match: Match, rally: Rally, tactics: Tactics) -> dict[str, list[FilterValue]]:
    """Return the values of `rally` for each filter. Shots and patterns are also listed as `Name: lift`."""
    if not rally.strokes:
        return {name: [] for name in FILTERS}
    last_stroke = rally.last_stroke

    def expand_with_player(word: str | None, player: int | None) -> list[str]:
        return [word, *([] if player is None else [f"{match.names[player]}: {word}"])] if word else []

    def list_shot_values(stroke: Stroke) -> list[str]:
        shot_type = stroke.shot.shot_type
        words = (shot_type and format_shot_type(shot_type), tactics.get_category(shot_type))
        return [value for word in words for value in expand_with_player(word, stroke.player)]

    values: dict[str, Iterable[FilterValue | None]] = {
        "won_by": [match.get_player_name(rally.winner)],
        "lost_by": [match.get_player_name(rally.loser)],
        "served_by": [match.get_player_name(rally.server)],
        "last_shot_by": [match.get_player_name(last_stroke.player)] if last_stroke else [],
        "ends_with": list_shot_values(last_stroke) if last_stroke else [],
        "contains": [word for stroke in rally.strokes for word in list_shot_values(stroke)],
        "pattern": [
            word for o in find_patterns(rally, tactics) for word in expand_with_player(o.pattern, o.player)
        ],
        "game": [rally.game],
        "certainty": ["unsure" if rally.doubts else "sure"],
        "min_shots": [len(rally.strokes)],
        "max_shots": [len(rally.strokes)],
        "rally": [rally.number],
    }
    return {name: [value for value in dict.fromkeys(values[name]) if value is not None] for name in FILTERS}


def list_filter_choices(name: str, players: Sequence[str], tactics: Tactics) -> list[str]:
    """Return the valid values of filter `name`, without a player prefix; empty for a numeric filter."""
    return {
        "player": list(players),
        "shot": list(dict.fromkeys([*tactics.categories, *map(format_shot_type, SHOT_TYPES)])),
        "pattern": list(tactics.patterns),
        "certainty": ["sure", "unsure"],
        "number": [],
    }[FILTERS[name].kind]


def select_rallies(match: Match, tactics: Tactics, filters: FilterSpec) -> list[Rally]:
    """Return the rallies that match all `filters`, e.g. `{"lost_by": "Axelsen", "ends_with": ["lift"]}`.

    A list matches if any of its values does. Names may be partial, and ignore case and accents. A rally
    without strokes is never selected.
    """
    requested_values = {
        name: [_resolve_filter_value(name, value, match.names, tactics) for value in values]
        for name, values in _normalize_filters(filters).items()
    }

    def matches_filters(values: dict[str, list[FilterValue]]) -> bool:
        return all(
            any(
                _COMPARATORS[FILTERS[name].test](actual, value)
                for actual in values[name]
                for value in requested_values[name]
            )
            for name in requested_values
        )

    return [
        rally
        for rally in match.rallies
        if rally.strokes and matches_filters(compute_filter_values(match, rally, tactics))
    ]


def validate_filters(filters: FilterSpec, tactics: Tactics) -> None:
    """Raise `InputError` for invalid `filters`. Player names are skipped, because they need the match."""
    for name, values in _normalize_filters(filters).items():
        for value in values:
            if FILTERS[name].kind != "player" and ":" not in str(value):
                _resolve_filter_value(name, value, (), tactics)


def _normalize_filters(filters: FilterSpec) -> dict[str, Sequence[FilterValue]]:
    if unknown_names := filters.keys() - FILTERS.keys():
        raise InputError(f"Unknown filter {min(unknown_names)!r}; expected {', '.join(FILTERS)}.")
    value_lists = {
        name: [value] if isinstance(value, str | int) else value for name, value in filters.items()
    }
    return {name: values for name, values in value_lists.items() if values}


def _resolve_filter_value(
    name: str, value: FilterValue, players: Sequence[str], tactics: Tactics
) -> FilterValue:
    value_type, choices, text = FILTERS[name].kind, list_filter_choices(name, players, tactics), str(value)
    if value_type == "number":
        if not text.strip().isdecimal():
            raise InputError(f"Filter {name} is {value!r}; expected an integer.")
        return int(text)

    def resolve_choice(query: str) -> str:
        shot_type = parse_shot_type(query) if value_type == "shot" else None
        return format_shot_type(shot_type) if shot_type else resolve_name(query, choices, value_type)

    if value_type not in ("shot", "pattern") or ":" not in text or text in choices:
        return resolve_choice(text)
    if text in [f"{player}: {word}" for player in players for word in choices]:
        return text
    player, _, word = text.rpartition(":")
    return f"{resolve_name(player, players, 'player')}: {resolve_choice(word)}"
