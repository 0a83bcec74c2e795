"""Inference: from a video or a dataset row to captioned shots."""
