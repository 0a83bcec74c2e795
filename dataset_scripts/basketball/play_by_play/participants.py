"""Resolution of the players and the team of each row's play."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from modeling_nbastream.facts import Play
from modeling_nbastream.text.player_names import are_names_compatible
from modeling_nbastream.text.roster import RosterEntry

from .players import PlayerResolver
from .rows import ESPN_ID_PREFIX, PersonReference
from .scoring import SHOT_TYPES, ParsedRow
from .teams import TeamResolver, get_actor


class PlayParticipants(NamedTuple):
    """The team of a play, and the players in the roles of `Play`. For a block, `player` is the blocker."""

    team: str | None
    player: RosterEntry | None = None
    teammate: RosterEntry | None = None
    opponent: RosterEntry | None = None


class _RowMentions(NamedTuple):
    """The unresolved `PlayParticipants`, as identified by a single row."""

    team: str | None
    player: PersonReference | None = None
    teammate: PersonReference | None = None
    opponent: PersonReference | None = None


def resolve_participants(
    rows: Sequence[ParsedRow], teams: TeamResolver
) -> tuple[list[PlayParticipants], PlayerResolver]:
    """Return the participants of each of `rows`, and the resolver that contains all players."""
    keys = list(map(_get_cache_key, rows, teams.row_teams))
    # Most rows have the same participants as another row, so only one row per key is resolved.
    rows_by_key = dict(zip(keys, rows, strict=True))
    mentions = {key: _get_mentions(parsed, key[0], teams) for key, parsed in rows_by_key.items()}
    person_counts: Counter[PersonReference] = Counter()
    for key, count in Counter(keys).items():
        for person in _iter_identified_persons(rows_by_key[key], mentions[key]):
            person_counts[person] += count
    players = PlayerResolver(person_counts)
    participants_by_key = {
        key: _resolve_mentions(parsed, mentions[key], teams, players) for key, parsed in rows_by_key.items()
    }
    return list(map(participants_by_key.__getitem__, keys)), players


def _get_cache_key(parsed: ParsedRow, row_team: str | None) -> tuple[Any, ...]:
    """Return all values that the participants of `parsed` depend on, starting with `row_team`."""
    row, description, play, _ = parsed
    if play is None:
        return (
            row_team,
            row.person,
            row.others,
            row.is_shared,
            description.names,
            description.category == "block",
        )
    if play.kind in SHOT_TYPES or description.rebound_counts:
        return (
            row_team,
            row.person,
            row.others,
            play.player,
            play.teammate,
            play.opponent,
            play.kind == "rebound",
        )
    return row_team, row.person, row.others, row.is_shared, description


def _iter_identified_persons(parsed: ParsedRow, mentions: _RowMentions) -> Iterator[PersonReference]:
    """Yield the row's subject, and the other persons that it identifies by ID or team."""
    play, (_, player, teammate, opponent) = parsed.play, mentions
    if player and not (play and (play.kind == "jump_ball" or _is_coach(play, player))):
        yield player
    for person in (teammate, opponent):
        if person and (person.person_id or (person.team and not play)):
            yield person
    yield from (other for other in parsed.row.others if other.name and other.team)


def _is_coach(play: Play, player: PersonReference) -> bool:
    """Return whether `player` may be a coach, whose technical fouls have an ID but no team in V2 and V3."""
    return play.kind == "foul" and "technical" in (play.action or "") and player.team is None


def _get_mentions(parsed: ParsedRow, row_team: str | None, teams: TeamResolver) -> _RowMentions:
    row, description, play, _ = parsed
    team = row_team
    if description.row_team != "player":
        team = teams.get_opponent(row_team) if description.row_team == "opponent" else None
    if play is None:
        if not description.names:
            return _RowMentions(
                team,
                _identify_person(None, get_actor(parsed), team) if description.category == "block" else None,
            )
        name, *other_names = description.names
        return _RowMentions(
            team,
            _identify_person(name, get_actor(parsed), team),
            PersonReference(other_names[0], None, team) if other_names else None,
        )
    if teams.is_team_play(parsed):
        subject = play.player or description.team or None
        return _RowMentions(team or teams.get_team_by_alias(subject) or subject)
    actor = get_actor(parsed)
    if play.kind == "jump_ball":
        # Providers order these three players differently, so IDs only disambiguate namesakes.
        names = (play.player, play.teammate, play.opponent)
        return _RowMentions(row_team, *(PersonReference(name) if name else None for name in names))
    first_other, last_other = (
        (row.others[0], row.others[-1]) if row.others else (PersonReference(None), PersonReference(None))
    )
    if play.kind == "steal" and description.row_team == "opponent":
        # ESPN lists the two players of a steal in either order.
        is_espn = (actor.person_id or "").startswith(ESPN_ID_PREFIX)
        stealer, loser = (PersonReference(None), PersonReference(None)) if is_espn else (last_other, actor)
        return _RowMentions(
            team,
            _identify_person(play.player, stealer, team),
            None,
            _identify_person(play.opponent, loser, row_team),
        )
    player = _identify_person(play.player or description.team or None, actor, team)
    teammate = _identify_person(play.teammate, first_other, team) if play.teammate else None
    opponent = (
        _identify_person(play.opponent, last_other, teams.get_opponent(team)) if play.opponent else None
    )
    return _RowMentions(team, player, teammate, opponent)


