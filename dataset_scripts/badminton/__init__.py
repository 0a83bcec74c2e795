"""Badminton sources, each converted to the same configs and columns.

Each source has a reader that returns `MatchRows` for one match, and `conversion` writes those rows.
`hit_files` and `track_files` read the user's annotations for a single video.
"""

import lazy_loader

# Lazy, so that reading a hit file does not import `datasets`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
