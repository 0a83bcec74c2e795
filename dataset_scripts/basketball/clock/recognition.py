"""Recognition of the game clock and the period: parsing of OCR text, and search for their frame regions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from courtside_core.video.pixels import Pixels
from dataset_scripts.basketball.game_time import parse_game_clock, parse_period
from dataset_scripts.scoreboard.images import PixelBox, TextCrop
from dataset_scripts.scoreboard.ocr import OcrEngine
from dataset_scripts.scoreboard.words import (
    LocatedWord,
    ParsedWord,
    find_readable_crop,
    find_static_lines,
    is_text_clipped,
    iter_digit_alternatives,
    locate_word,
    read_strip_word,
    trim_crop,
)

# Digit heights whose ratio is below this value are considered equal.
SIZE_TOLERANCE = 1.15
MAX_SHOT_CLOCK_S = 35

# Maximum gap between a clock and its period, in digit heights.
_MAX_PERIOD_GAP_X, _MAX_PERIOD_GAP_Y = 9, 2.5
_MIN_PROBABILITY = 0.15
_CONFIDENT_PROBABILITY = 0.9

# A text line may lack spaces between the period, the clock and the shot clock. The lookahead excludes
# times of day and statistics by their suffix.
_CLOCK_IN_LINE = re.compile(
    r"(?<![Q$])(?:(?:0?0)?:[0-5]\d\.\d|(?:[01]?\d|20) ?: ?[0-5]\d(?!\.\d)"
    r"|(?:(?<![\d:.])|(?<=Q\d))[0-5]?\d\.\d)"
    r"(?! ?(?:[AP]\.?M|[ECMP]T\b|%|[PRABS]PG|PTS|POINTS|REB|AST|ASSISTS))"
)
# A blurred colon resembles a decimal point, so the digit count after the separator distinguishes tenths from
# seconds.
_ISOLATED_CLOCK = re.compile(
    r"(?<!\d)(?:(?:0?0?[:.])??(?P<seconds>[0-5]?\d)[:.](?P<tenths>\d)"
    r"|(?:\d(?=[01]\d))?(?P<minutes>\d{0,2})[:.](?P<rest>[0-5]\d))(?!\.?\d)"
)
_CLOCK_CONFUSIONS = str.maketrans("OQDIL|ZSB,;-'", "000111258.:::")
_SPACED_SEPARATOR = re.compile(r" ?([:.]) ?")

_PERIOD = re.compile(
    r"(?<![A-Z])(?:(?:[1IL]\s?ST|[2Z]\s?ND|[38]\s?RD|[4A]\s?TH)(?: ?(?:QUARTER|QTR|Q|HALF))?(?![A-Z])"
    r"|(?:QUARTER|QTR|PERIOD|Q) ?[1-4]|(?<![\d:.])[1-4] ?(?:QTR|Q)(?![A-Z\d])|\bP[1-4]\b"
    r"|(?:(?<![\d:.])[1-6](?:ST|ND|RD|TH)? ?)?(?:OVERTIME|[O0]T)(?![A-Z])(?: ?[1-6](?![\d:.]))?"
    r"|\b[^ ]TH\b)"
)
# An ordinal's suffix is more robust to blur than its digit.
_ORDINALS = {"ST": 1, "ND": 2, "RD": 3, "TH": 4}
_OTHER_GAME = re.compile(r"\bFINAL\b|\d ?[AP]M\b")
_MISREAD_Q = re.compile(r"^[O0](?=[1-4]\b)")


def iter_clock_words(characters: str) -> Iterator[ParsedWord]:
    for match in _CLOCK_IN_LINE.finditer(characters):
        if (clock_s := parse_game_clock(match[0].replace(" ", ""))) is not None:
            yield ParsedWord(clock_s, *match.span())


def iter_period_words(characters: str) -> Iterator[ParsedWord]:
    for match in _PERIOD.finditer(characters):
        word = match[0].replace(" ", "").replace("0T", "OT")
        if period := parse_period(word) or _ORDINALS.get(word[1:3]):
            yield ParsedWord(period, *match.span())


def read_clock_crop(ocr: OcrEngine, crop: TextCrop) -> list[float]:
    """Return the candidate clock values of `crop` in seconds, most probable first; empty if illegible."""
    if (line := trim_crop(crop)) is None:
        return []
    votes: defaultdict[float, float] = defaultdict(float)
    # A low-confidence result is recognized again at a larger width.
    for width_scale in (1, 1.4):
        text = ocr.read_line(line, width_scale)
        if sum(map(str.isdigit, text.characters)) < 2 and not votes:
            return []
        for characters, probability in iter_digit_alternatives(text):
            if (clock_s := _parse_isolated_clock(characters)) is not None:
                votes[clock_s] += probability
        if max(votes.values(), default=0) > _CONFIDENT_PROBABILITY:
            break
    is_legible = max(votes.values(), default=0) > _MIN_PROBABILITY
    values = sorted(votes, key=lambda clock_s: -votes[clock_s]) if is_legible else []
    if not values or is_text_clipped(crop) or not _ISOLATED_CLOCK.fullmatch(text.characters.replace(" ", "")):
        # A clipped digit lowers the value, so the strip's value is accepted only if it is larger.
        values = [
            value for value in read_strip_word(ocr, crop, iter_clock_words) if value > max(values, default=-1)
        ] + values
    return values


def _parse_isolated_clock(characters: str) -> float | None:
    match = _ISOLATED_CLOCK.search(_SPACED_SEPARATOR.sub(r"\1", characters.translate(_CLOCK_CONFUSIONS)))
    template = "{seconds}.{tenths}" if match and match["tenths"] else "{minutes}:{rest}"
    return parse_game_clock(template.format_map(match)) if match else None


def read_period_crop(ocr: OcrEngine, crop: TextCrop) -> list[float]:
    """Return the period in `crop` as a one-element list; empty if illegible."""
    if (line := trim_crop(crop)) is None:
        return []
    characters = _MISREAD_Q.sub("Q", ocr.read_line(line).characters)
    values = [word.value for word in iter_period_words(characters)]
    if not values or is_text_clipped(crop):
        values = read_strip_word(ocr, crop, iter_period_words) + values
    return values[:1]


@dataclass(frozen=True)
class ClockRegion:
    """The crop boxes of a clock and its period, and the tight box of the clock's `digits`.

    Unless `is_confident`, the region is accepted only if its clock is observed to count down.
    """

    clock: PixelBox
    period: PixelBox | None
    digits: PixelBox
    is_confident: bool

    def overlaps_region(self, other: "ClockRegion") -> bool:
        return max(self.clock.compute_gaps(other.clock)) < -self.digits.height / 2


def find_clock_regions(
    ocr: OcrEngine, image: Pixels, previous_image: Pixels, scale: float
) -> list[ClockRegion]:
    """Return the regions of `image` that may display the game clock, most probable first.

    `previous_image` is a frame from shortly before. `scale` is the resize factor for text detection.
    """
    clocks: list[LocatedWord] = []
    periods: list[LocatedWord] = []
    other_game_words: list[LocatedWord] = []
    lines = [
        (line, ocr.read_line(line.slice_image(image)))
        for line in find_static_lines(ocr, image, previous_image, scale)
    ]
    for line, text in lines:
        for word in iter_clock_words(text.characters):
            clocks += find_readable_crop(image, line, text, word, partial(read_clock_crop, ocr))
    for line, text in lines if clocks else ():
        for word in iter_period_words(text.characters):
            periods += find_readable_crop(image, line, text, word, partial(read_period_crop, ocr))
        for match in _OTHER_GAME.finditer(text.characters):
            other_game_words += filter(
                None, [locate_word(image, line, text, ParsedWord(0, *match.span()), 0)]
            )

    adjacent_periods = {clock: _find_adjacent_period(clock, periods) for clock in clocks}
    regions = []
    for clock, period in adjacent_periods.items():
        if not _is_shot_clock(clock, adjacent_periods):
            peers = other_game_words + [
                other
                for other, other_period in adjacent_periods.items()
                if other_period not in (None, period)
            ]
            is_ticker = any(_have_same_line_and_size(clock.box, peer.box) for peer in peers)
            regions.append(
                ClockRegion(
                    clock.crop, period.crop if period else None, clock.box, bool(period) and not is_ticker
                )
            )
    return sorted(regions, key=lambda region: (region.is_confident, region.digits.height), reverse=True)


def _find_adjacent_period(clock: LocatedWord, periods: list[LocatedWord]) -> LocatedWord | None:
    def compute_distance(period: LocatedWord) -> float:
        gap_y, gap_x = (max(gap, 0) / clock.box.height for gap in clock.box.compute_gaps(period.box))
        return gap_y / _MAX_PERIOD_GAP_Y + gap_x / _MAX_PERIOD_GAP_X

    nearest_period = min(periods, key=compute_distance, default=None)
    return nearest_period if nearest_period and compute_distance(nearest_period) <= 1 else None


def _is_shot_clock(clock: LocatedWord, adjacent_periods: dict[LocatedWord, LocatedWord | None]) -> bool:
    """Return whether `clock` shares its period with a larger clock, which is then the game clock."""
    return clock.value <= MAX_SHOT_CLOCK_S and any(
        other.value > clock.value and period == adjacent_periods[clock] and period
        for other, period in adjacent_periods.items()
    )


def _have_same_line_and_size(box: PixelBox, other: PixelBox) -> bool:
    min_height, max_height = sorted((box.height, other.height))
    return box.compute_gaps(other)[0] < -min_height / 2 and max_height < SIZE_TOLERANCE * min_height
