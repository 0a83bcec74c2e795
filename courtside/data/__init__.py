"""Samples, event matching and provenance, shared by `training` and `evaluation`."""
