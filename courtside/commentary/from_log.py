"""Commentary from a play-by-play log that is aligned to the video by the on-screen game clock."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.files import PathLike
from courtside_core.records import Commentary
from dataset_scripts.basketball.alignment import AlignedEvent, align_video
from dataset_scripts.basketball.alignment.boundaries import DEFAULT_RULES, read_boundary_rules
from dataset_scripts.basketball.expander import Expander, load_expander
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.chains import PlayChain
from dataset_scripts.basketball.play_by_play.game_log import GameLog
from modeling_nbastream.facts import UNKNOWN
from modeling_nbastream.text.roster import Roster
from modeling_nbastream.wording import TEAM_PLAY_KINDS, describe_team_play

if TYPE_CHECKING:
    from courtside_core.nn.precision import Precision


def commentate_from_log(
    video: PathLike,
    pbp: PathLike,
    *,
    period: int | None = None,
    roster: Roster | None = None,
    clock: PathLike | None = None,
    boundaries: PathLike | None = None,
    expander: str | None = None,
    precision: "Precision" = "auto",
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Iterator[Commentary]:
    """Yield a record for each event of the log `pbp` that `video` shows, including free throws, in order.

    Plays whose clock was never visible, and video segments that the log does not cover, are skipped with a
    warning. `confidence` is 1 if the clock determines the timestamp, and None during a stoppage, where the
    timestamp is estimated.

    Args:
        period: The only period to process. Required if the scoreboard shows no period, or an ambiguous OT.
        roster: Supplies the players' full names.
        clock: An output file of `courtside clock`. If None, the clock is read from `video`, which requires
            the `ocr` extra.
        boundaries: A table of boundary rules that override the defaults.
        expander: A chat model that generates the text. If None, templates are used.
        precision: Numeric precision of `expander`.
        checkpoint: Saves the progress of the clock reader and the expander, so that a rerun resumes.
    """
    log = read_game_log(pbp, roster)
    rules = DEFAULT_RULES if boundaries is None else read_boundary_rules(boundaries)
    # Load the expander before reading the video, so that an invalid name fails early.
    expand = load_expander(expander, precision, checkpoint)
    events = align_video(log, video, clock=clock, period=period, rules=rules, checkpoint=checkpoint).events
    emitted_s = 0.0
    for event, text in zip(events, _describe_chains([event.chain for event in events], expand), strict=True):
        # Keep `emitted_s` monotonic, so that the displayed score never decreases.
        emitted_s = max(emitted_s, event.end_s)
        yield _build_commentary(event, log, emitted_s, text)


def _describe_chains(chains: Sequence[PlayChain], expand: Expander) -> list[str]:
    """Return each chain's text. Team plays bypass `expand`, whose prompt requires a player as subject."""
    team_texts = {
        index: describe_team_play(first_play.play, first_play.team)
        for index, first_play in enumerate(chain.plays[0] for chain in chains)
        if first_play.play.player is None and first_play.play.kind in TEAM_PLAY_KINDS
    }
    texts = iter(expand([chain.facts for index, chain in enumerate(chains) if index not in team_texts]))
    return [team_texts.get(index) or next(texts) for index in range(len(chains))]


def _build_commentary(event: AlignedEvent, log: GameLog, emitted_s: float, text: str) -> Commentary:
    first_play, last_play = event.chain.plays[0], event.chain.plays[-1]
    facts = event.chain.facts
    score = f"{log.away} {last_play.away_score} - {log.home} {last_play.home_score}"
    return Commentary(
        start_s=event.start_s,
        end_s=event.end_s,
        emitted_s=emitted_s,
        event_type=facts.event_type,
        action=None if facts.action == UNKNOWN else facts.action,
        players=facts.player_names,
        confidence=None if event.estimated else 1.0,
        text=text,
        period=first_play.period,
        clock_s=first_play.clock_s,
        team=first_play.team,
        score=score if log.home and log.away and log.knows_score and last_play.score_known else None,
    )
