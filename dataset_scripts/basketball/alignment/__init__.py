"""Alignment of a log's events to a video, by the displayed game clock."""

from .aligner import AlignedEvent, Alignment, align, align_video

__all__ = ["AlignedEvent", "Alignment", "align", "align_video"]
