"""Boundary rules, which derive an event's start and end from the video times of its plays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.tables.header import normalize_heading
from courtside_core.tables.reader import read_table
from dataset_scripts.basketball.play_by_play.chains import PlayChain
from modeling_nbastream.facts import UNKNOWN

_MAX_SETTING_S = 60


@dataclass(frozen=True)
class BoundaryRule:
    """An event ends `tail_s` after its last play and lasts `length_s`.

    Its start is moved earlier if necessary, to at least `lead_s` before its first play.
    """

    length_s: float
    tail_s: float
    lead_s: float = 0.0


# The `length_s` values are from NBA_Streaming. Its windows also determine the relative tails: with a running
# clock, a miss ends 1 s later than a basket logged at the same time, and a steal 1 s earlier. Every window
# contains its play only if a basket's tail is between 1 and 3 s, so the midpoint is used.
DEFAULT_RULES: Mapping[str, BoundaryRule] = {
    "2pt_made": BoundaryRule(8.5, 2.0),
    "3pt_made": BoundaryRule(8.5, 2.0),
    "shot_foul_chain": BoundaryRule(8.5, 2.0, 4.0),
    "2pt_missed": BoundaryRule(7.0, 3.0),
    "3pt_missed": BoundaryRule(7.0, 3.0),
    # NBA_Streaming derives these windows from the shot only, so they often end before the rebound.
    "2pt_missed_rebound": BoundaryRule(7.0, 1.0, 2.0),
    "3pt_missed_rebound": BoundaryRule(7.0, 1.0, 2.0),
    "block_chain": BoundaryRule(5.0, 1.0, 2.0),
    "putback_chain": BoundaryRule(7.5, 2.0, 4.0),
    "rebound": BoundaryRule(5.0, 1.0),
    "steal": BoundaryRule(4.0, 1.0),
    "turnover": BoundaryRule(3.0, 1.0),
    "violation": BoundaryRule(3.0, 1.0),
    "foul": BoundaryRule(3.0, 2.0),
    "shooting_foul": BoundaryRule(4.0, 3.0),
    "jump_ball": BoundaryRule(5.0, 4.0),
    "free_throw": BoundaryRule(3.0, 1.0),
}


def read_boundary_rules(path: PathLike) -> dict[str, BoundaryRule]:
    """Return the default rules, overridden by a table of `event_type`, `length_s`, `tail_s` and `lead_s`."""
    settings = tuple(field.name for field in fields(BoundaryRule))
    rules = dict(DEFAULT_RULES)
    for row in read_table(path, ["event_type", settings], optional=settings):
        name = normalize_heading((row.text("event_type") or "").lower())
        if name not in rules:
            raise InputError(f"{row.where}: event_type is {name!r}; expected one of {', '.join(rules)}.")
        changes = {setting: value for setting in settings if (value := row.seconds(setting)) is not None}
        rules[name] = replace(rules[name], **changes)
        if not (all(0 <= value <= _MAX_SETTING_S for value in changes.values()) and rules[name].length_s):
            raise InputError(
                f"{row.where}: got {changes}; expected seconds from 0 to {_MAX_SETTING_S}, and a length "
                "above 0. Correct the row."
            )
    return rules


def compute_event_window(
    chain: PlayChain, times_s: Sequence[float], rules: Mapping[str, BoundaryRule] = DEFAULT_RULES
) -> tuple[float, float]:
    """Return the (start_s, end_s) of `chain`, whose plays occur at the video times `times_s`."""
    rule = rules[_get_rule_name(chain)]
    end_s = max(times_s) + rule.tail_s
    start_s = min(end_s - rule.length_s, min(times_s) - rule.lead_s)
    return round(max(start_s, 0.0), 3), round(end_s, 3)


def _get_rule_name(chain: PlayChain) -> str:
    first_play = chain.plays[0].play
    if first_play.kind == "free_throw":
        return "free_throw"
    if first_play.kind == "foul" and "shooting" in (first_play.action or ""):
        return "shooting_foul"
    if (event_type := chain.facts.event_type) != UNKNOWN:
        return event_type
    # The remaining case is a shot whose value or result is unknown.
    has_rebound = any(logged_play.play.kind == "rebound" for logged_play in chain.plays)
    result = "made" if first_play.made else "missed_rebound" if has_rebound else "missed"
    return f"{first_play.points or 2}pt_{result}"
