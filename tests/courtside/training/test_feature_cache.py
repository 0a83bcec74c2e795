import os
import shutil
import time
from types import SimpleNamespace

import pytest
import torch

from courtside.training.preprocessing.feature_cache import FeatureCache, read_entry, write_entry
from courtside_core.errors import ModelError, OutputError


def create_aged_entry(days, root):
    entry = FeatureCache(root, {"days": days}, {}).get_entry_path(root.parent, 0)
    write_entry(entry, torch.ones(2))
    os.utime(entry.parent, (0, time.time() - days * 86400))
    return entry


def test_reserve_space_evicts_only_unused_entries(tmp_path, monkeypatch):
    root = tmp_path / "cache"
    (unrelated_directory := root / "v1-mine" / "notes").mkdir(parents=True)
    os.utime(unrelated_directory, (0, 0))
    entries = {days: create_aged_entry(days, root) for days in (0, 5, 9, 40, 50)}
    read_entry(entries[50])

    def get_remaining_ages():
        return [days for days, entry in entries.items() if entry.exists()]

    # Mock a disk with capacity for five entries.
    size = entries[0].stat().st_size
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=size * (5 - len(get_remaining_ages())))
    )
    cache = FeatureCache(root, {}, {})
    cache.reserve_space(0, size, "samples", "")
    assert get_remaining_ages() == [0, 5, 9, 50]
    with pytest.raises(OutputError, match="larger disk"):
        cache.reserve_space(4, size, "samples", "")
    assert get_remaining_ages() == [0, 5, 9, 50]
    cache.reserve_space(2, size, "samples", "")
    assert (get_remaining_ages(), unrelated_directory.exists()) == ([0, 5, 50], True)


def test_write_entry_with_float16_overflow_raises(tmp_path):
    with pytest.raises(ModelError, match="too large for float16"):
        write_entry(tmp_path / "entry", torch.tensor([1e5]))
    assert not list(tmp_path.iterdir())
