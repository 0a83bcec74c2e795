"""Resolution of a log's two teams, and of the team of each row."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from modeling_nbastream.actions import PlayKind

from .layouts import Side
from .rows import PersonReference, TeamColumns
from .scoring import SHOT_TYPES, ParsedRow

# Team IDs of the NBA, the WNBA and the G League.
LEAGUE_TEAM_ID = re.compile(r"161\d{7}")

# Tricodes in the order of the team IDs, which are consecutive.
_FIRST_NBA_ID = 1610612737
_NBA_TRICODES = (
    *("ATL", "BOS", "CLE", "NOP", "CHI", "DAL", "DEN", "GSW", "HOU", "LAC", "LAL", "MIA", "MIL", "MIN"),
    *("BKN", "NYK", "ORL", "IND", "PHI", "PHX", "POR", "SAC", "SAS", "OKC", "TOR", "UTA", "MEM", "WAS"),
    *("DET", "CHA"),
)
TRICODES_BY_ID = {
    **{str(team_id): tricode for team_id, tricode in enumerate(_NBA_TRICODES, _FIRST_NBA_ID)},
    "1611661313": "NYL",
    "1611661317": "PHO",
    "1611661319": "LVA",
    "1611661320": "LAS",
    "1611661321": "DAL",
    "1611661322": "WAS",
    "1611661323": "CON",
    "1611661324": "MIN",
    "1611661325": "IND",
    "1611661328": "SEA",
    "1611661329": "CHI",
    "1611661330": "ATL",
}

_Value = TypeVar("_Value")

# These calls are attributed to a team, unless the subject is a known player.
_TEAM_ACTION = re.compile(r"shot clock|delay|excess timeout|too many players")
_DEFAULT_NAMES: dict[Side, str] = {"home": "Home", "away": "Away"}


class _TeamReference(NamedTuple):
    """The team identifiers of one row. `code` is an abbreviation in the description."""

    name: str | None
    code: str | None
    team_id: str | None
    side: Side | None


def get_actor(parsed: ParsedRow) -> PersonReference:
    """Return the subject of the row's description from its columns. V2 lists a stealer or blocker last."""
    row, description, play, _ = parsed
    if row.is_shared and (play.kind == "steal" if play else description.category == "block"):
        return row.others[-1] if row.others else PersonReference(None)
    return row.person


