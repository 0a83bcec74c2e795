"""The location and lifetime of a command's checkpoint file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from courtside_core.checkpoint import Checkpoint
from courtside_core.errors import NoPlayError
from courtside_core.files import PathLike, get_sidecar_path

from . import __version__


@contextmanager
def open_checkpoint(output_paths: Sequence[PathLike], suffix: str = "checkpoint") -> Iterator[Checkpoint]:
    """Yield the checkpoint of the job that writes `output_paths`, and delete it when the block succeeds.

    The file is `.NAME.checkpoint`, beside the alphabetically first output. With no outputs, nothing is saved.
    Enter this before `open_writers`, so that the checkpoint outlives the writing of the outputs.
    """
    path = get_sidecar_path(min(map(Path, output_paths)), suffix) if output_paths else None
    checkpoint = Checkpoint(path, __version__)
    try:
        yield checkpoint
    except NoPlayError:
        checkpoint.delete()
        raise
    finally:
        checkpoint.close()
    checkpoint.delete()
