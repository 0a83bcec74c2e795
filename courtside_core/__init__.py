"""Sport-independent building blocks: video and table readers, timed records, writers and model utilities."""

import lazy_loader

# Lazy, so that the CLI can import the errors without loading PyAV and NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
