"""Resolution of caption names against rosters, and flagging (not correction) of label errors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations

from dataset_scripts.basketball.periods import AnnotatedEvent
from modeling_nbastream.facts import Facts
from modeling_nbastream.text.player_names import (
    NameParts,
    abbreviate_name,
    are_names_compatible,
    qualify_name,
    split_name,
    split_qualifier,
)
from modeling_nbastream.text.roster import NameMatch, Roster, RosterEntry

FLAG_DESCRIPTIONS = {
    "over_long": "events too long to be one play",
    "unrelated_foul": "baskets joined to a foul by the scorer's own team, which is another play",
    "unparsed": "captions that could not be read in full",
    "name_not_in_game": "events with a name that is not on the roster",
    "invented_name": "events with a wrong first name",
    "conflicting_name": "events with one of several first names that the game's captions give a player",
    "ambiguous_name": "events with a name that fits several players",
}
# Captions with these flags are excluded from text generation training.
NAME_ERROR_FLAGS = ("name_not_in_game", "invented_name", "conflicting_name")

_FLAGS_BY_STATUS = {"invented": "invented_name", "absent": "name_not_in_game", "ambiguous": "ambiguous_name"}
# The maximum lookback of the paper's start localizer.
_MAX_EVENT_S = 20.0
# Released shot-and-foul events last 8.5 s. In those of 17.5 s or more, the foul belongs to another play.
_MAX_SHOT_AND_FOUL_S = 12.0


def compute_event_flags(event: AnnotatedEvent, roster: Roster) -> set[str]:
    """Return the flags of `event` that do not concern names."""
    has_foul = event.facts.event_type == "shot_foul_chain"
    conditions = {
        "over_long": event.end_s - event.start_s > (_MAX_SHOT_AND_FOUL_S if has_foul else _MAX_EVENT_S),
        # The legacy layout gives these events the duration of a basket, so `over_long` misses them.
        "unrelated_foul": has_foul and _is_foul_by_scoring_team(event.facts, roster),
        "unparsed": bool(event.facts.unparsed),
    }
    return {flag for flag, applies in conditions.items() if applies}


def _is_foul_by_scoring_team(facts: Facts, roster: Roster) -> bool:
    def get_team_or_name(name: str) -> str:
        entry = roster.resolve_name(name)
        return (entry and entry.team) or name

    scorers = {get_team_or_name(name) for name, role in facts.players if role in ("shooter", "assister")}
    foulers = {get_team_or_name(name) for name, role in facts.players if role == "fouler"}
    return bool(facts.plays[0].made and scorers & foulers)


def unify_roster_spellings(rosters: Mapping[str, Roster]) -> dict[str, Roster]:
    """Return `rosters` with one spelling per player across all games: the most complete one."""
    entries = {entry for roster in rosters.values() for entry in roster.entries}
    ranked_entries = sorted(
        entries,
        key=lambda entry: (abbreviate_name(entry.name) == entry.name, entry.name.isascii(), entry.name),
    )
    names_by_id: dict[str | None, str] = {}
    names_by_parts: dict[NameParts, str] = {}
    full_names: dict[NameParts, set[str]] = defaultdict(set)
    for entry in ranked_entries:
        name = names_by_parts.setdefault(split_name(entry.name), entry.name)
        name = names_by_id.setdefault(entry.person_id, name) if entry.person_id else name
        if abbreviate_name(name) != name:
            full_names[split_name(abbreviate_name(name))].add(name)

    def unify_entry(entry: RosterEntry) -> RosterEntry:
        if entry.person_id:
            return replace(entry, name=names_by_id[entry.person_id])
        longer_names = full_names.get(split_name(entry.name), ())
        return replace(
            entry,
            name=min(longer_names) if len(longer_names) == 1 else names_by_parts[split_name(entry.name)],
        )

    return {game: Roster(tuple(map(unify_entry, roster.entries))) for game, roster in rosters.items()}


class CaptionNameResolver:
    """Resolves the names in one game's captions, `mentions`, against `roster`.

    `unified_roster` is the result of `unify_roster_spellings` for `roster`. It supplies the output names, but
    is not used to flag captions.
    """

    def __init__(self, roster: Roster, unified_roster: Roster, mentions: Iterable[str]) -> None:
        self.roster = roster
        self._names = {
            original: entry.name
            for original, entry in zip(roster.entries, unified_roster.entries, strict=True)
        }
        self._teams = {entry.team for entry in roster.entries if entry.team}
        spellings = defaultdict(set)
        for name in set(mentions):
            status, entry = roster.match_name(name)
            if entry and status == "known" and abbreviate_name(name) != name:
                spellings[entry].add(name)
        # A roster with only initials cannot disambiguate `Anthony Reaves` and `Andrew Reaves`.
        self._conflicting = {
            name
            for names in spellings.values()
            if not all(are_names_compatible(*pair) for pair in combinations(names, 2))
            for name in names
        }

    def resolve_names(self, facts: Facts, mentions: Iterable[str]) -> tuple[Facts, set[str]]:
        """Return `facts` with roster names, and the name flags of its caption, whose names are `mentions`.

        A name that is missing from the roster, or matches several players, is left unchanged.
        """
        player_sides = _list_player_sides(facts)
        teams = self._infer_side_teams(player_sides)
        matches = {
            (index, role): self._match_name(name, teams.get(side)) for index, role, name, side in player_sides
        }
        plays = list(facts.plays)
        for (index, role), (_, entry) in matches.items():
            written_name = getattr(plays[index], role)
            if (
                entry
                and (name := qualify_name(self._names[entry], split_qualifier(written_name)[1]))
                != written_name
            ):
                plays[index] = replace(plays[index], **{role: name})  # type: ignore[arg-type]
        statuses = {match.status for match in matches.values()}
        statuses |= {self.roster.match_name(name).status for name in mentions} - {"ambiguous"}
        flags = {flag for status, flag in _FLAGS_BY_STATUS.items() if status in statuses}
        if any(map(self._is_invented_namesake, mentions)):
            flags.add("invented_name")
        if self._conflicting.intersection(mentions):
            flags.add("conflicting_name")
        return Facts(tuple(plays), facts.unparsed), flags

    def _is_invented_namesake(self, name: str) -> bool:
        """Return whether `name` is ambiguous and matches no first name.

        An example is `Jeremy Williams` on a roster with Jalen and Jaylin Williams.
        """
        is_ambiguous = self.roster.match_name(name).status == "ambiguous"
        return is_ambiguous and not any(
            are_names_compatible(name, entry.name) for entry in self.roster.entries
        )

    def _match_name(self, name: str, team: str | None) -> NameMatch:
        match = self.roster.match_name(name)
        if match.status == "ambiguous" and team and self.roster.resolve_name(name, team):
            return self.roster.match_name(name, team)
        return match

    def _infer_side_teams(self, player_sides: list[tuple[int, str, str, int]]) -> dict[int, str]:
        """Map the sides 1 and -1 to teams, using the first player whose team is known."""
        for _, _, name, side in player_sides if len(self._teams) == 2 else ():
            entry = self.roster.resolve_name(name)
            if side and entry and entry.team:
                return {side: entry.team, -side: min(self._teams - {entry.team})}
        return {}


def _list_player_sides(facts: Facts) -> list[tuple[int, str, str, int]]:
    """Return (play index, role, name, side). Side 1 is the main player's team, -1 the other, 0 unknown."""
    player_sides = []
    for index, play in enumerate(facts.plays):
        side = {"defensive rebound": -1, "offensive rebound": 1}.get(play.action or "", 0)
        side = 1 if index == 0 or play.kind == "shot" else side
        sides = {"player": side, "teammate": 0 if play.kind == "jump_ball" else side, "opponent": -side}
        player_sides += [(index, role, name, sides[role]) for role in sides if (name := getattr(play, role))]
    return player_sides
