"""Identification of the hitters across the changes of ends of a match."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from courtside.analysis.score import SURE, Correction, Rules, infer_score
from courtside_core.errors import CourtsideError
from courtside_core.records import Shot
from courtside_core.video.reader import Video

logger = logging.getLogger(__name__)


def assign_player_names(
    shots: Iterable[Shot],
    video: Video,
    players: Sequence[str],
    rules: Rules,
    corrections: Sequence[Correction],
) -> Iterator[Shot]:
    """Yield `shots` with `player` and `game` filled in wherever the inferred score determines them.

    Values from the hits file are kept. Later rallies determine when the ends changed, so all shots are
    buffered first. On an error or an interrupt, the buffered shots are yielded unchanged before it is raised.
    """
    buffered_shots: list[Shot] = []
    try:
        buffered_shots.extend(shots)
        match = infer_score(buffered_shots, players, rules, corrections, video=video)
    except (CourtsideError, KeyboardInterrupt):
        yield from buffered_shots
        raise
    unnamed_starts_s = []
    for rally in match.rallies:
        game = rally.game if rally.game_confidence >= SURE else None
        if not rally.has_certain_ends and not all(shot.player for shot in rally.shots):
            unnamed_starts_s.append(rally.shots[0].start_s)
        for shot in rally.shots:
            player_index = rally.identify_player(shot.side)
            name = None if player_index is None else players[player_index]
            yield replace(shot, player=shot.player or name, game=shot.game or game)
    if unnamed_starts_s:
        logger.warning(
            f"The players may have changed ends: in {len(unnamed_starts_s)} of {len(match.rallies)} rallies, "
            f"the first at {unnamed_starts_s[0]:.0f} s, they are called the far and the near player. Specify "
            f"the far player with --corrections, or set --points if the games are not to {rules.points}."
        )
