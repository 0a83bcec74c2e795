"""Inference of shot outcomes, shot values and the running score from all the evidence in a log.

Corrections leave reported scores stale, so the score is the sum of the points wherever possible.
"""

import logging
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from modeling_nbastream.facts import Play

from .descriptions import ParsedDescription, parse_description
from .descriptions.actions import parse_points
from .rows import LogRow

logger = logging.getLogger(__name__)

SHOT_TYPES = ("shot", "free_throw")

# The prefix of G League game IDs. In that league, one free throw can be worth up to 3 points.
_G_LEAGUE_PREFIX = "20"
_MAX_REBOUND_DELAY_S = 5.0
# If the `clock_s` of its first play is below this value, a log lacks the start of the game.
_MIN_FIRST_PLAY_CLOCK_S = 11 * 60

# Both tuples are (home, away). A row's points are None if their value or their team is unknown.
_Points = tuple[int, int]
_Matchup = tuple[str | None, str | None]


class ParsedRow(NamedTuple):
    """A row with its `description`, its `play` completed from the columns, and its `score` if plausible."""

    row: LogRow
    description: ParsedDescription
    play: Play | None
    score: tuple[int, int] | None


def parse_rows(rows: Sequence[LogRow], game_id: str | None) -> list[ParsedRow]:
    """Parse `rows`, which are in game order. A play's `made` and `points` remain None without evidence."""
    is_g_league = game_id is not None and len(game_id) == 10 and game_id.startswith(_G_LEAGUE_PREFIX)
    parsed_rows, has_scored = [], False
    for row in rows:
        description = parse_description(row.description, row.reported.play_type)
        play = description.play
        if play and play.kind in SHOT_TYPES:
            play = _apply_columns(play, row, is_g_league)
        # Older V3 logs write 0-0 for a blank score.
        score = None if has_scored and row.score == (0, 0) else row.score
        has_scored = has_scored or bool(score and sum(score))
        parsed_rows.append(ParsedRow(row, description, play, score))
    for indices, points in _iter_score_changes(parsed_rows):
        _apply_score_change(parsed_rows, indices, points)
    for index, (_, _, play, _) in enumerate(parsed_rows[:-1]):
        if (
            play
            and play.kind in SHOT_TYPES
            and play.made is None
            and _is_rebound_of_shot(parsed_rows[index + 1], rows[index])
        ):
            parsed_rows[index] = parsed_rows[index]._replace(play=replace(play, made=False))
    return parsed_rows


def _is_rebound_of_shot(following: ParsedRow, shot: LogRow) -> bool:
    row, _, play, _ = following
    is_within_max_delay = row.period == shot.period and shot.clock_s - row.clock_s <= _MAX_REBOUND_DELAY_S
    return is_within_max_delay and play is not None and play.kind == "rebound"


def _has_unknown_points(parsed: ParsedRow) -> bool:
    """Return whether `parsed` may have changed the score by an unknown amount."""
    if (play := parsed.play) is None:
        return parsed.description.category == "unknown" and parsed.row.reported.play_type in (
            None,
            *SHOT_TYPES,
        )
    return play.kind in SHOT_TYPES and (play.made is None or (play.made and play.points is None))


def _apply_columns(play: Play, row: LogRow, is_g_league: bool) -> Play:
    reported = row.reported
    made, points = reported.made if play.made is None else play.made, play.points
    if play.kind == "shot":
        # Unless the description states the value, `points` is only a default or inferred from the distance.
        if reported.points in (2, 3) and reported.points != points and parse_points(row.description) is None:
            points = reported.points
    elif points is None:
        is_one_of_several = (play.action or "")[-1:].isdigit()
        points = 1 if is_one_of_several else reported.points or (None if is_g_league else 1)
    if (made, points) == (play.made, play.points):
        return play
    action = play.action or ("jump shot" if points == 3 else None)
    return Play(
        play.kind,
        play.player,
        action,
        points,
        made,
        play.assisted,
        play.blocked,
        play.teammate,
        play.opponent,
    )


def _iter_score_changes(rows: Sequence[ParsedRow]) -> Iterator[tuple[list[int], int]]:
    """Yield the indices of rows with unknown points between two reported scores, and their total points."""
    total: int | None = None
    indices: list[int] = []
    for index, parsed in enumerate(rows):
        if _has_unknown_points(parsed):
            indices.append(index)
        elif total is not None and parsed.play and parsed.play.made:
            total += parsed.play.points or 0
        if parsed.score:
            if indices and total is not None:
                yield indices, sum(parsed.score) - total
            total, indices = sum(parsed.score), []


def _apply_score_change(rows: list[ParsedRow], indices: Sequence[int], points: int) -> None:
    """Complete the plays at `indices`, which scored `points` in total, if the solution is unique."""
    plays = {index: play for index in indices if (play := rows[index].play)}
    if points == 0:
        plays = {index: replace(play, made=False) for index, play in plays.items() if play.made is None}
    elif len(plays) < len(indices):
        return
    elif len(plays) == 1 and (play := plays[indices[0]]).points is None:
        is_possible = points in (2, 3) or (points == 1 and play.kind == "free_throw")
        plays = {indices[0]: replace(play, made=True, points=points)} if is_possible else {}
    elif all(values := [play.points or 0 for play in plays.values()]) and sum(values) == points:
        plays = {index: replace(play, made=True) for index, play in plays.items()}
    else:
        return
    for index, play in plays.items():
        rows[index] = rows[index]._replace(play=play)


