"""A synthetic basketball broadcast, rendered from a play-by-play log."""
