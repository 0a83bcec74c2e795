"""Text line detection and recognition with the two ONNX models in the rapidocr package.

The models run directly in onnxruntime, because rapidocr's pipeline upscales every input to page size, takes
longer to import than OCR of a clip takes, loads OpenCV, and downloads missing models.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from courtside_core.errors import MissingExtraError
from courtside_core.video.pixels import Pixels

from .images import PixelBox, find_true_runs

_DETECTOR, _RECOGNIZER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
_DETECTOR_STRIDE = 32
_MIN_TEXT_PROBABILITY = 0.3
# The detector outputs a shrunken line. As in DBNet, it is expanded by this multiple of area / perimeter.
_UNCLIP_RATIO = 1.6
_LINE_HEIGHT, _STEP_WIDTH = 48, 8
_MAX_LINE_WIDTH = 1600
_CANDIDATE_COUNT = 3
# Characters whose centers are this many line heights apart belong to different words.
_WORD_GAP = 0.85


@dataclass(frozen=True)
class RecognizedText:
    """Uppercase `characters`, each with its center column and its `candidates` by descending probability."""

    characters: str
    columns: tuple[float, ...]
    candidates: tuple[dict[str, float], ...]


class OcrEngine:
    """Runs the detector and the recognizer. `processed_pixels` counts their input, a proxy for CPU time."""

    def __init__(self) -> None:
        directory = _find_model_directory()
        self._detector, self._recognizer = (
            _create_session(directory / _DETECTOR),
            _create_session(directory / _RECOGNIZER),
        )
        vocabulary = self._recognizer.get_modelmeta().custom_metadata_map["character"].splitlines()
        # NFKC folds the model's full-width and superscript characters, such as the "ST" of an ordinal.
        class_characters = [
            "",
            *(unicodedata.normalize("NFKC", character).upper() for character in vocabulary),
            " ",
        ]
        self._classes = np.flatnonzero(
            [len(character) < 2 and character.isascii() for character in class_characters]
        )
        self._alphabet = sorted({class_characters[index] for index in self._classes})
        self._class_to_character = np.equal.outer(
            [class_characters[index] for index in self._classes], self._alphabet
        ).astype("f")
        self.processed_pixels = 0

    def find_lines(self, image: Pixels, scale: float) -> list[PixelBox]:
        """Return the text line boxes of the grayscale `image`, which is resized by `scale` for detection."""
        height, width = (
            max(1, round(side * scale / _DETECTOR_STRIDE)) * _DETECTOR_STRIDE for side in image.shape
        )
        is_text = self._run_network(self._detector, image, height, width)[0] > _MIN_TEXT_PROBABILITY
        scale_y, scale_x = image.shape[0] / height, image.shape[1] / width
        lines = []
        for shrunken_box in _iter_mask_boxes(is_text, 0, 0):
            if min(shrunken_box.height, shrunken_box.width) >= 3:
                margin = (
                    _UNCLIP_RATIO
                    * shrunken_box.height
                    * shrunken_box.width
                    / (2 * (shrunken_box.height + shrunken_box.width))
                )
                top, bottom = (
                    round((shrunken_box.top - margin) * scale_y),
                    round((shrunken_box.bottom + margin) * scale_y),
                )
                left, right = (
                    round((shrunken_box.left - margin) * scale_x),
                    round((shrunken_box.right + margin) * scale_x),
                )
                lines.append(PixelBox(top, bottom, left, right).clip_to_image(image))
        return [line for line in lines if line.height and line.width]

    def read_line(self, image: Pixels, width_scale: float = 1) -> RecognizedText:
        """Recognize the single line in the grayscale `image`, stretched horizontally by `width_scale`."""
        step_count = round(width_scale * _LINE_HEIGHT * image.shape[1] / image.shape[0] / _STEP_WIDTH)
        width = min(max(step_count, 4) * _STEP_WIDTH, _MAX_LINE_WIDTH)
        scores = (
            self._run_network(self._recognizer, image, _LINE_HEIGHT, width)[:, self._classes]
            @ self._class_to_character
        )
        best_indices = scores.argmax(axis=1)
        edges = [0, *(np.flatnonzero(np.diff(best_indices)) + 1).tolist(), len(best_indices)]
        columns: list[float] = []
        candidates: list[dict[str, float]] = []
        for start, stop in pairwise(edges):
            if not self._alphabet[best_indices[start]]:
                continue
            column = (start + stop) / 2 * image.shape[1] / len(best_indices)
            if columns and column - columns[-1] > _WORD_GAP * image.shape[0]:
                columns.append((column + columns[-1]) / 2)
                candidates.append({" ": 1})
            peak_scores = scores[start + scores[start:stop, best_indices[start]].argmax()]
            top_indices = np.argsort(-peak_scores, kind="stable")[:_CANDIDATE_COUNT]
            columns.append(column)
            candidates.append({self._alphabet[index]: float(peak_scores[index]) for index in top_indices})
        return RecognizedText(
            "".join(next(iter(probabilities)) for probabilities in candidates),
            tuple(columns),
            tuple(candidates),
        )

    def _run_network(self, session: Any, image: Pixels, height: int, width: int) -> NDArray[np.float32]:
        resized_image = Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC)
        normalized_pixels = np.asarray(resized_image, np.float32) / 127.5 - 1
        self.processed_pixels += normalized_pixels.size
        return session.run(None, {"x": np.stack([normalized_pixels] * 3)[None]})[0][0]


def _iter_mask_boxes(mask: NDArray[np.bool_], top: int, left: int) -> Iterator[PixelBox]:
    """Yield the boxes of the components of `mask` that empty rows or columns separate."""
    for row_start, row_stop in find_true_runs(mask.any(axis=1)):
        for column_start, column_stop in find_true_runs(mask[row_start:row_stop].any(axis=0)):
            submask = mask[row_start:row_stop, column_start:column_stop]
            if submask.shape == mask.shape:
                yield PixelBox(top, top + row_stop, left, left + column_stop)
            else:
                yield from _iter_mask_boxes(submask, top + row_start, left + column_start)


def _find_model_directory() -> Path:
    package = find_spec("rapidocr")
    directory = Path(package.origin).parent / "models" if package and package.origin else None
    if (
        directory
        and find_spec("onnxruntime")
        and all((directory / name).is_file() for name in (_DETECTOR, _RECOGNIZER))
    ):
        return directory
    raise MissingExtraError(
        "Scoreboard OCR requires onnxruntime, and rapidocr 3.10 with its models. Install Courtside's `ocr` "
        "extra: run `pip install '.[ocr]'` in its source directory."
    )


def _create_session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # The video decoder uses the other cores, and a crop is too small to parallelize.
    options.intra_op_num_threads = 1
    # Both options retain memory for every input size encountered.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
