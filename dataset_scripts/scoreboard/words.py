"""Localization and recognition of single words in a scoreboard's text lines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from courtside_core.video.pixels import Pixels

from .images import (
    PixelBox,
    TextCrop,
    compute_similarity,
    compute_text_mask,
    estimate_gray_levels,
    find_static_regions,
    find_true_runs,
)
from .ocr import OcrEngine, RecognizedText

_MIN_ALTERNATIVE_PROBABILITY = 0.05
# Maximum horizontal padding of a crop, in character heights. It leaves space for a longer value.
_MAX_PADDING = 1.6
_MIN_STATIC_SIMILARITY = 0.5
_MAX_LINES = 60
_MAX_LINE_HEIGHT_FRACTION = 0.25
# Horizontal offsets, in line heights, that compensate for the recognizer's position error.
_SHIFTS = (0, 0.3, -0.3)


@dataclass(frozen=True)
class ParsedWord:
    """The numeric `value` of a word, and its character range [`start`, `stop`) in the line."""

    value: float
    start: int
    stop: int


@dataclass(frozen=True)
class LocatedWord:
    """A word's `value`, its tight bounding `box`, and a `crop` that includes the adjacent background."""

    value: float
    box: PixelBox
    crop: PixelBox


def find_static_lines(ocr: OcrEngine, image: Pixels, previous_image: Pixels, scale: float) -> list[PixelBox]:
    """Return the text lines of `image` that are unchanged since `previous_image`, tallest first."""
    lines = [
        line.translate_by(region.top, region.left)
        for region in find_static_regions(image, previous_image)
        for line in ocr.find_lines(region.slice_image(image), scale)
        if 0.9 * line.height < line.width and line.height < _MAX_LINE_HEIGHT_FRACTION * len(image)
    ]
    similarities = {
        line: compute_similarity(
            compute_text_mask(line.slice_image(image)), compute_text_mask(line.slice_image(previous_image))
        )
        for line in lines
    }
    static_lines = [line for line in lines if similarities[line] > _MIN_STATIC_SIMILARITY]
    return sorted(static_lines, key=lambda line: -line.height)[:_MAX_LINES]


def find_readable_crop(
    image: Pixels,
    line: PixelBox,
    text: RecognizedText,
    word: ParsedWord,
    read: Callable[[TextCrop], Sequence[float]],
) -> list[LocatedWord]:
    """Return the first crop for which `read` reproduces `word.value`, else the first legible crop.

    The result has at most one element.
    """
    padded_words = list(filter(None, (locate_word(image, line, text, word, shift) for shift in _SHIFTS)))
    unpadded_words = [
        replace(candidate, crop=replace(candidate.crop, left=candidate.box.left, right=candidate.box.right))
        for candidate in padded_words
    ]
    legible_words = []
    for located_word in {candidate.crop: candidate for candidate in padded_words + unpadded_words}.values():
        values = read(TextCrop.from_image(image, located_word.crop))
        if word.value in values:
            return [located_word]
        legible_words += [replace(located_word, value=value) for value in values]
    return legible_words[:1]


def locate_word(
    image: Pixels, line: PixelBox, text: RecognizedText, word: ParsedWord, shift: float
) -> LocatedWord | None:
    """Fit boxes to the pixels of `word`, because the recognizer's character positions are approximate.

    `shift` is a horizontal offset in line heights. Returns None if no text pixels are found.
    """
    first_column = max(line.left, round(line.left + text.columns[word.start] + (shift - 1 / 8) * line.height))
    last_column = min(
        line.right - 1, round(line.left + text.columns[word.stop - 1] + (shift + 1 / 8) * line.height)
    )
    if last_column <= first_column:
        return None
    center_pixels = PixelBox(
        line.top + line.height // 5, line.bottom - line.height // 5, first_column, last_column + 1
    ).slice_image(image)
    mask = compute_text_mask(
        image[line.top : line.bottom],
        _estimate_word_gray_levels(image, line, center_pixels, first_column, last_column),
    )
    weights = mask[:, first_column : last_column + 1].max(axis=1)
    row_ranges = [
        (top, bottom) for top, bottom in find_true_runs(weights > 0.3) if top <= line.height // 2 < bottom
    ]
    if not row_ranges or row_ranges[0][1] - row_ranges[0][0] < 3:
        return None
    top, bottom = row_ranges[0]
    height = bottom - top
    has_text = _find_character_columns(mask[top:bottom] > 0.3, first_column, last_column)
    (left, leftmost), (right, rightmost) = (
        _measure_extent(has_text[first_column::-1], height),
        _measure_extent(has_text[last_column:], height),
    )
    margin = max(1, round(height / 5))
    top, bottom = line.top + top, line.top + bottom
    box = PixelBox(top, bottom, first_column - left, last_column + right + 1).clip_to_image(image)
    crop = PixelBox(
        top - margin, bottom + margin, first_column - leftmost, last_column + rightmost + 1
    ).clip_to_image(image)
    return LocatedWord(word.value, box, crop)