class RunningScore(NamedTuple):
    """The score after a row. Unless `is_known`, `home` and `away` are only lower bounds."""

    home: int
    away: int
    is_known: bool


def is_score_anchored(rows: Sequence[ParsedRow], sides_known: bool) -> bool:
    """Return whether the initial score and the assignment of scores to teams are both known."""
    if any(parsed.score and sum(parsed.score) for parsed in rows):
        return sides_known
    return _starts_at_tip_off(rows)


def _starts_at_tip_off(rows: Sequence[ParsedRow]) -> bool:
    row, play = next((parsed.row, parsed.play) for parsed in rows if parsed.play)
    return row.period == 1 and (play.kind == "jump_ball" or row.clock_s >= _MIN_FIRST_PLAY_CLOCK_S)


def compute_scores(
    path: Path, rows: Sequence[ParsedRow], row_teams: Sequence[str | None], matchup: _Matchup
) -> list[RunningScore]:
    """Return the score after each of `rows`, whose teams are `row_teams`. `matchup` is (home, away)."""
    points = [_get_points(parsed, team, matchup) for parsed, team in zip(rows, row_teams, strict=True)]
    running_scores = _sum_points(points, (0, 0), -1)
    reported_scores = [(index, parsed.score) for index, parsed in enumerate(rows) if parsed.score]
    if not reported_scores:
        return running_scores
    last_index, final_score = reported_scores[-1][0], max((score for _, score in reported_scores), key=sum)
    # An excerpt from later in the game starts above zero. Any other difference implies missing points.
    first_index, first_score = reported_scores[0]
    for initial_score in (
        (0, 0),
        (
            first_score[0] - running_scores[first_index].home,
            first_score[1] - running_scores[first_index].away,
        ),
    ):
        total = (
            initial_score[0] + running_scores[last_index].home,
            initial_score[1] + running_scores[last_index].away,
        )
        if (
            total == final_score
            and min(initial_score) >= 0
            and (initial_score == (0, 0) or running_scores[first_index].is_known)
        ):
            return _sum_points(points, initial_score, last_index)
    if None not in points:
        logger.warning(
            "The points in %s do not add up to its final score, so rows are missing or duplicated.", path
        )
    return _follow_reported_scores(
        _drop_stale_scores(reported_scores), points, RunningScore(0, 0, _starts_at_tip_off(rows))
    )


def _get_points(parsed: ParsedRow, team: str | None, matchup: _Matchup) -> _Points | None:
    if _has_unknown_points(parsed):
        return None
    if not (parsed.play and parsed.play.made):
        return 0, 0
    points = parsed.play.points or 0
    return None if team is None else {matchup[0]: (points, 0), matchup[1]: (0, points)}.get(team)


def _sum_points(
    points: Sequence[_Points | None], start: _Points, last_verified_index: int
) -> list[RunningScore]:
    """Return the running totals from `start`. Unknown `points` up to `last_verified_index` are zero."""
    score, scores = RunningScore(*start, True), []
    for index, row_points in enumerate(points):
        if row_points is None and index > last_verified_index:
            score = score._replace(is_known=False)
        elif row_points and row_points != (0, 0):
            score = RunningScore(score.home + row_points[0], score.away + row_points[1], score.is_known)
        scores.append(score)
    return scores


def _drop_stale_scores(reported_scores: Sequence[tuple[int, _Points]]) -> list[tuple[int, _Points]]:
    """Return the longest subsequence of the (row index, score) pairs whose total is non-decreasing."""
    totals: list[int] = []
    lengths = []
    for _, score in reported_scores:
        lengths.append(length := bisect_right(totals, sum(score)))
        totals[length : length + 1] = [sum(score)]
    subsequence: list[tuple[int, _Points]] = []
    for item, length in zip(reversed(reported_scores), reversed(lengths), strict=True):
        if length == len(totals) - len(subsequence) - 1:
            subsequence.append(item)
    return subsequence[::-1]


def _follow_reported_scores(
    reported_scores: Sequence[tuple[int, _Points]], points: Sequence[_Points | None], start: RunningScore
) -> list[RunningScore]:
    """Return the reported scores, with running totals for the rows between them."""
    scores: list[RunningScore] = []
    previous_score, start_index = start, 0
    for index, score in reported_scores:
        totals = _sum_points(points[start_index : index + 1], previous_score[:2], -1)
        # Totals that differ from the next reported score are valid only before the row with unknown points.
        is_consistent = totals[-1][:2] == score or (previous_score.is_known and not totals[-1].is_known)
        home, away = max(score[0], previous_score.home), max(score[1], previous_score.away)
        scores += [
            RunningScore(min(total.home, home), min(total.away, away), total.is_known and is_consistent)
            for total in totals[:-1]
        ]
        is_stale = (home, away) != score or home < totals[-1].home or away < totals[-1].away
        previous_score, start_index = RunningScore(home, away, not is_stale), index + 1
        scores.append(previous_score)
    totals = _sum_points(points[start_index:], previous_score[:2], -1)
    return scores + [total._replace(is_known=total.is_known and previous_score.is_known) for total in totals]
