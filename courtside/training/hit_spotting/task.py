"""The `hit-spotting` task: training the hit spotter on the tracks and hits of a dataset of shots."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import datasets
import msgspec
import numpy as np
import torch
from torch import Tensor

from courtside.training.model_settings import parse_model_settings
from courtside.training.preprocessing.track_augmentation import add_tracking_noise, augment_camera
from courtside.training.recipe import Recipe, parse_settings
from courtside.training.task import Task
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.shot_labels import SIDES
from courtside_core.tracks import Tracks
from dataset_scripts.badminton.schema import cue_arrays
from dataset_scripts.folder import open_dataset
from modeling_bfmd.detection.hit_spotter import RATE_HZ, HitSpotter, HitSpotterConfig

from .idle_tracks import simulate_after_rally, simulate_before_rally

_WINDOW_STEPS, _MIN_IDLE_STEPS = 192, 96
# Hit labels have an error of one or two frames.
_LABEL_SIGMA_S = 0.055


class HitSpottingModelSettings(msgspec.Struct, frozen=True):
    config: dict[str, Any] = {}


class HitSpottingDataSettings(msgspec.Struct, frozen=True):
    """`repeats` maps a match name prefix to the number of times that an epoch uses those matches."""

    repeats: dict[str, Annotated[int, msgspec.Meta(ge=0, le=1000)]] = {}


@dataclass(frozen=True)
class HitSpottingRally:
    match: str
    tracks: Tracks
    hits_s: np.ndarray
    sides: np.ndarray


def create_hit_spotting_task(recipe: Recipe, data: PathLike | None, run_directory: Path) -> Task:
    _, config = parse_model_settings(recipe, HitSpottingModelSettings, HitSpotterConfig)
    repeats = parse_settings(recipe.data, HitSpottingDataSettings, "data.").repeats
    if data is None:
        raise InputError("This recipe needs a dataset. Set --data to the output of `courtside dataset`.")
    dataset = open_dataset(data)
    if str(dataset.manifest.get("split_method")).startswith("by shot"):
        raise InputError(
            f"{data} is split by shot, so each rally lacks some of its hits, and the spotter would learn to "
            "miss them. Convert it again with --split-by match."
        )
    train, validation = (
        read_labeled_rallies(dataset.load("shots", split)) for split in ("train", "validation")
    )
    if not train or not validation:
        raise InputError(
            f"{data} lacks singles rallies with sides and a shuttle track in train or validation."
        )
    train_set = [
        window
        for rally in train
        for window in _list_windows(rally)
        * next((count for prefix, count in repeats.items() if rally.match.startswith(prefix)), 1)
    ]
    if not train_set:
        raise InputError("data.repeats excludes every training rally. Set it to 1 or more for some match.")
    return Task(
        model=HitSpotter(HitSpotterConfig(**config)),
        train_set=train_set,
        validation_set=[window for rally in validation for window in _list_windows(rally)],
        collate=_collate_windows,
        data_fingerprint=dataset.fingerprint,
    )


def read_labeled_rallies(shots: datasets.Dataset) -> list[HitSpottingRally]:
    """Reassemble from the cues of `shots` the singles rallies with complete sides and shuttle tracks."""
    table, rows_by_rally = shots.with_format("arrow"), defaultdict(list)
    columns = ["match", "game", "rally", "discipline", "time_s", "side"]
    for index, row in enumerate(shots.select_columns(columns).to_list()):
        rows_by_rally[row["match"], row["game"], row["rally"]].append(row | {"index": index})
    rallies = []
    for (match, _, rally_index), rows in rows_by_rally.items():
        cues: list[dict[str, Any]] = [cue_arrays(table, row["index"]) for row in rows]
        is_labeled = all(row["side"] and row["discipline"] == "singles" for row in rows)
        if rally_index is None or not is_labeled or any(cue["shuttle"] is None for cue in cues):
            continue
        times_s = np.concatenate(
            [row["time_s"] + cue["cue_offsets_s"].astype(float) for row, cue in zip(rows, cues, strict=True)]
        )
        order = np.argsort(times_s, kind="stable")
        order = order[np.diff(times_s[order], prepend=-np.inf) > 1e-3]
        shuttle = np.concatenate([cue["shuttle"] for cue in cues])
        missing_positions = np.full((len(shuttle), 2, 2), np.nan, np.float32)
        positions = (
            missing_positions
            if cues[0]["positions"] is None
            else np.concatenate([cue["positions"] for cue in cues])
        )
        tracks = Tracks(np.arange(len(order)), times_s[order], shuttle[order], positions[order])
        sides = np.array([SIDES.index(row["side"]) for row in rows])
        if len(order) > RATE_HZ // 2:
            rallies.append(HitSpottingRally(match, tracks, np.array([row["time_s"] for row in rows]), sides))
    return rallies


def _list_windows(rally: HitSpottingRally) -> list[tuple[HitSpottingRally, float]]:
    """Return (rally, center) for each window, with the center as a fraction of the rally's length."""
    window_count = 1 + len(rally.tracks.times_s) // _WINDOW_STEPS
    return [(rally, (index + 0.5) / window_count) for index in range(window_count)]