class TeamResolver:
    """Resolves teams from whichever of their names, IDs and sides a log contains.

    Attributes:
        home, away: The team names; `Home` and `Away` if the log has sides but no names.
        sides_known: False if the log does not determine the home team.
        row_teams: The team of each row according to its columns, or None.
    """

    def __init__(self, rows: Sequence[ParsedRow]) -> None:
        matchup = dict(zip(_DEFAULT_NAMES, rows[0].row.matchup, strict=True))
        # The player ID column can contain a team ID.
        person_ids = {parsed.row.person.person_id or "" for parsed in rows}
        self._team_ids = {parsed.row.team_id or "" for parsed in rows} - {""}
        self._team_ids.update(filter(LEAGUE_TEAM_ID.fullmatch, person_ids))
        sides = _get_scoring_sides(rows)
        references = self._get_references(rows, sides)
        counts = Counter(reference for reference, parsed in zip(references, rows, strict=True) if parsed.play)
        names = _resolve_team_names(Counter(references), matchup)
        self._assign_sides(counts, names, matchup)
        teams_by_side = {"home": self.home, "away": self.away, None: None}
        teams = {reference: name or teams_by_side[reference.side] for reference, name in names.items()}
        teams_by_id = self._resolve_team_ids(teams)
        teams = {
            reference: team or teams_by_id.get(reference.team_id or "") for reference, team in teams.items()
        }
        self.row_teams = [teams[reference] for reference in references]
        for play_type in ("shot", "steal"):
            self._normalize_defensive_rows(rows, play_type)
        self._shooters = {
            parsed.play.player for parsed in rows if parsed.play and parsed.play.kind in SHOT_TYPES
        }
        self._aliases = self._get_aliases(rows, matchup)

    def get_opponent(self, team: str | None) -> str | None:
        if team is None or team not in (self.home, self.away):
            return None
        return self.away if team == self.home else self.home

    def get_team_by_alias(self, name: str | None) -> str | None:
        """Return the team that descriptions refer to as `name`, such as `Owls`."""
        return self._aliases.get((name or "").casefold())

    def is_team_play(self, parsed: ParsedRow) -> bool:
        """Return whether the subject of the play in `parsed` is a team rather than a player."""
        play, (name, person_id, _) = parsed.play, get_actor(parsed)
        if play is None or play.kind not in ("rebound", "turnover", "foul", "violation"):
            return False
        if person_id:
            return person_id in self._team_ids
        subject = play.player or parsed.description.team
        if subject and subject in self._shooters:
            return False
        if play.player is None:
            return parsed.description.team is not None or (name or "").casefold() in self._aliases
        return play.player.casefold() in self._aliases or bool(
            not name and _TEAM_ACTION.match(play.action or "")
        )

    def _resolve_team_ids(self, teams: Mapping[_TeamReference, str | None]) -> dict[str, str | None]:
        """Map team IDs to teams, using other rows with the same ID, the league's IDs, or elimination."""
        teams_by_id: dict[str, str | None] = {
            team_id: tricode
            for team_id in self._team_ids
            if (tricode := TRICODES_BY_ID.get(team_id)) and tricode in (self.home, self.away)
        }
        teams_by_id |= _compute_majorities((reference.team_id, team, 1) for reference, team in teams.items())
        if len(self._team_ids) == 2 and len(teams_by_id) == 1:
            (team,) = teams_by_id.values()
            teams_by_id = dict.fromkeys(self._team_ids, self.get_opponent(team)) | teams_by_id
        return teams_by_id

    def _normalize_defensive_rows(self, rows: Sequence[ParsedRow], play_type: PlayKind) -> None:
        """Assign blocks or steals that name both players to the offensive team, as the providers do.

        A user's table may list them under the defending team, which is detected from the players' other rows.
        """
        plays = {
            index: play
            for index, (row, _, play, _) in enumerate(rows)
            if play and play.opponent and play.kind == play_type and not row.person.person_id
        }
        if not plays:
            return
        memberships = {
            (play.player, team)
            for (_, description, play, _), team in zip(rows, self.row_teams, strict=True)
            if team and play and play.player and not play.opponent and description.row_team == "player"
        }
        defense_votes = 0
        for index, play in plays.items():
            team = self.row_teams[index]
            attacker, defender = (play.player, play.opponent)[:: 1 if play_type == "shot" else -1]
            for other, sign in ((team, 1), (self.get_opponent(team), -1)):
                defense_votes += sign * (
                    ((defender, other) in memberships) - ((attacker, other) in memberships)
                )
        if defense_votes > 0:
            for index in plays:
                self.row_teams[index] = self.get_opponent(self.row_teams[index])

    def _get_references(self, rows: Sequence[ParsedRow], sides: Mapping[int, Side]) -> list[_TeamReference]:
        references = []
        for index, parsed in enumerate(rows):
            row = parsed.row
            actor = get_actor(parsed) if row.is_shared else row.person
            team_id = actor.person_id if actor.person_id in self._team_ids else row.team_id
            team_id = team_id if actor is row.person else None
            references.append(
                (actor.team, parsed.description.team_code, team_id, row.side or sides.get(index))
            )
        references_by_fields = {fields: _TeamReference(*fields) for fields in set(references)}
        return list(map(references_by_fields.__getitem__, references))

    def _assign_sides(
        self,
        counts: Counter[_TeamReference],
        names: Mapping[_TeamReference, str | None],
        matchup: Mapping[Side, TeamColumns],
    ) -> None:
        votes = _compute_majorities(
            (reference.side, names[reference], count) for reference, count in counts.items()
        )
        home, away = (matchup[side].name or votes.get(side) for side in _DEFAULT_NAMES)
        # `home` and `away` must be consistent with the score columns, which ESPN swaps in some games.
        if (votes.get("home"), votes.get("away")) == (away, home):
            home, away = away, home
        team_names = dict.fromkeys(filter(None, map(names.get, counts)))
        if home == away:
            home = away = None
        unassigned_teams = [team for team in team_names if team not in (home, away)]
        self.sides_known = bool(home or away or not team_names)
        self.away = away or (unassigned_teams.pop(0) if unassigned_teams else None)
        self.home = home or (unassigned_teams.pop(0) if unassigned_teams else None)
        if not team_names and any(reference.side for reference in names):
            self.home, self.away = self.home or "Home", self.away or "Away"

    def _get_aliases(
        self, rows: Sequence[ParsedRow], matchup: Mapping[Side, TeamColumns]
    ) -> dict[str, str | None]:
        """Map each lowercase team name in the log to its team, or to None if that is unknown."""
        subjects = [
            (parsed.description.team.casefold(), team, 1)
            for parsed, team in zip(rows, self.row_teams, strict=True)
            if parsed.description.team and parsed.description.row_team == "player"
        ]
        aliases: dict[str, str | None] = dict.fromkeys(alias for alias, _, _ in subjects)
        aliases |= _compute_majorities(subjects)
        for team in filter(None, (self.home, self.away)):
            column_aliases = next(
                (columns.aliases for columns in matchup.values() if columns.name == team), ()
            )
            # The last word is also an alias, such as `Owls` for `Night Owls`.
            names = (team, team.split()[-1], *column_aliases, " ".join(column_aliases))
            aliases |= {name.casefold(): team for name in names if name}
        return aliases


