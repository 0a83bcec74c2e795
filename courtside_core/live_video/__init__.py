"""Sampling of frames at a fixed rate from a file, standard input, a camera or a network stream."""

import lazy_loader

# Lazy, so that `sources` can be imported without loading the HTTP client.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