def _collate_windows(
    samples: list[tuple[HitSpottingRally, float]], rng: np.random.Generator | None
) -> dict[str, Tensor]:
    # Validation is augmented too, with a fixed seed, because tracks are noisy at inference.
    rng = rng or np.random.default_rng(0)
    columns = zip(
        *(_sample_window(rally, center_fraction, rng) for rally, center_fraction in samples), strict=True
    )
    return {
        name: torch.from_numpy(np.stack(column)).float()
        for name, column in zip(("shuttle", "positions", "labels"), columns, strict=True)
    }


def _sample_window(
    rally: HitSpottingRally, center_fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Return the shuttle, positions and per-side hit labels of one augmented window of `_WINDOW_STEPS`."""
    start_s, end_s = rally.tracks.times_s[[0, -1]]
    hits_s, sides = rally.hits_s, rally.sides
    if len(hits_s) > 2 and rng.random() < 0.2:  # Truncate the rally, as if a shot were a winner.
        hit_count = rng.integers(2, len(hits_s))
        end_s, hits_s, sides = (
            max(hits_s[hit_count] - 0.15, start_s + 0.3),
            hits_s[:hit_count],
            sides[:hit_count],
        )
    step_s = np.exp(rng.normal(0, 0.06)) / RATE_HZ
    times_s = np.arange(start_s + rng.random() * step_s, end_s, step_s)
    rally_tracks = [rally.tracks.resample_cue(name, times_s) for name in ("shuttle", "positions")]
    labels = np.zeros((len(times_s), 2))
    for side in (0, 1):
        gaussians = np.exp(-0.5 * ((times_s[:, None] - hits_s[sides == side]) / _LABEL_SIGMA_S) ** 2)
        labels[:, side] = gaussians.max(1, initial=0)

    idle_steps = max(_MIN_IDLE_STEPS, _WINDOW_STEPS - len(times_s))
    pre_rally_tracks = simulate_before_rally(rally_tracks[0], rally_tracks[1], idle_steps, rng)
    post_rally_tracks = simulate_after_rally(rally_tracks[0], rally_tracks[1], 1 - sides[-1], idle_steps, rng)
    shuttle, positions = (
        np.concatenate(parts) for parts in zip(pre_rally_tracks, rally_tracks, post_rally_tracks, strict=True)
    )
    labels = np.pad(labels, ((idle_steps, idle_steps), (0, 0)))
    center = idle_steps + center_fraction * len(times_s) + rng.uniform(-0.5, 0.5) * _WINDOW_STEPS
    step_indices = np.arange(_WINDOW_STEPS) + int(
        np.clip(center - _WINDOW_STEPS / 2, 0, len(labels) - _WINDOW_STEPS)
    )
    tracks = Tracks(
        step_indices,
        step_indices / RATE_HZ,
        shuttle[step_indices].astype(np.float32),
        positions[step_indices].astype(np.float32),
    )
    tracks = add_tracking_noise(augment_camera(tracks, rng), rng)
    return tracks.shuttle, tracks.positions, labels[step_indices]
