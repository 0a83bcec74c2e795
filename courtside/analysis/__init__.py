"""Badminton match analysis: match loading, score inference, court detection and tactics."""

import lazy_loader

# Exports are loaded lazily, so that score inference does not import the dataset readers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
