"""Exception types. Each message states what was received, what was expected and how to fix it."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

# PyTorch, oneDNN and `threading` report a failed allocation as a RuntimeError.
_ALLOCATION_FAILURE = re.compile(
    "out of memory|can't allocate memory|not enough memory|bad_alloc|can't start new thread", re.IGNORECASE
)


class CourtsideError(Exception):
    """Base class of all Courtside errors. The CLI prints the message and exits with `exit_code`."""

    exit_code = 1


class InputError(CourtsideError, ValueError):
    """A file, directory or setting is missing, malformed or ambiguous."""

    exit_code = 3


class FormatVersionError(InputError):
    """A stored file has a format version that this release cannot read."""


class VideoError(CourtsideError):
    """A video cannot be opened, or a requested frame cannot be decoded."""

    exit_code = 4


class ModelError(CourtsideError):
    """A model cannot be found or is incomplete."""

    exit_code = 5


class OutputError(CourtsideError):
    """An output cannot be written, or would overwrite a file that Courtside did not create."""

    exit_code = 6


class MissingExtraError(CourtsideError, ImportError):
    """An optional dependency is not installed."""

    exit_code = 7


class TrainingError(CourtsideError):
    """A training run cannot continue, for example because its loss is NaN."""

    exit_code = 8


class NoPlayError(CourtsideError):
    """A video contains no play of the sport that the model supports."""

    exit_code = 9


class OutOfMemoryError(CourtsideError):
    """An input needs more memory than the process can allocate."""

    exit_code = 10


@contextmanager
def wrap_memory_errors(subject: object) -> Iterator[None]:
    """Convert a failed allocation into an `OutOfMemoryError` that names `subject`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _ALLOCATION_FAILURE.search(str(error)):
            raise
        # Free the partially read input that the stack frames reference: reporting the error allocates memory.
        traceback.clear_frames(error.__traceback__)
        raise OutOfMemoryError(
            f"Out of memory while processing {subject}. Raise the memory limit, or use a smaller input, such "
            "as a 1080p copy of a video or the log of one game."
        ) from error
