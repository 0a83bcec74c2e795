"""Drawing subtitles onto video frames."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from av import VideoFrame
from PIL import Image, ImageDraw, ImageFont

from courtside_core.video.pixels import Pixels

from .subtitles import SubtitleCue

# Pillow's default font lacks most accented letters, so common system fonts are preferred.
_FONT_FILES = ("DejaVuSans.ttf", "Arial Unicode.ttf", "Arial.ttf", "arial.ttf", "LiberationSans-Regular.ttf")
_LINES_PER_FRAME = 20
_MIN_FONT_SIZE = 10
_BLACK, _WHITE, _NEUTRAL_CHROMA = 16, 235, 128


class SubtitleBurner:
    """Draws each cue in white on a darkened box, centered near the bottom of a yuv420p frame."""

    def __init__(self, cues: Sequence[SubtitleCue]) -> None:
        self._cues, self._starts_ms = cues, [cue.start_ms for cue in cues]
        self._rendered_index: int | None = None
        self._text_luma = np.zeros((0, 0), np.uint8)

    def draw_subtitle(self, frame: VideoFrame, time_s: float) -> None:
        time_ms = round(time_s * 1000)
        cue_index = bisect_right(self._starts_ms, time_ms) - 1
        if cue_index < 0 or time_ms >= self._cues[cue_index].end_ms:
            return
        if cue_index != self._rendered_index:
            brightness = _render_text(self._cues[cue_index].text, frame.height, frame.width) / 255
            self._rendered_index, self._text_luma = (
                cue_index,
                (_BLACK + (_WHITE - _BLACK) * brightness).astype(np.uint8),
            )
        frame.make_writable()  # The decoder may still use `frame` as a reference frame.
        luma, *chroma = (
            np.frombuffer(memoryview(p), np.uint8).reshape(-1, p.line_size) for p in frame.planes
        )
        height, width = self._text_luma.shape
        top, left = frame.height - frame.height // _LINES_PER_FRAME - height, (frame.width - width) // 2
        box = luma[top : top + height, left : left + width]
        np.maximum(box // 3 + _BLACK * 2 // 3, self._text_luma, out=box)
        for plane in chroma:
            plane[top // 2 : (top + height + 1) // 2, left // 2 : (left + width + 1) // 2] = _NEUTRAL_CHROMA


def _render_text(text: str, height: int, width: int) -> Pixels:
    """Render `text` as a grayscale image, downscaled if necessary to fit a `height` x `width` frame."""
    font_size = max(_MIN_FONT_SIZE, min(height, width) // _LINES_PER_FRAME)
    font = _load_font(font_size)
    lines, line_height = text.split("\n"), font_size * 5 // 4
    max_width = max(int(font.getlength(line)) for line in lines)
    image = Image.new("L", (max_width + font_size, font_size * 3 // 2 + line_height * (len(lines) - 1)))
    for line_index, line in enumerate(lines):
        center = (image.width / 2, font_size * 3 // 2 / 2 + line_height * line_index)
        ImageDraw.Draw(image).text(center, line, 255, font, anchor="mm")
    image.thumbnail((width, max(1, height // 2)))
    return np.asarray(image)


def _load_font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONT_FILES:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
