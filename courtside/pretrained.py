"""The location and loaders of the bundled weights, and the licenses of third-party base models.

The CLI imports this module at startup, so PyTorch is imported only when a model is loaded.
"""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from modeling_bfmd.detection.hit_spotter import HitSpotter
    from modeling_bfmd.detection.rally_finder import RallyFinder
    from modeling_bfmd.detection.rally_tracker import RallyTracker

WEIGHTS_DIRECTORY = Path(__file__).with_name("bundled") / "weights"
"""pyproject.toml publishes this as an entry point, through which the pipeline finds the trackers."""
STARTER = "starter"
"""The `--model` value that selects the bundled captioner."""
FINDER_MODELS = ("tracker-shuttle", "tracker-players", "hit-spotter")
"""The bundled models that detect rallies in raw video."""
TRAINING_DATA_FILE = "training_data.json"
"""The starter's training data provenance, against which `evaluate` checks test matches for overlap."""

# The general-purpose models that the recipes and docs name, by Hub name. Model cards and the held-out check
# need no network access for these.
MODEL_LICENSES = {
    "MCG-NJU/videomae-base": "cc-by-nc-4.0",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "apache-2.0",
    "facebook/dinov2-small": "apache-2.0",
    "google-bert/bert-base-uncased": "apache-2.0",
    "google/vit-base-patch16-224": "apache-2.0",
}


def load_bundled_finder(device: "torch.device | None" = None) -> "RallyFinder":
    """Return the bundled trackers and hit spotter, cached per `device` (default: the GPU if available)."""
    from modeling_bfmd.detection.rally_finder import load_rally_finder

    from .runtime import get_default_device

    return load_rally_finder(WEIGHTS_DIRECTORY, device or get_default_device())


def load_bundled_tracker() -> "RallyTracker":
    return load_bundled_finder().tracker


def load_bundled_spotter() -> "HitSpotter":
    return load_bundled_finder().spotter