def _resolve_team_names(
    counts: Counter[_TeamReference], matchup: Mapping[Side, TeamColumns]
) -> dict[_TeamReference, str | None]:
    """Map each reference to its team name, else to the name that other rows have for its team ID."""
    items = counts.items()
    sides = _compute_majorities((reference.team_id, reference.side, count) for reference, count in items)
    has_names = any(reference.name for reference in counts)
    # An ID whose team is never named gets the default name of its side.
    names_by_id = {team_id: _DEFAULT_NAMES[side] for team_id, side in sides.items() if not has_names}
    names_by_id |= _compute_majorities(
        (reference.team_id, reference.code, count) for reference, count in items if not has_names
    )
    names_by_id |= {team.team_id: team.name for team in matchup.values() if team.team_id and team.name}
    names_by_id |= _compute_majorities(
        (reference.team_id, reference.name, count) for reference, count in items
    )
    # Without other evidence, codes are used as names only if most rows have one, as in data.nba.com.
    uses_codes = (
        not has_names and 2 * sum(count for reference, count in items if reference.code) > counts.total()
    )
    return {
        reference: reference.name
        or names_by_id.get(reference.team_id or "")
        or (reference.code if uses_codes else None)
        for reference in counts
    }


def _compute_majorities(votes: Iterable[tuple[str | None, _Value | None, int]]) -> dict[str, _Value]:
    """Return the most frequent value per key of the (key, value, count) `votes`, skipping blanks."""
    counts: dict[str, Counter[_Value]] = defaultdict(Counter)
    for key, value, count in votes:
        if key and value:
            counts[key][value] += count
    return {key: values.most_common(1)[0][0] for key, values in counts.items()}


def _get_scoring_sides(rows: Sequence[ParsedRow]) -> dict[int, Side]:
    """Map the row index of each basket to the only side whose reported score increased by its points."""
    sides: dict[int, Side] = {}
    previous_score = (0, 0)
    for index, (_, _, play, score) in enumerate(rows):
        if score is None:
            continue
        if play and play.made:
            increase = (score[0] - previous_score[0], score[1] - previous_score[1])
            if increase in ((play.points, 0), (0, play.points)):
                sides[index] = "home" if increase[0] else "away"
        previous_score = score
    return sides
