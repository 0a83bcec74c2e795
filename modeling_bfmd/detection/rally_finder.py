"""The models that detect rallies in a raw video. A captioner may include them in its checkpoint."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from torch import nn

from courtside_core.errors import ModelError
from courtside_core.heatmap_tracker import HeatmapTracker, HeatmapTrackerConfig

from .hit_spotter import HitSpotter, HitSpotterConfig
from .rally_tracker import RallyTracker

_TRACKER_NAMES = ("shuttle", "players")
# `from_pretrained` is not thread-safe: it changes PyTorch's global defaults while it runs.
_LOAD_LOCK = Lock()


class RallyFinder(nn.Module):
    """The shuttle tracker, the player tracker and the hit spotter, frozen and always in eval mode."""

    def __init__(self, shuttle: HeatmapTracker, players: HeatmapTracker, spotter: HitSpotter) -> None:
        super().__init__()
        self.shuttle, self.players, self.spotter = shuttle, players, spotter
        self.requires_grad_(False).eval()

    @classmethod
    def from_config_dict(cls, configs: Mapping[str, dict[str, Any]]) -> "RallyFinder":
        """Build untrained models from `BfmdConfig.finder_config`."""
        shuttle, players = (HeatmapTracker(HeatmapTrackerConfig(**configs[name])) for name in _TRACKER_NAMES)
        return cls(shuttle, players, HitSpotter(HitSpotterConfig(**configs["spotter"])))

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        """The config fields of each model, in the format of `BfmdConfig.finder_config`."""
        configs = {name: model.config for name, model in self.named_children()}
        return {
            name: {field: getattr(config, field) for field in type(config).__annotations__}
            for name, config in configs.items()
        }

    @property
    def tracker(self) -> RallyTracker:
        return RallyTracker(self.shuttle, self.players)

    def train(self, mode: bool = True) -> "RallyFinder":
        return super().train(False)


def get_rally_finder(model: Any, weights_directory: Path | None = None) -> RallyFinder:
    """Return the finder that the captioning `model` includes, or else load one onto the model's device.

    Args:
        weights_directory: The directory of the finder's checkpoints. Defaults to the directory that an
            installed package, such as Courtside, publishes as the entry point `weights_directory` of the
            group `modeling_bfmd`.
    """
    with _LOAD_LOCK:
        return model.finder or load_rally_finder(weights_directory or _find_installed_weights(), model.device)


@cache
def load_rally_finder(weights_directory: Path, device: torch.device) -> RallyFinder:
    """Load the `tracker-shuttle`, `tracker-players` and `hit-spotter` checkpoints in `weights_directory`."""
    shuttle, players = (
        HeatmapTracker.from_pretrained(str(weights_directory / f"tracker-{name}")) for name in _TRACKER_NAMES
    )
    spotter = HitSpotter.from_pretrained(str(weights_directory / "hit-spotter"))
    return RallyFinder(shuttle, players, spotter).to(device)


def _find_installed_weights() -> Path:
    try:
        return entry_points(group="modeling_bfmd")["weights_directory"].load()
    except (KeyError, ImportError) as error:
        raise ModelError(
            "This call requires shuttle and player tracking, but the model carries no trackers and "
            "Courtside, which bundles them, is not installed. A model with RGB input needs no trackers for a "
            "single-shot clip, or with hits=[...]. Otherwise install Courtside, or publish the model with "
            "trackers: courtside push DIRECTORY REPO_ID --with-trackers."
        ) from error
