"""Conversion of a video, captions or labels to a `Match`. `loader` is the entry point."""
