"""The `hit-spotting` task."""

from .task import create_hit_spotting_task, read_labeled_rallies

__all__ = ["create_hit_spotting_task", "read_labeled_rallies"]
