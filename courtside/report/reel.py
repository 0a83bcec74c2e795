"""Concatenation of selected rallies into one video."""

from collections.abc import Sequence

from courtside.analysis.match import CLIP_AFTER_S, CLIP_BEFORE_S, Match, Rally
from courtside.analysis.tactics.config import Tactics, load_tactics
from courtside.analysis.tactics.filters import FilterValue, select_rallies
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.video.reader import Video
from courtside_core.writers.clips import cut_clips, get_frame_range
from courtside_core.writers.validation import validate_output_paths

from .summary import format_clock_time, format_rally_title


def cut_reel(
    match: Match,
    out: PathLike,
    *,
    tactics: Tactics | None = None,
    before_s: float = CLIP_BEFORE_S,
    after_s: float = CLIP_AFTER_S,
    **filters: FilterValue | Sequence[FilterValue] | None,
) -> list[Rally]:
    """Write the rallies that match `filters` to the MP4 file `out`, with audio, and return them.

    `filters` are those of `select_rallies`, e.g. `lost_by="Axelsen", ends_with="lift"`. Each clip runs from
    `before_s` before the rally's first hit to `after_s` after its last. A subtitle track labels the rallies.
    """
    tactics = tactics or load_tactics()
    validate_output_paths([out], (".mp4",), [*match.input_paths, *tactics.input_paths])
    if not (before_s >= 0 and after_s >= 0):
        raise InputError(f"before_s is {before_s} and after_s is {after_s}; expected non-negative values.")
    if match.video is None:
        raise InputError(
            "A reel needs the match video, but the source references no existing file. Pass --video."
        )
    if not (rallies := select_rallies(match, tactics, filters)):
        filter_counts = ", ".join(
            f"{len(select_rallies(match, tactics, {name: value}))} pass --{name.replace('_', '-')}"
            for name, value in filters.items()
            if value not in (None, [], ())
        )
        raise InputError(
            f"None of the {len(match.rallies)} rallies matches all filters: {filter_counts}. Relax a filter."
        )
    with Video(match.video) as video:
        if late_rally := next((rally for rally in rallies if rally.end_s > video.duration_s), None):
            raise InputError(
                f"Rally {late_rally.number} lasts until {format_clock_time(late_rally.end_s)}, but "
                f"{video.path} ends at {format_clock_time(video.duration_s)}. Pass the complete match video."
            )
        clips = [get_frame_range(video, rally.start_s - before_s, rally.end_s + after_s) for rally in rallies]
        cut_clips(out, video, clips, [format_rally_title(match, rally) for rally in rallies])
    return rallies
