"""Loading a `Match` from any source: from labels if it has them, otherwise by inference."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from courtside.analysis.court.reader import read_court
from courtside.analysis.match import PLAYERS, Match, Rally
from courtside.analysis.score import Rules, read_corrections, validate_players
from courtside.name_matching import find_matching_names, replace_name
from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.records import Shot
from courtside_core.shot_labels import PLAYER_TOKEN
from courtside_core.video.reader import Video
from courtside_core.writers import open_writers, read_records

from .coordinates import assign_court_positions, scale_labels, select_court, validate_hitter_positions
from .inferred_match import build_inferred_match
from .labels import MatchLabels, build_labeled_rallies, collect_final_scores
from .readers import read_source

logger = logging.getLogger(__name__)


# The longest real matches have fewer than 3,000 shots.
MAX_SHOTS = 50_000


def load_match(
    source: PathLike,
    *,
    video: PathLike | None = None,
    match: str | None = None,
    players: Sequence[str] | None = None,
    points: int = 21,
    games: int | None = None,
    court: PathLike | None = None,
    corrections: PathLike | None = None,
    with_court: bool = True,
    captions_path: PathLike | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Match:
    """Load one singles match, and infer the score, players and positions that `source` does not label.

    Args:
        source: A video, captions, a BFMD package or annotation file, a ShuttleSet directory, or a dataset.
        video: The match video, unless `source` is or references one. It may be a resized copy.
        match: The full or partial name of one match in a `source` that contains several.
        players: The names of the far and the near player in the first rally.
        points: The points needed to win a game.
        games: The maximum number of games in the match.
        court: The corners in video pixels, in a format of `read_court`. By default they come from the
            labels or are detected in the video.
        corrections: An edited `rallies.csv`, for a source without labeled points.
        with_court: If False, court detection is skipped and the strokes have no positions in meters.
        captions_path: The `.jsonl` file in which to save the captions if `source` is a video.
        checkpoint: Saves captioning progress and resumes an interrupted run.
    """
    rules = Rules(points, games)
    names = validate_players(players)
    if names and names[0] == names[1]:
        raise InputError(f"players contains {names[0]!r} twice; expected two different names.")
    input_court = None if court is None else read_court(court)
    input_corrections = [] if corrections is None else read_corrections(corrections)
    if video is not None:
        Video(video).close()
    read_video = partial(_caption_source_video, captions_path=captions_path, checkpoint=checkpoint)
    labels = read_source(Path(source), match, None if video is None else Path(video), read_video)
    if not labels.shots:
        raise InputError(f"{source} has no shots; expected a match with labeled or captioned shots.")
    if len(labels.shots) > MAX_SHOTS:
        raise InputError(
            f"{source} has {len(labels.shots):,} shots; expected one match of at most {MAX_SHOTS:,}."
        )
    if input_corrections and labels.has_points:
        raise InputError(
            f"{source} has labeled points, so the corrections in {corrections} do not apply. Edit the labels."
        )
    match_video = None if labels.video is None else Video(labels.video)
    labels = scale_labels(labels, match_video, Path(source))
    loaded_match = (
        _build_labeled_match(labels, names, rules)
        if labels.has_points
        else build_inferred_match(labels, names, rules, input_corrections, match_video)
    )
    if not loaded_match.strokes:
        raise InputError(f"No rally of {source} is a point with shots. Check its shots and the corrections.")

    selected_court = select_court(labels, input_court, match_video, source) if with_court else None
    rallies = tuple(
        _assign_player_names(assign_court_positions(rally, selected_court, labels.landings), loaded_match)
        for rally in loaded_match.rallies
    )
    if court is not None and with_court:
        validate_hitter_positions(court, rallies)
    origin: dict[str, Any] = {
        "source": Path(source),
        "video": video and Path(video),
        "match": match,
        "players": names and ",".join(names),
        "points": None if points == Rules.points else str(points),
        "games": games and str(games),
        "corrections": corrections and Path(corrections),
        "court": court and (Path(court) if Path(court).is_file() else str(court)),
    }
    notes = list(loaded_match.notes)
    if missing_count := loaded_match.missing_point_count:
        prefix = "The labels lack the shots of" if loaded_match.is_labelled else "No shots were found for"
        notes.append(f"{prefix} {missing_count} of the match's points.")
    if match_video and (late_count := sum(rally.start_s > match_video.duration_s for rally in rallies)):
        notes.append(f"The video file is truncated, and ends before {late_count} of the rallies.")
    return replace(
        loaded_match,
        rallies=rallies,
        notes=tuple(notes),
        origin={name: value for name, value in origin.items() if value},
    )


def _build_labeled_match(labels: MatchLabels, input_names: tuple[str, str] | None, rules: Rules) -> Match:
    assert labels.names
    rallies, names = build_labeled_rallies(labels, labels.names, rules), labels.names
    if input_names:
        first_stroke = next(
            (s for r in rallies for s in r.strokes if s.shot.side and s.player is not None), None
        )
        names = (
            input_names[::-1]
            if first_stroke and (first_stroke.shot.side == "top") != (first_stroke.player == 0)
            else input_names
        )
        # Labels identify the players, so passing their names in reverse order must not swap them.
        if any(
            find_matching_names(name, labels.names) == [other]
            for name, other in zip(names, labels.names[::-1], strict=True)
        ):
            names = names[::-1]
    scores = collect_final_scores(labels, rallies)
    notes = [
        f"The labels of game {game} stop at {a}\N{EN DASH}{b}, before its end."
        for game, (a, b) in scores.items()
        if not rules.is_game_won(a, b)
    ]
    return Match(
        labels.title,
        names,
        tuple(rallies),
        scores,
        labels.video,
        _get_match_winner(labels, scores.values(), rules),
        is_labelled=True,
        notes=tuple(notes),
    )


def _get_match_winner(labels: MatchLabels, scores: Iterable[tuple[int, int]], rules: Rules) -> int | None:
    """Return the labeled winner, or else the player who has won the match according to the game `scores`."""
    if labels.names and labels.winner in labels.names:
        return labels.names.index(labels.winner)
    game_winners = [int(b > a) for a, b in scores if rules.is_game_won(a, b)]
    return next((player for player in PLAYERS if game_winners.count(player) > rules.max_games / 2), None)


def _assign_player_names(rally: Rally, match: Match) -> Rally:
    """Return `rally` with the hitters' names in its captions, replacing any names from the source."""

    def assign_name(shot: Shot, name: str | None) -> Shot:
        if shot.player and name and shot.player != name and not match.by_side:
            text = replace_name(shot.text, shot.player, PLAYER_TOKEN, max_count=1)
            shot = replace(shot, player=name, text=text)
        return replace(shot, text=shot.text.replace(PLAYER_TOKEN, name or "The player"))

    strokes = (replace(s, shot=assign_name(s.shot, match.get_player_name(s.player))) for s in rally.strokes)
    return replace(rally, strokes=tuple(strokes))


def _caption_source_video(video: Path, captions_path: PathLike | None, checkpoint: Checkpoint) -> list[Shot]:
    """Caption `video`, and save the captions to `captions_path`, by default in a temporary directory."""
    Video(video).close()
    captions_path = captions_path or Path(mkdtemp(prefix="courtside-"), f"{video.stem}.jsonl")
    with open_writers([captions_path], record_type=Shot, video=video) as writers:
        # Imported here so that other sources need no PyTorch, and paths are validated before the slow import.
        from courtside.captioning import caption_video

        for shot in caption_video(video, checkpoint=checkpoint):
            writers.write(shot)
    logger.info(
        "Saved the captions to %s. To reuse them, pass that file as SOURCE with --video %s.",
        captions_path,
        video,
    )
    return read_records(captions_path, Shot)
