"""Synthetic footage with exact labels, in the directory layouts of the real datasets."""

import lazy_loader

# Import lazily, so that rendering one sport does not import the modules of the other sport.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
