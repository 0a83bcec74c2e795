"""Conversion of a badminton video file to timed captions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from courtside.analysis.score import DEFAULT_RULES, Rules, read_corrections, validate_players
from courtside.pretrained import STARTER, WEIGHTS_DIRECTORY
from courtside.progress import create_progress_bar
from courtside.tracking import find_tracks
from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint, CheckpointSteps
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.records import Shot
from courtside_core.shot_labels import Hit, assign_rallies
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from dataset_scripts.badminton.hit_files import read_hits
from modeling_bfmd.inference.captioner import (
    Captioner,
    generate_hit_shots,
    get_default_batch_size,
    substitute_player_name,
)
from modeling_bfmd.inference.video_shots import generate_shots
from modeling_bfmd.modeling_bfmd import BfmdForShotCaptioning
from modeling_bfmd.processing_bfmd import BfmdProcessor

from .model_loader import compute_captioner_fingerprint, load_captioner
from .player_names import assign_player_names


def caption_video(
    video: PathLike,
    model: PathLike | tuple[BfmdForShotCaptioning, BfmdProcessor] = STARTER,
    *,
    hits: PathLike | None = None,
    tracks: Sequence[PathLike] = (),
    players: Sequence[str] | None = None,
    rules: Rules = DEFAULT_RULES,
    corrections: PathLike | None = None,
    cues: str | None = None,
    detector: str | None = None,
    pose_model: str | None = None,
    label_fps: float | None = None,
    batch_size: int | None = None,
    num_beams: int = 1,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    on_unnamed_shot: Callable[[Shot], object] | None = None,
) -> Iterator[Shot]:
    """Yield the shots of `video` in time order, each rally as soon as it has ended.

    Args:
        model: A directory or Hub name, or a `(model, processor)` pair such as the result of `load_captioner`,
            which shares one loaded model among videos and sets the device and the precision.
        hits: A CSV with `frame` or `time_s`, BFMD JSON or Label Studio JSON. By default hits are detected.
        tracks: With `cues`, `detector` and `pose_model`, as in `find_tracks`. With `hits` and a model with
            RGB input, tracking runs only if one of these four is set, or `players` requires missing sides.
        players: The names of the far and the near player at the first hit. Tracking the changes of ends
            requires the whole match, so with `players` no shot is yielded until the video has been read.
        rules: The scoring rules, which determine when the players change ends.
        corrections: A table of known scores or ends; see `read_corrections`.
        label_fps: The frame rate of the Label Studio project that `hits` came from.
        checkpoint: Saves progress and resumes an interrupted run; see `open_checkpoint`.
        on_unnamed_shot: With `players`, called with each shot as soon as it is captioned, before the names
            are known. Its text refers to the hitter by side.

    Raises:
        NoPlayError: The video contains no singles rally.
    """
    names = validate_players(players)
    if corrections and not names:
        raise InputError(
            f"The corrections in {corrections} only affect player names, but players is None. Add --players."
        )
    score_corrections = read_corrections(corrections) if corrections else []
    with Video(video) as source:
        input_hits = None if hits is None else read_hits(hits, source, label_fps=label_fps)
        captioner = Captioner(*model) if isinstance(model, tuple) else load_captioner(model)
        needs_sides = names and not all(hit.side or hit.player for hit in input_hits or ())
        shots = generate_shots(
            captioner,
            source,
            lambda tracker: find_tracks(
                source,
                tracks=tracks,
                cues=cues or "bundled",
                detector=detector,
                pose_model=pose_model,
                tracker=tracker,
                needs_shuttle=input_hits is None,
                checkpoint=checkpoint,
            ),
            hits=input_hits,
            force_tracking=bool(tracks or cues or detector or pose_model or needs_sides),
            weights_directory=WEIGHTS_DIRECTORY,
            caption_segment=partial(
                _caption_with_checkpoint, checkpoint, compute_captioner_fingerprint(captioner)
            ),
            batch_size=batch_size,
            num_beams=num_beams,
        )
        if names:
            shots = _report_unnamed_shots(shots, on_unnamed_shot) if on_unnamed_shot else shots
            shots = assign_player_names(shots, source, names, rules, score_corrections)
        yield from map(substitute_player_name, shots)


def _caption_with_checkpoint(
    checkpoint: Checkpoint,
    model_fingerprint: str,
    model: BfmdForShotCaptioning,
    processor: BfmdProcessor,
    video: Video,
    hits: Sequence[Hit],
    tracks: Tracks | None,
    **options: Any,
) -> Iterator[Shot]:
    """Run `generate_hit_shots`, saving after each batch, since a mid-batch resume could change rounding."""
    hits = assign_rallies(hits, video.times_s)
    key = ("shots", model_fingerprint, video.path, hits, tracks, options.copy())
    batch_size = options["batch_size"] = options["batch_size"] or get_default_batch_size(
        model.device, options["num_beams"]
    )

    def caption_remaining(completed_count: int | None) -> CheckpointSteps[Shot]:
        shots = generate_hit_shots(model, processor, video, hits[completed_count:], tracks, **options)
        completed_count = completed_count or 0
        while batch := list(islice(shots, batch_size)):
            completed_count += len(batch)
            yield batch, completed_count

    shots = checkpoint.resume(key, caption_remaining, (Shot,))
    # Tracking displays its own progress bar.
    return _report_progress(shots, len(hits)) if tracks is None else shots


def _report_unnamed_shots(shots: Iterator[Shot], callback: Callable[[Shot], object]) -> Iterator[Shot]:
    for shot in shots:
        callback(substitute_player_name(shot))
        yield shot


def _report_progress(shots: Iterator[Shot], shot_count: int) -> Iterator[Shot]:
    with create_progress_bar("Captioning", shot_count, "shot") as progress:
        for shot in shots:
            progress.update()
            yield shot
