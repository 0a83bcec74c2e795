"""Output files for timed records: JSON Lines, CSV, subtitles and subtitled video."""

from .outputs import open_writers
from .record_reader import read_records

__all__ = ["open_writers", "read_records"]
