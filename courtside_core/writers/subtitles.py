"""Scheduling of subtitle cues, and their formatting for SRT, WebVTT and MP4."""

import html
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from courtside_core.errors import InputError
from courtside_core.records import Commentary, Shot, TimedRecord

from .subtitle_layout import MAX_LINE_COUNT, MAX_LINE_LENGTH, normalize_whitespace, paginate_text

MIN_CUE_MS, MAX_CUE_MS = 1000, 7000

# Reading rates in characters per second. The first applies while another record is pending, and the others
# to text that would otherwise end after the video.
_FAST_RATES_CPS = (20, 30, 45, math.inf)
# The reading rate exceeds _FAST_RATES_CPS[0] only if the next record's delay would exceed this limit.
_MAX_DELAY_MS = 20_000
# Cues that end this close to the end of the video are buffered, since they may have to move earlier.
_END_BUFFER_MS = 30_000
_SHOT_SEPARATOR = " / "
_MARKUP_OPENING = re.compile(r"<(?=.*>|[/A-Za-z])|--(?=>)|\\(?=[Nnh])|&(?=#?\w+;)", re.DOTALL)
_FULL_WIDTH_BRACES = str.maketrans("{}", "\N{FULLWIDTH LEFT CURLY BRACKET}\N{FULLWIDTH RIGHT CURLY BRACKET}")


@dataclass(frozen=True)
class SubtitleCue:
    start_ms: int
    end_ms: int
    text: str


@dataclass(frozen=True)
class _PagedSubtitle:
    """The pages of a record, or of shots that share a cue. `event_start_ms` is when its action starts."""

    start_ms: int
    end_ms: int
    event_start_ms: int
    pages: list[str]
    shot_texts: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


class SubtitleScheduler:
    """Converts records to non-overlapping cues of at most two lines that last 1 to 7 s.

    Long text is split into several cues. Commentary is delayed until the previous text ends, which is then
    displayed faster. Shots that start within one second share a cue, so that each is visible when it is
    played. The last cues are moved earlier if they would end after `duration_s`, the video duration. The
    result depends only on the records and `duration_s`.
    """

    def __init__(self, duration_s: float = math.inf) -> None:
        self._video_end_ms = duration_s * 1000
        self._last_start_s = -math.inf
        # The latest subtitle, whose timing depends on the next record.
        self._pending: _PagedSubtitle | None = None
        self._buffered: list[tuple[SubtitleCue, int]] = []
        self._scheduled_end_ms = self._released_end_ms = 0

    def add_record(self, record: TimedRecord) -> list[SubtitleCue]:
        """Add `record`, and return the cues whose timing is now final."""
        start_s, end_s = record.subtitle_span_s
        if not (math.isfinite(start_s) and math.isfinite(end_s) and start_s >= self._last_start_s):
            raise InputError(
                f"The subtitle {record.subtitle!r} runs from {start_s} to {end_s} s; expected finite times, "
                "starting no earlier than the previous subtitle. Write records in chronological order."
            )
        self._last_start_s = start_s
        subtitle = _build_subtitle(record)
        if not subtitle.pages:
            return []
        if self._pending is not None:
            is_same_second = subtitle.start_ms < self._get_start_ms(self._pending) + MIN_CUE_MS
            if is_same_second and (merged_subtitle := _merge_shots(self._pending, subtitle)):
                self._pending = merged_subtitle
                return []
            self._schedule_pages(self._pending, subtitle.start_ms)
        self._pending = subtitle
        release_count = sum(cue.end_ms < self._video_end_ms - _END_BUFFER_MS for cue, _ in self._buffered)
        released_cues, self._buffered = self._buffered[:release_count], self._buffered[release_count:]
        self._released_end_ms = released_cues[-1][0].end_ms if released_cues else self._released_end_ms
        return [cue for cue, _ in released_cues]

    def flush_cues(self) -> list[SubtitleCue]:
        """Return the remaining cues."""
        if self._pending is not None:
            self._schedule_pages(self._pending, math.inf)
        buffered_cues, self._pending, self._buffered = self._buffered, None, []
        # Cues whose event starts after the end of the video are not moved earlier.
        visible_count = sum(event_start_ms < self._video_end_ms for _, event_start_ms in buffered_cues)
        cues = [cue for cue, _ in buffered_cues]
        if not visible_count or cues[visible_count - 1].end_ms <= self._video_end_ms:
            return cues
        visible_cues = _fit_cues(
            buffered_cues[:visible_count], self._released_end_ms, int(self._video_end_ms)
        )
        return visible_cues + cues[visible_count:]

    def _get_start_ms(self, subtitle: _PagedSubtitle) -> int:
        return max(subtitle.start_ms, self._scheduled_end_ms)

    def _schedule_pages(self, subtitle: _PagedSubtitle, next_start_ms: float) -> None:
        start_ms, pages = self._get_start_ms(subtitle), subtitle.pages
        available_ms = next_start_ms - start_ms
        if subtitle.shot_texts:
            durations_ms = _scale_durations(pages, min(subtitle.end_ms - start_ms, available_ms))
        else:
            preferred_ms = subtitle.end_ms - subtitle.start_ms
            fast_ms = sum(_get_reading_time_ms(page, _FAST_RATES_CPS[0]) for page in pages)
            total_ms = min(preferred_ms, max(available_ms, min(fast_ms, available_ms + _MAX_DELAY_MS)))
            durations_ms = _scale_durations(pages, total_ms)
        cues = _build_cues(pages, start_ms, durations_ms)
        self._buffered += [(cue, subtitle.event_start_ms) for cue in cues]
        self._scheduled_end_ms = cues[-1].end_ms


