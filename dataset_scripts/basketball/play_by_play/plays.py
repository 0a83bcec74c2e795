"""Conversion of parsed rows to plays, with resolved names and with the rows of one play merged."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from modeling_nbastream.actions import normalise_action
from modeling_nbastream.facts import Play
from modeling_nbastream.text.player_names import qualify_name

from .game_log import SAME_PLAY_S, LoggedPlay
from .participants import PlayParticipants
from .players import PlayerResolver
from .rows import LogRow
from .scoring import SHOT_TYPES, ParsedRow, RunningScore
from .teams import TeamResolver

_MAX_ROWS_APART = 4


def build_plays(
    rows: Sequence[ParsedRow],
    participants: Sequence[PlayParticipants],
    scores: Sequence[RunningScore],
    teams: TeamResolver,
    players: PlayerResolver,
) -> tuple[LoggedPlay, ...]:
    """Build the plays of `rows`, which are in game order."""
    plays: list[LoggedPlay] = []
    blocks = []
    rebound_counts: dict[str | None, tuple[int, int]] = {}
    follows_unknown_row, get_name = False, players.get_display_name
    for parsed, (team, player, teammate, opponent), score in zip(rows, participants, scores, strict=True):
        row, description, play, _ = parsed
        if play is None:
            if description.category == "block":
                blocks.append((row, get_name(player), len(plays), follows_unknown_row))
            elif description.category == "timeout" and plays and plays[-1].clock_s == row.clock_s:
                plays[-1] = replace(plays[-1], timeout_follows=True)
            follows_unknown_row = follows_unknown_row or description.category == "unknown"
            continue
        name, action = get_name(player), play.action
        if play.kind == "rebound" and action is None:
            miss = None if follows_unknown_row else _find_rebounded_miss(plays)
            action = _infer_rebound_action(parsed, team, miss, rebound_counts.get(name, (0, 0)))
        if description.rebound_counts:
            rebound_counts[name] = description.rebound_counts
        other_names = (get_name(teammate), get_name(opponent))
        if (name, action, *other_names) != (play.player, play.action, play.teammate, play.opponent):
            play = Play(
                play.kind, name, action, play.points, play.made, play.assisted, play.blocked, *other_names
            )
        fields = (score.home, score.away, row.wall_s, (row.description,), False, score.is_known)
        plays.append(
            LoggedPlay((row.number,), row.period, row.clock_s, team, play, *fields, follows_unknown_row)
        )
        follows_unknown_row = False
        if play.kind == "foul" and opponent:
            # A double foul has one row, which becomes one foul per player.
            second_team = opponent.team or teams.get_opponent(team)
            plays[-1] = replace(plays[-1], play=Play("foul", name, action))
            plays.append(replace(plays[-1], team=second_team, play=Play("foul", play.opponent, action)))
    for block in blocks:
        _merge_block(plays, *block)
    return _qualify_unidentified_namesakes(_merge_turnovers(plays))


def _merge_block(
    plays: list[LoggedPlay], row: LogRow, blocker: str | None, index: int, follows_unknown_row: bool
) -> None:
    """Merge the block in `row`, which precedes `plays[index]`, into its shot."""
    shot_index = _find_paired_play(plays, index, row.number, (row.period, row.clock_s), _is_unblocked_miss)
    if shot_index is not None and (not follows_unknown_row or plays[shot_index].numbers[0] == row.number):
        blocked_shot = replace(plays[shot_index].play, made=False, blocked=True, opponent=blocker)
        plays[shot_index] = _merge_row(plays[shot_index], blocked_shot, row.number, row.description)


def _find_rebounded_miss(plays: Sequence[LoggedPlay]) -> LoggedPlay | None:
    for logged_play in reversed(plays):
        # Heaves are not plays, so the last miss may already have been rebounded.
        if logged_play.play.kind in (*SHOT_TYPES, "rebound") or logged_play.follows_unknown_row:
            return logged_play if logged_play.play.made is False else None
    return None


def _infer_rebound_action(
    rebound: ParsedRow, team: str | None, miss: LoggedPlay | None, previous_counts: tuple[int, int]
) -> str | None:
    """Infer offensive or defensive from the subtype, else the team of `miss`, else the rebound counts."""
    if reported_action := normalise_action("rebound", rebound.row.reported.sub_type):
        return reported_action
    if miss and miss.team and team:
        return "offensive rebound" if miss.team == team else "defensive rebound"
    offensive_count, defensive_count = rebound.description.rebound_counts or previous_counts
    increase = (offensive_count - previous_counts[0], defensive_count - previous_counts[1])
    return {(1, 0): "offensive rebound", (0, 1): "defensive rebound"}.get(increase)


def _merge_turnovers(plays: list[LoggedPlay]) -> list[LoggedPlay]:
    """Merge the separate turnover row of each steal and offensive foul into that play."""
    merged_indices = set()
    for index, logged_play in enumerate(plays):
        play = logged_play.play
        if play.kind != "foul" and (play.kind != "steal" or play.opponent or play.action):
            continue
        predicate = partial(_is_resulting_turnover, logged_play)
        paired_index = _find_paired_play(
            plays, index, logged_play.numbers[0], (logged_play.period, logged_play.clock_s), predicate
        )
        if paired_index is None or paired_index in merged_indices:
            continue
        merged_indices.add(paired_index)
        turnover = plays[paired_index]
        if play.kind == "steal":
            play = replace(play, action=turnover.play.action, opponent=turnover.play.player)
        plays[index] = _merge_row(logged_play, play, turnover.numbers[0], turnover.descriptions[0])
    return [logged_play for index, logged_play in enumerate(plays) if index not in merged_indices]


def _is_resulting_turnover(cause: LoggedPlay, logged_play: LoggedPlay) -> bool:
    if logged_play.play.kind != "turnover":
        return False
    is_for_foul = "foul" in (logged_play.play.action or "foul")
    if cause.play.kind == "foul":
        return is_for_foul and logged_play.play.player == cause.play.player
    return logged_play.play.action != "offensive foul" and (
        logged_play.team is None or logged_play.team != cause.team
    )


def _is_unblocked_miss(logged_play: LoggedPlay) -> bool:
    return logged_play.play.kind == "shot" and not logged_play.play.made and logged_play.play.opponent is None


def _find_paired_play(
    plays: Sequence[LoggedPlay],
    index: int,
    number: int,
    game_time: tuple[int, float],
    predicate: Callable[[LoggedPlay], bool],
) -> int | None:
    """Return the index of a play near `index` that satisfies `predicate`, or None.

    A play with `number` is preferred, then the nearest earlier play, then the nearest later one. An unparsed
    row may be the true match, so only a play with `number` is accepted across such a row.
    """
    candidate_indices = [
        other_index
        for other_index in range(
            max(index - _MAX_ROWS_APART, 0), min(index + _MAX_ROWS_APART + 1, len(plays))
        )
        if abs(plays[other_index].clock_s - game_time[1]) <= SAME_PLAY_S
        and plays[other_index].period == game_time[0]
        and predicate(plays[other_index])
    ]
    candidate_indices.sort(
        key=lambda other_index: (
            plays[other_index].numbers[0] != number,
            other_index >= index,
            abs(other_index - index),
        )
    )
    for other_index in candidate_indices:
        intervening_plays = plays[min(other_index, index) + 1 : max(other_index, index) + 1]
        if plays[other_index].numbers[0] == number or not any(
            logged_play.follows_unknown_row for logged_play in intervening_plays
        ):
            return other_index
    return None


def _merge_row(logged_play: LoggedPlay, play: Play, number: int, description: str) -> LoggedPlay:
    numbers = tuple(dict.fromkeys((*logged_play.numbers, number)))
    return replace(
        logged_play, play=play, numbers=numbers, descriptions=(*logged_play.descriptions, description)
    )


def _qualify_unidentified_namesakes(plays: list[LoggedPlay]) -> tuple[LoggedPlay, ...]:
    """Qualify two players with the same name by their roles, if no ID or team distinguishes them."""
    for index, logged_play in enumerate(plays):
        play = logged_play.play
        if (name := play.player) is None:
            continue
        previous = plays[index - 1] if index else None
        if play.kind == "shot" and play.teammate == name:
            play = replace(play, teammate=qualify_name(name, "teammate"))
        elif play.opponent == name:
            play = replace(play, opponent=qualify_name(name, "opponent"))
        elif previous and previous.play.player == name and _is_defensive_play(logged_play, previous):
            play = replace(play, player=qualify_name(name, "opponent"))
        if play is not logged_play.play:
            plays[index] = replace(logged_play, play=play)
    return tuple(plays)


def _is_defensive_play(logged_play: LoggedPlay, shot: LoggedPlay) -> bool:
    if shot.play.kind != "shot" or logged_play.team is not None or logged_play.follows_unknown_row:
        return False
    if shot.play.made:
        return logged_play.play.action == "shooting foul" and logged_play.clock_s == shot.clock_s
    return logged_play.play.action == "defensive rebound"
