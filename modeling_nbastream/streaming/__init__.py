"""Streaming inference: from frames to events to commentary records."""
