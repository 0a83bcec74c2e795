"""Export of randomly sampled event clips, for a manual audit like NBA_Streaming's."""

import csv
import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from courtside_core.errors import OutputError
from courtside_core.files import validate_output_directory, write_directory_atomically
from courtside_core.tables.cells import escape_formula
from courtside_core.tables.reader import read_table
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version
from courtside_core.video.reader import Video
from courtside_core.writers.clips import cut_clips, get_frame_range
from dataset_scripts.basketball.game_time import format_game_time
from dataset_scripts.basketball.periods import AnnotatedEvent
from dataset_scripts.basketball.play_by_play.chains import PlayChain

AUDIT_SHEET = "sheet.csv"
QUESTIONS = ("clock_is_in_clip", "caption_agrees_with_log", "clip_covers_event")
_COLUMNS = ("clip", "game_id", "game_clock", "log", "caption", "start_s", "end_s")


class AuditedEvent(NamedTuple):
    game_id: str
    video: Path
    chain: PlayChain
    event: AnnotatedEvent


def validate_audit_directory(directory: Path) -> None:
    """Raise `OutputError` if `directory` is not an audit directory, or if its sheet contains answers."""
    validate_output_directory(directory, AUDIT_SHEET)
    if not (sheet := directory / AUDIT_SHEET).exists():
        return
    rows = read_table(sheet, [(*QUESTIONS, "format_version")])
    for version in {row.integer("format_version") for row in rows} - {None}:
        validate_format_version("audit", version, sheet)
    if any(row.text(name) for row in rows for name in QUESTIONS):
        raise OutputError(
            f"{sheet} contains answers, which a new audit would overwrite. Move {directory} first."
        )


def write_audit(directory: Path, events: Sequence[AuditedEvent], count: int, seed: int) -> int:
    """Write `count` random `events` as clips, and a blank sheet, to `directory`; return the clip count."""
    event_indices = sorted(random.Random(seed).sample(range(len(events)), min(count, len(events))))
    with (
        write_directory_atomically(directory, AUDIT_SHEET) as temporary_directory,
        # The byte order mark makes spreadsheets decode accented names as UTF-8.
        (temporary_directory / AUDIT_SHEET).open("w", encoding="utf-8-sig", newline="") as file,
    ):
        sheet = csv.writer(file)
        sheet.writerow([*_COLUMNS, *QUESTIONS, "format_version"])
        for clip_number, event_index in enumerate(event_indices, 1):
            game_id, path, chain, event = events[event_index]
            clip, plays = f"clips/{clip_number:04}.mp4", chain.plays
            with Video(path) as video:
                cut_clips(
                    temporary_directory / clip, video, [get_frame_range(video, event.start_s, event.end_s)]
                )
            log_text = " | ".join(description for play in plays for description in play.descriptions)
            texts = [
                clip,
                game_id,
                format_game_time(plays[0].period, plays[0].clock_s),
                log_text,
                event.caption,
            ]
            answers = [""] * len(QUESTIONS)
            sheet.writerow(
                [*map(escape_formula, texts), event.start_s, event.end_s, *answers, FORMAT_VERSIONS["audit"]]
            )
    return len(event_indices)
