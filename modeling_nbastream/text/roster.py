"""Game rosters, and the resolution of names to their players."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from .player_names import (
    NameParts,
    abbreviate_name,
    are_names_compatible,
    has_same_initial_and_surname,
    split_name,
    split_qualifier,
)


@dataclass(frozen=True)
class RosterEntry:
    """A player. `name` is the most complete spelling available, such as `Kevin Durant` or `K. Durant`."""

    name: str
    team: str | None = None
    number: str | None = None
    person_id: str | None = None


class NameMatch(NamedTuple):
    """The result of looking up a name in a roster.

    `invented` means that only the initial and surname match a player (`Armoni Sengun`), who is the `entry`.
    An `ambiguous` name matches several players and an `absent` name none; `entry` is then None.
    """

    status: Literal["known", "invented", "ambiguous", "absent"]
    entry: RosterEntry | None = None


@dataclass(frozen=True)
class Roster:
    entries: tuple[RosterEntry, ...] = ()

    @classmethod
    def from_names(cls, names: Iterable[str]) -> "Roster":
        """Infer a roster from all `names` in a game's captions.

        Captions contain incorrect first names, so each player is listed by initial, as in `K. Durant`.
        """
        name_counts = Counter(names)
        players_by_surname: dict[str, dict[NameParts, Counter[str]]] = defaultdict(
            lambda: defaultdict(Counter)
        )
        # Abbreviated names and their suffixes come from the log. Another spelling adds a player only if it
        # matches no existing one.
        for name in sorted(
            name_counts, key=lambda name: (not split_name(name).first, abbreviate_name(name) != name, name)
        ):
            abbreviation, namesakes = abbreviate_name(name), players_by_surname[split_name(name).last]
            is_abbreviated = abbreviation == name and split_name(name).first
            if is_abbreviated or not any(
                has_same_initial_and_surname(name, min(spelling_counts))
                for spelling_counts in namesakes.values()
            ):
                namesakes[split_name(abbreviation)][abbreviation] += name_counts[name]
        spellings = {
            parts: spelling_counts
            for namesakes in players_by_surname.values()
            for parts, spelling_counts in namesakes.items()
        }
        return cls(tuple(RosterEntry(_select_spelling(spellings[parts])) for parts in sorted(spellings)))

    def find_by_id(self, person_id: str | None) -> RosterEntry | None:
        return self._entries_by_id.get(person_id) if person_id else None

    def resolve_name(self, name: str, team: str | None = None) -> RosterEntry | None:
        """Return the only player that `name` matches, or None. `team` disambiguates identical names."""
        return self.match_name(name, team).entry

    def match_name(self, name: str, team: str | None = None) -> NameMatch:
        """Return the player that `name` matches, with the match status."""
        if (name, team) not in self._match_cache:
            self._match_cache[name, team] = self._search_name(name, team)
        return self._match_cache[name, team]

    @cached_property
    def _match_cache(self) -> dict[tuple[str, str | None], NameMatch]:
        return {}

    @cached_property
    def _entries_by_id(self) -> dict[str | None, RosterEntry]:
        return {entry.person_id: entry for entry in reversed(self.entries)}

    @cached_property
    def _entries_by_last_word(self) -> dict[str, list[RosterEntry]]:
        """An index for fast search in large rosters, keyed by the last word, which all spellings share."""
        entries = defaultdict(list)
        for entry in self.entries:
            entries[_get_last_word(entry.name)].append(entry)
        return dict(entries)

    def _search_name(self, name: str, team: str | None) -> NameMatch:
        entries = self._entries_by_last_word.get(_get_last_word(name), [])
        entries = [entry for entry in entries if not (team and entry.team) or _is_on_team(entry, team)]
        name, qualifier = split_qualifier(name)
        entries = [entry for entry in entries if _has_qualifier(entry, qualifier)] or entries
        candidates = [entry for entry in entries if are_names_compatible(name, entry.name)]
        candidates = candidates or [
            entry for entry in entries if _matches_without_middle_name(name, entry.name)
        ]
        if len(candidates) > 1:
            candidates = _select_closest_entries(name, candidates)
        if len(candidates) == 1:
            return NameMatch("known", candidates[0])
        partial_matches = candidates or [
            entry for entry in entries if has_same_initial_and_surname(name, entry.name)
        ]
        if len(partial_matches) == 1:
            return NameMatch("invented", partial_matches[0])
        return NameMatch("ambiguous" if partial_matches else "absent")


def _get_last_word(name: str) -> str:
    return split_name(name).last.rpartition(" ")[2]


def _is_on_team(entry: RosterEntry, team: str | None) -> bool:
    return (entry.team or "").casefold() == (team or "").casefold()


def _has_qualifier(entry: RosterEntry, qualifier: str) -> bool:
    """Return whether `qualifier`, such as `OWL`, `ELK #12` or `ELK id 101`, identifies `entry`."""
    identifiers = (f"#{entry.number}", f"id {(entry.person_id or '').rpartition('-')[2]}")
    return qualifier == entry.team or qualifier.endswith(identifiers)


def _matches_without_middle_name(name: str, full_name: str) -> bool:
    """Return whether `name` matches `full_name` without its second given name, which logs omit."""
    words = full_name.split()
    has_middle_name = len(words) > 2 + bool(split_name(full_name).suffix)
    return has_middle_name and are_names_compatible(name, " ".join([words[0], *words[2:]]))


def _select_closest_entries(name: str, entries: list[RosterEntry]) -> list[RosterEntry]:
    """Return the `entries` that match `name` exactly, else those with the same suffix, else all."""
    parts = split_name(name)
    exact_matches = [entry for entry in entries if split_name(entry.name) == parts]
    return (
        exact_matches
        or [entry for entry in entries if split_name(entry.name).suffix == parts.suffix]
        or entries
    )


def _select_spelling(counts: Counter[str]) -> str:
    """Return the most frequent spelling, preferring accented ones, because captions often drop accents."""
    return max(counts, key=lambda name: (not name.isascii(), counts[name], name))
