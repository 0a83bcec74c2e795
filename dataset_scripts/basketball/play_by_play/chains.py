"""Grouping of a log's plays into NBA_Streaming's events, such as a miss with its rebound and putback."""

from collections.abc import Sequence
from dataclasses import dataclass

from modeling_nbastream.facts import Facts

from .game_log import SAME_PLAY_S, GameLog, LoggedPlay, is_team_rebound

_PUTBACK_WORDS = frozenset({"putback", "tip"})


@dataclass(frozen=True)
class PlayChain:
    """The plays of one event, in order and within one period."""

    plays: tuple[LoggedPlay, ...]

    @property
    def facts(self) -> Facts:
        return Facts(tuple(logged_play.play for logged_play in self.plays))

    @property
    def in_dataset(self) -> bool:
        """False for free throws and team plays, which NBA_Streaming does not caption."""
        first = self.plays[0].play
        return first.kind != "free_throw" and first.player is not None


def event_chains(log: GameLog) -> list[PlayChain]:
    """Partition the plays of `log` into chains, omitting team rebounds, which are only statistical."""
    chains = []
    used_indices: set[int] = set()
    for start_index, logged_play in enumerate(log.plays):
        if start_index in used_indices or is_team_rebound(logged_play.play):
            continue
        indices = [start_index]
        while (index := _find_next_index(log.plays, indices)) is not None and index not in used_indices:
            indices.append(index)
        used_indices.update(indices)
        chains.append(PlayChain(tuple(log.plays[index] for index in indices)))
    return chains


def _find_next_index(plays: Sequence[LoggedPlay], indices: Sequence[int]) -> int | None:
    """Return the index of the play that continues the chain of the plays at `indices`, or None."""
    index = indices[-1]
    current_play = plays[index]
    if current_play.play.kind == "shot" and current_play.play.made:
        return _find_foul_on_basket(plays, index)
    if (
        index + 1 == len(plays)
        or (next_play := plays[index + 1]).period != current_play.period
        or next_play.follows_unknown_row
    ):
        return None
    if current_play.play.kind == "shot":
        is_linked = next_play.play.kind == "rebound" and not is_team_rebound(next_play.play)
        # As in NBA_Streaming, the rebound after a series of putbacks is a separate event.
        if len(indices) > 1:
            is_linked = is_linked and index + 2 < len(plays) and _is_putback(next_play, plays[index + 2])
    else:
        is_linked = len(indices) > 1 and _is_putback(current_play, next_play)
    return index + 1 if is_linked else None


def _is_putback(rebound: LoggedPlay, shot: LoggedPlay) -> bool:
    return (
        (rebound.play.kind, shot.play.kind) == ("rebound", "shot")
        and not shot.follows_unknown_row
        and rebound.play.player == shot.play.player
        and not _PUTBACK_WORDS.isdisjoint((shot.play.action or "").split())
    )


def _find_foul_on_basket(plays: Sequence[LoggedPlay], index: int) -> int | None:
    """Return the index of an opponent's foul on the basket at `index`, or None.

    NBA_Streaming instead links any subsequent foul.
    """
    basket = plays[index]
    nearby_indices = []
    for later_index in range(index + 1, len(plays)):
        logged_play = plays[later_index]
        is_later = logged_play.period != basket.period or basket.clock_s - logged_play.clock_s > SAME_PLAY_S
        if is_later or logged_play.play.kind == "shot" or logged_play.follows_unknown_row:
            break
        nearby_indices.append(later_index)
    free_throw_shooters = [
        plays[later_index].play.player
        for later_index in nearby_indices
        if plays[later_index].play.kind == "free_throw"
    ]
    for later_index in nearby_indices:
        foul = plays[later_index]
        if foul.play.kind != "foul" or (foul.team is not None and foul.team == basket.team):
            continue
        action = foul.play.action or ""
        may_be_on_shot = "flagrant" in action or action in ("", "foul", "personal foul")
        if "shooting" in action or (may_be_on_shot and free_throw_shooters == [basket.play.player]):
            return later_index
    return None