def _estimate_word_gray_levels(
    image: Pixels, line: PixelBox, middle: Pixels, first: int, last: int
) -> tuple[int, int]:
    """Return the (background, text) gray levels of the word in columns `first` to `last`.

    Bold digits can cover most of their box, so the text is the level that fills no complete column.
    """
    dark_level, light_level = (int(level) for level in np.percentile(middle, [5, 95]))
    background, _ = estimate_gray_levels(image[line.top : line.bottom, first : last + 1])
    is_light = middle > (dark_level + light_level) / 2
    votes = int(is_light.all(axis=0).sum()) - int((~is_light).all(axis=0).sum())
    has_light_background = (
        votes > 0 if abs(votes) > line.height / 2 else background > (dark_level + light_level) / 2
    )
    background_level = (
        int(np.median(middle[is_light == has_light_background])) if light_level > dark_level else dark_level
    )
    return background_level, dark_level if has_light_background else light_level


def _find_character_columns(is_text: NDArray[np.bool_], first: int, last: int) -> NDArray[np.bool_]:
    """Return a mask of the text columns, without noise and the leading colon of `:09.4`.

    The recognizer often omits that colon.
    """
    height, has_text = len(is_text), np.asarray(is_text.any(axis=0))
    for start, stop in find_true_runs(has_text):
        is_near = first - height < start < last + height / 3
        if is_near and stop - start < height / 3 and is_text[:, start:stop].any(axis=1).mean() < 0.6:
            has_text[start:stop] = False
    return has_text


def _measure_extent(has_text: NDArray[np.bool_], height: int) -> tuple[int, int]:
    """Return the distances to the edge of an outer character and to the end of its padding.

    `has_text` is a column mask that starts inside the character and runs outward.
    """
    edge = int(np.append(has_text[: height // 2 + 1], False).argmin())
    padding = int(np.append(has_text[edge : edge + round(_MAX_PADDING * height)], True).argmax())
    return edge, edge + max(padding - 2, 0)


def iter_digit_alternatives(text: RecognizedText) -> Iterator[tuple[str, float]]:
    """Yield (characters, probability) for `text`, then for each substitution of one digit.

    The probability is that of the least probable character, or of the substituted digit.
    """
    pairs = list(zip(text.characters, text.candidates, strict=True))
    yield (
        text.characters,
        min(
            (probabilities[character] for character, probabilities in pairs if character.isalnum()), default=0
        ),
    )
    for index, (character, probabilities) in enumerate(pairs):
        for alternative, probability in probabilities.items():
            if (
                alternative != character
                and alternative.isdigit()
                and probability > _MIN_ALTERNATIVE_PROBABILITY
            ):
                yield text.characters[:index] + alternative + text.characters[index + 1 :], probability


def read_strip_word(
    ocr: OcrEngine, crop: TextCrop, iter_words: Callable[[str], Iterator[ParsedWord]]
) -> list[float]:
    """Read the strip around `crop`, and return the value of the first word centered in `crop`, if any.

    In a centered line, every word moves when another word changes length.
    """
    text = ocr.read_line(_normalize_contrast(crop.strip, estimate_gray_levels(crop.pixels)))
    centers = (
        (word, (text.columns[word.start] + text.columns[word.stop - 1]) / 2)
        for word in iter_words(text.characters)
    )
    return [word.value for word, center in centers if crop.left <= center <= crop.right][:1]


def is_text_clipped(crop: TextCrop) -> bool:
    return bool(compute_text_mask(crop.pixels)[:, [0, -1]].max() > 0.5)


def trim_crop(crop: TextCrop) -> Pixels | None:
    """Return `crop` as dark text on a light background without its blank ends; None if it is blank."""
    text_columns = np.flatnonzero(compute_text_mask(crop.pixels).max(axis=0) > 0.25)
    if not len(text_columns):
        return None
    margin = len(crop.pixels) // 4
    return _normalize_contrast(
        crop.pixels[:, max(text_columns[0] - margin, 0) : text_columns[-1] + 1 + margin],
        estimate_gray_levels(crop.pixels),
    )


def _normalize_contrast(pixels: Pixels, gray_levels: tuple[int, int]) -> Pixels:
    background, text = gray_levels
    return np.clip(230 - 200 * (pixels - np.float32(background)) / (text - background), 0, 255).astype(
        np.uint8
    )
