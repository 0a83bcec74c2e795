import os
import pickle
import sqlite3
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import torch

from courtside_core.checkpoint import Checkpoint
from courtside_core.errors import OutputError
from courtside_core.fingerprints import compute_fingerprint
from courtside_core.nn.precision import set_precision


def resume_squares_stage(path, stop_after=None, key=("squares",), version="1"):
    """Return the items and the producer's start states. The producer saves its state at multiples of 3."""
    start_states = []

    def produce(state):
        start_states.append(state)
        for value in range(state or 0, 10):
            yield [value**2], value + 1 if (value + 1) % 3 == 0 else None

    with closing(Checkpoint(path, version)) as checkpoint:
        return list(islice(checkpoint.resume(key, produce), stop_after)), start_states


@pytest.mark.parametrize(("stop_after", "expected_state"), [(2, None), (3, 3), (5, 3), (10, 9)])
def test_resume_interrupted_stage_continues_from_last_state(tmp_path, stop_after, expected_state):
    resume_squares_stage(tmp_path / "checkpoint", stop_after)
    assert resume_squares_stage(tmp_path / "checkpoint") == (
        [value**2 for value in range(10)],
        [expected_state],
    )
    assert resume_squares_stage(tmp_path / "checkpoint") == ([value**2 for value in range(10)], [])


@pytest.mark.parametrize("change", [{"key": ("squares", 2)}, {"version": "2"}])
def test_resume_other_key_or_version_restarts(tmp_path, change):
    resume_squares_stage(tmp_path / "checkpoint")
    assert resume_squares_stage(tmp_path / "checkpoint", **change)[1] == [None]


def test_resume_unwritable_path_still_yields_all_items(tmp_path, caplog):
    assert len(resume_squares_stage(tmp_path / "missing" / "checkpoint")[0]) == 10
    assert caplog.text.count("Cannot save further progress") == 1


def test_resume_corrupt_file_raises_with_path(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"not a database" * 100)
    with pytest.raises(OutputError, match=r"checkpoint cannot be read .* Delete that file"):
        resume_squares_stage(tmp_path / "checkpoint")


def test_resume_pickle_of_unlisted_callable_is_not_executed(tmp_path):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    resume_squares_stage(tmp_path / "checkpoint")
    with closing(sqlite3.connect(tmp_path / "checkpoint")) as connection, connection:
        connection.execute("UPDATE items SET value = ?", (pickle.dumps([MakesDirectory()]),))
    with pytest.raises(OutputError, match="mkdir"):
        resume_squares_stage(tmp_path / "checkpoint")
    assert not (tmp_path / "created").exists()


def test_compute_fingerprint_changed_file_or_array_differs(tmp_path):
    (path := tmp_path / "video.mp4").write_bytes(b"first")
    original_fingerprint = compute_fingerprint(path, np.arange(3))
    assert compute_fingerprint(path, np.arange(3)) == original_fingerprint
    assert compute_fingerprint(path, np.arange(1, 4)) != original_fingerprint
    path.write_bytes(b"second")
    assert compute_fingerprint(path, np.arange(3)) != original_fingerprint


def test_compute_fingerprint_missing_file_differs_from_existing_file(tmp_path):
    fingerprint = compute_fingerprint(path := tmp_path / "ball.csv")
    path.touch()
    assert compute_fingerprint(path) != fingerprint


def test_compute_fingerprint_other_weights_or_precision_differs():
    def fingerprint_model(seed, precision):
        torch.manual_seed(seed)
        model = torch.nn.Sequential(torch.nn.Linear(256, 256, bias=False))
        set_precision(model, precision)
        return compute_fingerprint(model)

    cases = [(seed, precision) for seed in (0, 1) for precision in ("float32", "bfloat16")]
    assert len({fingerprint_model(*case) for case in cases * 2}) == len(cases)
