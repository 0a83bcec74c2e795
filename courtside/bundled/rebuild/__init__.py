"""Data preparation and scoring for rebuilding the bundled weights. See docs/training.md."""