def _identify_person(
    written_name: str | None, columns: PersonReference, team: str | None
) -> PersonReference | None:
    """Combine `written_name` from a description with the `columns` for the same person."""
    name = columns.name
    if not (name or written_name) and (columns.person_id or "").startswith(ESPN_ID_PREFIX):
        # If ESPN lacks a name, it lists the next player's ID in that position.
        return None
    if written_name and (
        not name or (len(written_name) > len(name) and are_names_compatible(name, written_name))
    ):
        name = written_name
    return PersonReference(name, columns.person_id, team) if name or columns.person_id else None


def _resolve_mentions(
    parsed: ParsedRow, mentions: _RowMentions, teams: TeamResolver, players: PlayerResolver
) -> PlayParticipants:
    row, description, play, _ = parsed
    team, player, teammate, opponent = mentions
    if play and play.kind == "jump_ball":
        return _resolve_jump_ball(parsed, mentions, teams, players)
    if team is None and player and description.fouled_player:
        # The fouled team disambiguates namesakes, and determines the team of a player with no other row.
        fouler, fouled_player = (
            players.resolve_player(player),
            players.resolve_player(PersonReference(description.fouled_player)),
        )
        team = (fouler and fouler.team) or teams.get_opponent(fouled_player.team if fouled_player else None)
        player = player._replace(team=team)
    if play and player and _is_coach(play, player) and not players.has_player(player):
        return PlayParticipants(team, RosterEntry(name) if (name := play.player or player.name) else None)
    entry = players.resolve_player(player)
    team = team or (entry.team if entry else None)
    if play is None or not (teammate or opponent):
        return PlayParticipants(team, entry)
    ids = [other.person_id for other in (row.person, *row.others) if other.person_id]
    teammate = teammate and teammate._replace(team=team)
    opponent = opponent and opponent._replace(team=opponent.team or teams.get_opponent(team))
    return PlayParticipants(
        team, entry, *(players.resolve_other_player(other, entry, ids) for other in (teammate, opponent))
    )


def _resolve_jump_ball(
    parsed: ParsedRow, mentions: _RowMentions, teams: TeamResolver, players: PlayerResolver
) -> PlayParticipants:
    """Resolve a jump ball, whose team is the one that gains possession."""
    row = parsed.row
    ids = [person.person_id for person in (row.person, *row.others) if person.person_id]
    first_jumper = players.resolve_other_player(mentions.player, None, ids[:1])
    second_jumper = players.resolve_other_player(
        _assign_opposing_team(mentions.opponent, first_jumper, teams), first_jumper, ids
    )
    if first_jumper and first_jumper.team is None:
        first_jumper = players.resolve_other_player(
            _assign_opposing_team(mentions.player, second_jumper, teams), second_jumper, ids
        )
    # If a team gains possession, V2 has a team ID and no name in the last player columns.
    is_team = len(row.others) == 2 and row.others[0].name and not row.others[1].name
    receiver = None if is_team else players.resolve_other_player(mentions.teammate, None, ids[-1:])
    is_team_ambiguous = parsed.description.row_team == "either"
    return PlayParticipants(
        (receiver and receiver.team) or (None if is_team_ambiguous else mentions.team),
        first_jumper,
        receiver,
        second_jumper,
    )


def _assign_opposing_team(
    person: PersonReference | None, other: RosterEntry | None, teams: TeamResolver
) -> PersonReference | None:
    return person and person._replace(team=teams.get_opponent(other.team if other else None))