def build_title_cues(title: str, start_ms: int, end_ms: int) -> list[SubtitleCue]:
    """Return the cues that display `title` from `start_ms`, within a clip that ends at `end_ms`."""
    pages = paginate_text(title)
    duration_ms = min(MAX_CUE_MS, (end_ms - start_ms) // max(len(pages), 1))
    return _build_cues(pages, start_ms, [duration_ms] * len(pages))


def _build_subtitle(record: TimedRecord) -> _PagedSubtitle:
    start_ms, end_ms = (round(time_s * 1000) for time_s in record.subtitle_span_s)
    text = normalize_whitespace(record.subtitle)
    if isinstance(record, Shot):
        names = (text.rpartition(": ")[0],)
        return _PagedSubtitle(start_ms, end_ms, start_ms, paginate_text(text, names), (text,), names)
    if isinstance(record, Commentary):
        pages = paginate_text(text, (*record.players, record.team or ""))
        event_start_ms = round(record.start_s * 1000) if math.isfinite(record.start_s) else start_ms
        return _PagedSubtitle(start_ms, end_ms, min(event_start_ms, start_ms), pages)
    return _PagedSubtitle(start_ms, end_ms, start_ms, paginate_text(text))


def _merge_shots(first: _PagedSubtitle, second: _PagedSubtitle) -> _PagedSubtitle | None:
    """Return one page with the shots of both subtitles, or None if one is not a shot or they do not fit."""
    if not (first.shot_texts and second.shot_texts):
        return None
    texts, names = first.shot_texts + second.shot_texts, first.names + second.names
    if len(texts) <= MAX_LINE_COUNT and max(map(len, texts)) <= MAX_LINE_LENGTH:
        pages = ["\n".join(texts)]
    else:
        pages = paginate_text(_SHOT_SEPARATOR.join(texts), names)
    if len(pages) > 1:
        return None
    return replace(first, end_ms=max(first.end_ms, second.end_ms), pages=pages, shot_texts=texts, names=names)


def _get_reading_time_ms(page: str, rate_cps: float) -> int:
    return _clamp_duration_ms(1000 * len(page) / rate_cps)


def _clamp_duration_ms(duration_ms: float) -> int:
    return min(max(int(duration_ms), MIN_CUE_MS), MAX_CUE_MS)


def _scale_durations(pages: Sequence[str], total_ms: float) -> list[int]:
    """Divide `total_ms` among `pages` in proportion to their length, within the cue duration limits."""
    durations_ms = [0] * len(pages)
    character_count = sum(map(len, pages))
    # Process the shortest page first, so that longer pages compensate for any page raised to `MIN_CUE_MS`.
    for index in sorted(range(len(pages)), key=lambda index: len(pages[index])):
        durations_ms[index] = _clamp_duration_ms(total_ms * len(pages[index]) / character_count)
        total_ms -= durations_ms[index]
        character_count -= len(pages[index])
    return durations_ms


def _build_cues(pages: Sequence[str], start_ms: int, durations_ms: Sequence[int]) -> list[SubtitleCue]:
    spans_ms = pairwise(accumulate(durations_ms, initial=start_ms))
    return [SubtitleCue(*span_ms, page) for span_ms, page in zip(spans_ms, pages, strict=True)]


def _fit_cues(cues: Sequence[tuple[SubtitleCue, int]], start_ms: int, end_ms: int) -> list[SubtitleCue]:
    """Shorten and move `cues`, (cue, event start) pairs, to fit between `start_ms` and `end_ms`.

    Uses the lowest reading rate at which no cue precedes its event. If even cues of `MIN_CUE_MS` do not
    fit, they extend past `end_ms`.
    """
    for rate_cps in _FAST_RATES_CPS:
        fitted_cues, limit_ms, precedes_event = [], end_ms, False
        for cue, event_start_ms in reversed(cues):
            if cue.end_ms > limit_ms:
                latest_start_ms = limit_ms - _get_reading_time_ms(cue.text, rate_cps)
                cue = SubtitleCue(min(cue.start_ms, latest_start_ms), limit_ms, cue.text)
                precedes_event |= cue.start_ms < max(event_start_ms, start_ms)
            fitted_cues.append(cue)
            limit_ms = cue.start_ms
        if not precedes_event:
            break
    if limit_ms < start_ms:
        return _build_cues([cue.text for cue, _ in cues], start_ms, [MIN_CUE_MS] * len(cues))
    return fitted_cues[::-1]


def escape_markup(text: str) -> str:
    """Neutralize markup in `text` for SRT and MP4, which interpret tags but have no escape syntax.

    An invisible word joiner breaks up tags and arrows. Braces become their full-width forms, because
    libass hides the text between ASCII braces.
    """
    return _MARKUP_OPENING.sub("\\g<0>\N{WORD JOINER}", text).translate(_FULL_WIDTH_BRACES)


def format_srt_cue(cue_number: int, cue: SubtitleCue) -> str:
    return f"{cue_number}\n{_format_time_range(cue, ',')}\n{escape_markup(cue.text)}\n\n"


def format_vtt_cue(cue: SubtitleCue) -> str:
    return f"{_format_time_range(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n"


def _format_time_range(cue: SubtitleCue, decimal_separator: str) -> str:
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{decimal_separator}{ms % 1000:03}"
        for ms in (cue.start_ms, cue.end_ms)
    )
