"""Tracking of the shuttle and the players in a video, with CSV and overlay outputs."""

from .track_writer import write_tracks
from .video_tracking import find_tracks, track_to_files

__all__ = ["find_tracks", "track_to_files", "write_tracks"]
