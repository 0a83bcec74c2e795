"""The game clock of a basketball broadcast, read by OCR or from a file."""

from .clock_file import ClockRow, read_clock_file
from .reader import read_clock

__all__ = ["ClockRow", "read_clock", "read_clock_file"]
