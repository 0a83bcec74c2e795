"""Evaluation of captions and commentary against a dataset, for Courtside models and other systems.

The entry point of each sport is its `comparison` module. `metrics` and `shared` serve both sports.
"""

from pathlib import Path

import lazy_loader

# Lazy, so that evaluating one sport does not import the other's modules.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The path that `evaluate.load` takes to open the caption metrics.
METRICS_MODULE = str(Path(__file__).with_name("metrics") / "bfmd_caption_metrics.py")
