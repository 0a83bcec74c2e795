"""Reading user-supplied court corners."""

import re
from pathlib import Path

import numpy as np

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.tables.cells import parse_number
from courtside_core.tables.reader import read_table
from dataset_scripts.badminton.bfmd import files as bfmd_files
from dataset_scripts.badminton.bfmd.files import PUBLISHED_VIDEO, is_published_match
from dataset_scripts.json_files import convert_json, read_json, unwrap_singleton
from dataset_scripts.source_video import SIZE_COLUMNS, build_frame_size, read_frame_size

from .geometry import CORNERS, Court, is_clockwise_polygon

_INLINE_CORNERS = re.compile(r"([-+\d.,;\s()\[\]]+)(?:@\s*(\d+)\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d+)\s*)?")
_SEPARATORS = re.compile(r"[,;\s()\[\]]+")


class _CourtFile(bfmd_files.BfmdCourt):
    frame_width: float | None = None
    frame_height: float | None = None


def read_court(source: PathLike) -> Court:
    """Read the four outer corners, in pixels and in any order, and the frame size if `source` has one.

    `source` is eight numbers (`x,y,x,y,...`, optionally followed by `@WIDTHxHEIGHT`), a table with the
    columns `x` and `y`, or a BFMD court file. A file stores the size as `frame_width` and `frame_height`.
    """
    if inline_match := _INLINE_CORNERS.fullmatch(str(source)):
        numbers = [parse_number(word) for word in _SEPARATORS.split(inline_match[1]) if word]
        size = (
            build_frame_size(float(inline_match[2]), float(inline_match[3]), source)
            if inline_match[2]
            else None
        )
    elif (path := Path(source)).suffix.lower() == ".json":
        document = convert_json(unwrap_singleton(read_json(path), source), _CourtFile, source)
        numbers = [number for name in CORNERS for number in document.court.get(name) or ()]
        size = build_frame_size(document.frame_width, document.frame_height, source)
        if size is None and is_published_match(path.stem):
            size = build_frame_size(PUBLISHED_VIDEO.width, PUBLISHED_VIDEO.height, source)
    elif _INLINE_CORNERS.fullmatch(str(source).partition("@")[0]) and not path.exists():
        raise InputError(f"The court {source} has an invalid frame size; expected one such as @1280x720.")
    else:
        table = read_table(source, required=["x", "y"], optional=SIZE_COLUMNS)
        numbers, size = [row.number(axis) for row in table for axis in "xy"], read_frame_size(table)
    coordinates = np.array([number for number in numbers if number is not None])
    if len(coordinates) != 8:
        raise InputError(
            f"The court {source} has {len(coordinates)} numbers; expected 8, an x and a y for each "
            f"outer corner ({', '.join(CORNERS)}), as in 430,385,860,385,1000,665,290,665."
        )
    if np.abs(coordinates).max() <= 2:
        raise InputError(f"The court {source} is in fractions of the frame; expected video pixels.")
    corners = coordinates.reshape(4, 2)[np.argsort(coordinates[1::2], kind="stable")]
    far_corners, near_corners = (pair[np.argsort(pair[:, 0])] for pair in (corners[:2], corners[2:]))
    ordered_corners = np.concatenate([far_corners, near_corners[::-1]])
    if not is_clockwise_polygon(ordered_corners):
        raise InputError(
            f"The corners in {source} do not enclose a court; expected two at the far end and two at the "
            "near end. Check each x and y."
        )
    return Court(ordered_corners, size)
