"""Disk-backed storage of decoded frames, for footage that exceeds memory."""

import tempfile
from collections.abc import Iterable

import numpy as np

from courtside_core.errors import OutputError


def store_frames(frames: Iterable[np.ndarray]) -> np.ndarray:
    """Return `frames` (uint8, equal shapes) as one memory-mapped array, backed by a temporary file."""
    try:
        with tempfile.TemporaryFile() as file:
            # Assigning to the memory map instead would raise SIGBUS on a full disk.
            shapes = [frame.shape for frame in frames if file.write(np.ascontiguousarray(frame).data)]
            return np.asarray(np.memmap(file, np.uint8, "c", shape=(len(shapes), *shapes[0])))
    except OSError as error:
        raise OutputError(
            f"Cannot store the decoded frames in {tempfile.gettempdir()} ({error.strerror}). "
            "Free some space there, or set TMPDIR to a larger disk."
        ) from error
