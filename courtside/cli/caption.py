"""`courtside caption`."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from courtside.pretrained import STARTER

from .options import PrecisionOption
from .report import Corrections, Games, Players, Points, parse_player_names
from .terminal import echo_above_progress, print_written_paths
from .track import DetectorOption, PoseModelOption, TrackFilesOption

if TYPE_CHECKING:
    from courtside.captioning import Captioner

_NAME_PLACEHOLDER = "{name}"
_TEXT_OUTPUT_SUFFIXES = (".jsonl", ".csv", ".srt", ".vtt")


def caption(
    context: typer.Context,
    videos: Annotated[list[Path], typer.Argument(help="Badminton singles, seen from behind the court.")],
    out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A .jsonl, .csv, .srt, .vtt or .mp4 file; may be repeated. In this and the other file "
            "options, {name} is replaced by each video's name."
        ),
    ] = None,
    players: Players = None,
    points: Points = 21,
    games: Games = None,
    corrections: Corrections = None,
    model: Annotated[str, typer.Option(help="A trained captioner: a directory or a Hub name.")] = STARTER,
    hits: Annotated[
        Path | None,
        typer.Option(
            help="Your own hits: a .csv or .xlsx table, a Dartfish or Sportscode export, or BFMD or Label "
            "Studio JSON."
        ),
    ] = None,
    label_fps: Annotated[
        float | None, typer.Option(min=1, help="The frame rate of the hits' Label Studio project.")
    ] = None,
    tracks: TrackFilesOption = None,
    cues: Annotated[
        Literal["bundled", "full"] | None,
        typer.Option(help="How to track. full adds a detector, OC-SORT and poses, and is slow."),
    ] = None,
    detector: DetectorOption = None,
    pose_model: PoseModelOption = None,
    burn_in: Annotated[bool, typer.Option("--burn-in", help="Draw the subtitles into an .mp4.")] = False,
    precision: PrecisionOption = "auto",
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Shots per batch; by default 32, or what fits a GPU.")
    ] = None,
    beams: Annotated[int, typer.Option(min=1, help="The beam width; 1 is greedy decoding.")] = 1,
) -> None:
    """Find and describe each shot of a badminton video."""
    names = parse_player_names(players)
    if names is not None and (len(names) != 2 or not all(names)):
        raise typer.BadParameter(
            f"got {players!r}; expected two names, as in Far,Near. Quote them if there is a space.",
            param_hint="--players",
        )
    input_paths = [*(tracks or []), *filter(None, (hits, corrections))]
    _validate_paths(videos, [*(out or []), *input_paths])

    from courtside.analysis.score import Rules
    from courtside.checkpoints import open_checkpoint
    from courtside_core.records import Shot
    from courtside_core.video.reader import Video
    from courtside_core.writers.outputs import open_writers

    from .batch import VideoJob, run_jobs

    rules = Rules(points, games)

    @cache
    def get_captioner() -> "Captioner":
        from courtside.captioning import load_captioner

        return load_captioner(model, precision=precision)

    @cache
    def get_settings() -> object:
        from courtside.captioning.model_loader import compute_captioner_fingerprint

        options = {name: repr(value) for name, value in context.params.items() if name != "videos"}
        return options, compute_captioner_fingerprint(get_captioner())

    def run_job(job: VideoJob) -> None:
        video, outputs, inputs = job.video, job.output_paths, [*videos, *job.input_paths]
        # Validate the files first, because importing the models takes seconds.
        with (
            Video(video),
            open_checkpoint(outputs) as checkpoint,
            open_writers(
                outputs, record_type=Shot, video=video, inputs=inputs, burn_in=burn_in, checkpoint=checkpoint
            ) as writers,
        ):
            from courtside.captioning import caption_video

            for shot in caption_video(
                video,
                get_captioner(),
                hits=hits and _expand_name_placeholder(hits, video),
                tracks=[_expand_name_placeholder(path, video) for path in tracks or []],
                players=names,
                rules=rules,
                corrections=corrections and _expand_name_placeholder(corrections, video),
                cues=cues,
                detector=detector,
                pose_model=pose_model,
                label_fps=label_fps,
                batch_size=batch_size,
                num_beams=beams,
                checkpoint=checkpoint,
                on_unnamed_shot=writers.write_provisional,
            ):
                writers.write(shot)
                if not outputs:
                    source = f"{video.name}  " if len(videos) > 1 else ""
                    echo_above_progress(f"{source}{shot.start_s:7.2f}s  {shot.text}")
        print_written_paths(outputs)

    jobs = [
        VideoJob(
            video,
            *(
                [_expand_name_placeholder(path, video) for path in paths]
                for paths in (input_paths, out or [])
            ),
        )
        for video in videos
    ]
    run_jobs(jobs, run_job, get_settings)


def _expand_name_placeholder(path: Path, video: Path) -> Path:
    return Path(str(path).replace(_NAME_PLACEHOLDER, video.stem))


def _validate_paths(videos: list[Path], paths: list[Path]) -> None:
    if text_path := next((path for path in videos if path.suffix.lower() in _TEXT_OUTPUT_SUFFIXES), None):
        raise typer.BadParameter(
            f"{text_path} is not a video. Did you mean --out {text_path}?", param_hint="VIDEOS"
        )
    for path in paths:
        if len({str(_expand_name_placeholder(path, video)).casefold() for video in videos}) < len(videos):
            raise typer.BadParameter(
                f"{path} would be the same file for several videos. Put {_NAME_PLACEHOLDER} in it, "
                f"as in {_NAME_PLACEHOLDER}.srt, and pass videos with the same name in separate commands."
            )
