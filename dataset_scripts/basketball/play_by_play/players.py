"""Player identities within a log, their matching to a roster, and unambiguous display names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from modeling_nbastream.text.player_names import are_names_compatible, qualify_name, split_name
from modeling_nbastream.text.roster import Roster, RosterEntry

from .rows import ESPN_ID_PREFIX, PersonReference

# A roster without a team column is assigned to a single team if it matches at least _MIN_ONE_TEAM_MATCHES
# players of that team, and at most _MAX_COINCIDENCE_RATIO times as many opponents.
_MIN_ONE_TEAM_MATCHES = 5
_MAX_COINCIDENCE_RATIO = 0.25


def match_roster(log_entries: Sequence[RosterEntry], roster: Roster) -> dict[RosterEntry, RosterEntry]:
    """Map `log_entries` to entries of `roster`: by ID, else by name within the player's team.

    A roster entry that matches several logged players by name is assigned to none of them.
    """
    matches_by_id = {
        entry: roster_entry for entry in log_entries if (roster_entry := roster.find_by_id(entry.person_id))
    }
    entries_by_label: dict[str | None, list[RosterEntry]] = defaultdict(list)
    for roster_entry in roster.entries:
        entries_by_label[roster_entry.team].append(roster_entry)
    team_rosters = {label: Roster(tuple(entries)) for label, entries in entries_by_label.items()}
    labels = _match_team_labels(log_entries, team_rosters)
    candidates: dict[str | None, Roster] = {None: roster}
    for team, team_labels in labels.items():
        candidates[team] = Roster(tuple(entry for label in team_labels for entry in entries_by_label[label]))
    matches_by_name = {
        entry: roster_entry
        for entry in log_entries
        if entry not in matches_by_id and (roster_entry := _match_name(entry, candidates[entry.team]))
    }
    counts = Counter((*matches_by_id.values(), *matches_by_name.values()))
    return matches_by_id | {
        entry: roster_entry for entry, roster_entry in matches_by_name.items() if counts[roster_entry] == 1
    }


def _match_name(entry: RosterEntry, roster: Roster) -> RosterEntry | None:
    status, roster_entry = roster.match_name(entry.name)
    if status != "known" or roster_entry is None:
        return None
    # Different IDs imply different players, unless they come from different providers.
    ids = [person_id for person_id in (entry.person_id, roster_entry.person_id) if person_id]
    is_different_player = len(ids) == 2 and ids[0].isdecimal() == ids[1].isdecimal()
    return None if is_different_player else roster_entry


def _match_team_labels(
    log_entries: Sequence[RosterEntry], team_rosters: dict[str | None, Roster]
) -> dict[str, list[str | None]]:
    """Map each team of the log to the roster's team labels whose entries may be its players.

    If the roster spells a team differently from the log, their common players identify it.
    """
    team_sizes = Counter(entry.team for entry in log_entries if entry.team)
    match_counts = Counter(
        (entry.team, label)
        for label, roster in team_rosters.items()
        for entry in log_entries
        if entry.team and roster.match_name(entry.name).status == "known"
    )
    folded_teams = {team.casefold() for team in team_sizes}
    labels: dict[str, list[str | None]] = {}
    for team, size in team_sizes.items():
        labels[team] = [label for label in team_rosters if (label or "").casefold() == team.casefold()]
        for label, roster in team_rosters.items():
            match_count = match_counts[team, label]
            opponent_count = max(
                (match_counts[other, label] for other in team_sizes if other != team), default=0
            )
            if label is None:
                is_match = opponent_count < _MIN_ONE_TEAM_MATCHES or match_count > min(
                    _MAX_COINCIDENCE_RATIO * opponent_count, size - 1
                )
            elif label.casefold() in folded_teams or match_count < max(opponent_count, 1):
                is_match = False
            else:
                is_majority = match_count > max(opponent_count, 1) and 2 * match_count >= min(
                    size, len(roster.entries)
                )
                is_match = is_majority or _is_abbreviation(*sorted((team, label), key=len))
            if is_match:
                labels[team].append(label)
    return labels


def _is_abbreviation(short: str, full: str) -> bool:
    """Return whether `short` is a subsequence of `full` that begins at the start of a word."""
    letters = iter(re.sub(rf"^.*?\b(?={re.escape(short[0])})|.*", "", full, count=1, flags=re.I).casefold())
    return all(letter in letters for letter in short.casefold())


class PlayerResolver:
    """Resolves players by ID, else by name and team.

    Call `resolve_player` for every mention, then `apply_roster`, and then `get_display_name`.
    """

    def __init__(self, mentions: Counter[PersonReference]) -> None:
        """Build the entries from `mentions`, the counts of row subjects and persons in other columns."""
        spellings: dict[object, Counter[PersonReference]] = defaultdict(Counter)
        for person, count in mentions.items():
            if person.person_id or person.name:
                spellings[person.person_id or (split_name(person.name or ""), person.team)][person] += count
        entries = [entry for entry in map(_merge_spellings, spellings.values()) if entry.name]
        # A player's team or ID may appear in only some of their rows.
        names_with_team = {split_name(entry.name) for entry in entries if entry.team}
        entries = [
            entry
            for entry in entries
            if entry.team or entry.person_id or split_name(entry.name) not in names_with_team
        ]
        roster_with_ids = Roster(tuple(entry for entry in entries if entry.person_id))
        self._log_roster = Roster(
            tuple(entry for entry in entries if entry.person_id or not _is_in_roster(entry, roster_with_ids))
        )
        self._resolved: dict[PersonReference, RosterEntry | None] = {}
        self._merged: dict[RosterEntry, RosterEntry] = {}
        self._display_names: dict[RosterEntry, str] = {}
        self._by_family_name: dict[str, list[RosterEntry]] = defaultdict(list)

    def has_player(self, person: PersonReference) -> bool:
        if person.person_id:
            return self._log_roster.find_by_id(person.person_id) is not None
        return _is_in_roster(RosterEntry(person.name or "", person.team), self._log_roster)

    def resolve_player(self, person: PersonReference | None) -> RosterEntry | None:
        """Return the entry of `person`. An ambiguous name results in an entry outside the roster."""
        if person is None:
            return None
        if person not in self._resolved:
            entry = self._log_roster.find_by_id(person.person_id)
            # In some rows of older ESPN games, the IDs and the names are in different orders.
            is_espn = (person.person_id or "").startswith(ESPN_ID_PREFIX)
            if entry and is_espn and not are_names_compatible(person.name or entry.name, entry.name):
                entry = self._resolve_name(PersonReference(person.name, None, person.team))
            self._resolved[person] = entry or self._resolve_name(person)
        return self._resolved[person]

    def resolve_other_player(
        self,
        person: PersonReference | None,
        first: RosterEntry | None,
        candidate_ids: Collection[str | None] = (),
    ) -> RosterEntry | None:
        """Resolve `person` to a player other than `first`. `candidate_ids` disambiguate namesakes."""
        entry = self.resolve_player(person)
        if entry is None or (entry != first and entry in self._log_roster.entries):
            return entry
        namesakes = [
            other
            for other in self._log_roster.entries
            if other != first
            and are_names_compatible(entry.name, other.name)
            and entry.team in (None, other.team)
        ]
        namesakes = [other for other in namesakes if other.person_id in candidate_ids] or namesakes
        return namesakes[0] if len(namesakes) == 1 else entry

    def apply_roster(self, roster: Roster | None) -> tuple[Roster, float]:
        """Merge `roster` into the logged players; return the union and the fraction of them that matched."""
        log_entries = self._log_roster.entries
        matches = match_roster(log_entries, roster) if roster else {}
        for entry in log_entries:
            merged_entry = self._merged[entry] = (
                _merge_entries(entry, matches[entry]) if entry in matches else entry
            )
            self._by_family_name[split_name(merged_entry.name).last].append(merged_entry)
        matched_entries = set(matches.values())
        unlogged_entries = [
            entry for entry in (roster.entries if roster else ()) if entry not in matched_entries
        ]
        full_roster = Roster((*dict.fromkeys(self._merged.values()), *unlogged_entries))
        return full_roster, len(matches) / len(log_entries) if log_entries else 1.0

    def get_display_name(self, entry: RosterEntry | None) -> str | None:
        """Return the most complete name of `entry`, with a qualifier if it also matches another player."""
        if entry is None:
            return None
        if entry not in self._display_names:
            merged_entry = self._merged.get(entry, entry)
            others = [
                other
                for other in self._by_family_name[split_name(merged_entry.name).last]
                if other != merged_entry
            ]
            self._display_names[entry] = _disambiguate_name(merged_entry, others)
        return self._display_names[entry]

    def _resolve_name(self, person: PersonReference) -> RosterEntry | None:
        if person.name is None:
            return None
        entry = RosterEntry(person.name, person.team, None, person.person_id)
        status, match = self._log_roster.match_name(person.name, person.team)
        if status == "known":
            return match
        if not _is_in_roster(entry, self._log_roster):
            self._log_roster = Roster((*self._log_roster.entries, entry))
        return entry


def _is_in_roster(entry: RosterEntry, roster: Roster) -> bool:
    """Return whether the name and team of `entry` match at least one player of `roster`."""
    status = roster.match_name(entry.name, entry.team).status
    if status == "ambiguous":
        return any(are_names_compatible(entry.name, other.name) for other in roster.entries)
    return status == "known"


def _merge_spellings(persons: Counter[PersonReference]) -> RosterEntry:
    """Merge `persons` into an entry with their most frequent team and the longest form of their name."""
    team_counts: Counter[str] = Counter()
    name_counts: Counter[str] = Counter()
    for (name, _, team), count in persons.items():
        team_counts.update({team: count} if team else {})
        name_counts.update({name: count} if name else {})
    most_common_name = max(name_counts, key=name_counts.__getitem__, default="")
    forms = (name for name in name_counts if are_names_compatible(name, most_common_name))
    name = max(forms, key=lambda name: (len(name), not name.isascii()), default="")
    return RosterEntry(
        name, max(team_counts, key=team_counts.__getitem__, default=None), None, next(iter(persons)).person_id
    )


def _merge_entries(log_entry: RosterEntry, roster_entry: RosterEntry) -> RosterEntry:
    name = max(roster_entry.name, log_entry.name, key=lambda name: len(split_name(name).first))
    return replace(
        roster_entry,
        name=name,
        team=log_entry.team or roster_entry.team,
        person_id=log_entry.person_id or roster_entry.person_id,
    )


def _disambiguate_name(entry: RosterEntry, others: Iterable[RosterEntry]) -> str:
    """Return the name of `entry`, with its team if `others` has a namesake.

    If the namesake is a teammate, the jersey number or the ID is also added.
    """
    parts = split_name(entry.name)
    namesakes = [
        other
        for other in others
        if are_names_compatible(entry.name, other.name)
        and len(split_name(other.name).first) >= len(parts.first)
        and parts.suffix in ("", split_name(other.name).suffix)
    ]
    qualifiers = [entry.team] if any(other.team != entry.team for other in namesakes) else []
    if any(other.team == entry.team or None in (other.team, entry.team) for other in namesakes):
        person_id = entry.person_id and f"id {entry.person_id.removeprefix(ESPN_ID_PREFIX)}"
        if identifier := f"#{entry.number}" if entry.number else person_id:
            qualifiers = [entry.team, identifier]
    return qualify_name(entry.name, " ".join(filter(None, qualifiers)))
