"""The shots, rallies and rally winners of a BFMD match, from its annotation files and its timeline."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from courtside_core.errors import InputError
from courtside_core.shot_labels import parse_shot_type
from dataset_scripts.badminton.frame_clock import FrameClock
from dataset_scripts.badminton.label_studio.rows import build_timeline_shots, get_rally_key
from dataset_scripts.badminton.label_studio.timeline import LabelTimeline
from dataset_scripts.badminton.limits import validate_hit_count
from dataset_scripts.badminton.side_names import get_unique_label, normalize_player_name, parse_side
from dataset_scripts.report import ConversionReport
from dataset_scripts.rows import DatasetRow

from .files import (
    FRAME_OFFSETS,
    BfmdGame,
    BfmdMetadata,
    BfmdPackage,
    BfmdScore,
    BfmdScoreEvent,
    BfmdShotAnnotation,
    BfmdShotList,
)


def read_listed_shots(
    package: BfmdPackage, match: str, clock: FrameClock, report: ConversionReport
) -> dict[int, DatasetRow]:
    """Return the labels of each frame in the `hit_inferred` and `caption` files; `caption` overrides."""
    shots: dict[int, DatasetRow] = {}
    for annotation_type in ("hit_inferred", "caption"):
        shot_list, path = (
            package.read_annotation(annotation_type, match, BfmdShotList) or BfmdShotList(),
            package.find_file(annotation_type, match),
        )
        records = defaultdict(list)
        for hit_number, shot in enumerate(shot_list.shots or shot_list.hits, 1):
            validate_hit_count(hit_number, path)
            frame = clock.validate_frame(
                shot.frame + FRAME_OFFSETS[annotation_type], f"{path}, hit {hit_number}"
            )
            if frame in records:
                report.skipped["second records of one hit"].append(f"{annotation_type}/{match}/{frame}")
            records[frame].append(_get_labels(shot))
        for frame, labels in records.items():
            shots[frame] = shots.get(frame, {}) | _get_agreed_labels(labels)
    return shots


def merge_timeline_labels(
    listed_shots: Mapping[int, DatasetRow], timeline: LabelTimeline, match: str, report: ConversionReport
) -> list[DatasetRow]:
    """Return the shots in frame order, with the labels that `listed_shots` lack taken from `timeline`.

    A hit that is only on the timeline becomes a shot if it has a caption, or if `listed_shots` is empty.
    """
    timeline_shots = build_timeline_shots(timeline, match, report)
    if not listed_shots:
        return timeline_shots
    shots = dict(listed_shots)
    for timeline_shot in timeline_shots:
        if (frame := timeline_shot["frame"]) in shots or timeline_shot["caption"]:
            shots[frame] = _get_agreed_labels([timeline_shot]) | shots.get(frame, {})
    descriptions = {"caption": "corrected caption", "shot_type": "known shot type", "side": "known side"}
    for frame, shot in sorted(shots.items()):
        for name, description in descriptions.items():
            if name not in shot:
                report.notes[f"singles hits with no {description}"].append(f"{match}/{frame}")
    return [shot | {"frame": frame} for frame, shot in sorted(shots.items())]


def _get_labels(shot: BfmdShotAnnotation) -> DatasetRow:
    texts = [shot.captions.refined, shot.captions.clean] if shot.captions else []
    return {
        "game": shot.game,
        "rally": shot.rally,
        "side": parse_side(shot.side or ""),
        "player": normalize_player_name(shot.player),
        "shot_type": parse_shot_type(shot.shot_type or ""),
        "source_shot_type": shot.shot_type or None,
        "caption": next((" ".join(text.split()) for text in texts if text and text.strip()), None),
        "rally_winner": shot.rally_winner or None,
    }


def _get_agreed_labels(records: Sequence[DatasetRow]) -> DatasetRow:
    """Return the labels that have exactly one non-None value in `records`, which describe one hit."""
    labels = {name: get_unique_label(record[name] for record in records) for name in records[0]}
    return {name: label for name, label in labels.items() if label is not None}


def enumerate_games(metadata: BfmdMetadata, match: str) -> list[tuple[int, BfmdGame]]:
    games = {}
    for name, game in metadata.games.items():
        if not (name_match := re.fullmatch(r"game(\d{1,3})", name)):
            raise InputError(f"The metadata of {match} has a game {name!r}; expected game1, game2 or game3.")
        games[int(name_match[1])] = game
    return sorted(games.items())


def build_metadata_rallies(metadata: BfmdMetadata, match: str, clock: FrameClock) -> list[DatasetRow]:
    """Build the rally rows in chronological order, each with its winner and the resulting score."""
    rallies, offset = [], FRAME_OFFSETS["metadata"]
    for game_number, game in enumerate_games(metadata, match):
        previous_score: BfmdScore | None = BfmdScore(0, 0)
        for rally_index, (span, event) in enumerate(
            zip(game.rallies, _align_score_events(game), strict=True)
        ):
            next_score = event.score_after_rally
            clock.validate_frame(
                max(min(span.start, span.end) + offset, 0),
                f"{match}, game {game_number}, rally {rally_index}",
            )
            rallies.append(
                {
                    "game": game_number,
                    "rally": rally_index,
                    **clock.build_span_columns(span.start + offset, span.end + offset),
                    "winner": metadata.resolve_player_name(
                        event.winner or _infer_scorer(previous_score, next_score)
                    ),
                    "player1_score": next_score and next_score.player1,
                    "player2_score": next_score and next_score.player2,
                }
            )
            previous_score = next_score
    return sorted(rallies, key=lambda rally: rally["start_frame"])


def _align_score_events(game: BfmdGame) -> list[BfmdScoreEvent]:
    """Return one score event per rally, which is empty if no event can be matched to the rally."""
    if len(game.score_events) == len(game.rallies):
        return game.score_events
    events_by_start_frame = {event.rally_start: event for event in game.score_events}
    return [events_by_start_frame.get(span.start, BfmdScoreEvent()) for span in game.rallies]


def _infer_scorer(previous_score: BfmdScore | None, next_score: BfmdScore | None) -> str | None:
    """Return the only player who gained points, or None after a let or a missing rally."""
    if previous_score is None or next_score is None:
        return None
    gains = {
        "player1": next_score.player1 - previous_score.player1,
        "player2": next_score.player2 - previous_score.player2,
    }
    scorers = [player for player, gain in gains.items() if gain]
    return scorers[0] if len(scorers) == 1 and gains[scorers[0]] > 0 else None


def build_rallies_from_shots(shots: list[DatasetRow], clock: FrameClock) -> list[DatasetRow]:
    """Build a row spanning the hits of each rally in `shots`. The fallback for a match without metadata."""
    frames_by_rally = defaultdict(list)
    for shot in shots:
        if "rally" in shot:
            frames_by_rally[shot.get("game"), shot["rally"]].append(shot["frame"])
    return [
        {"game": game, "rally": rally, **clock.build_span_columns(hit_frames[0], hit_frames[-1])}
        for (game, rally), hit_frames in frames_by_rally.items()
    ]


def fill_winners(rallies: list[DatasetRow], shots: list[DatasetRow], metadata: BfmdMetadata) -> None:
    """Fill in the rally winners that the score does not determine from the `rally_winner` of `shots`."""
    labeled_winners = {}
    for shot in shots:
        if "rally_winner" in shot:
            shot["rally_winner"] = metadata.resolve_player_name(shot["rally_winner"])
            labeled_winners[get_rally_key(rallies, shot)] = shot["rally_winner"]
    for rally in rallies:
        rally["winner"] = rally.get("winner") or labeled_winners.get((rally.get("game"), rally["rally"]))
