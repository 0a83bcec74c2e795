"""The `tracking` task."""

from .task import create_tracking_task

__all__ = ["create_tracking_task"]
