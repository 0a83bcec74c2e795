"""Badminton match output: an HTML report, CSV tables and a reel of selected rallies."""

from .page import write_report
from .reel import cut_reel

__all__ = ["cut_reel", "write_report"]
