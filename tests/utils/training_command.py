"""A `courtside train` command that tests rerun with injected faults."""

import json
import random

from safetensors.torch import load_file
from torch.testing import assert_close

from tests.utils import faults


class TrainingCommand:
    def __init__(self, recipe, dataset, directory, changes=()):
        self.directory, self.run_directory, self.rng = directory, directory / "run", random.Random(0)
        options = [f"--set={change}" for change in (*changes, f"data.cache_dir={directory / 'cache'}")]
        self.arguments = ["train", recipe, "--data", dataset, "--out", self.run_directory, *options]

    def run(self, **fault_options):
        return faults.run_with_faults(*self.arguments, **fault_options)

    def kill_after_file_appears(self, pattern):
        def has_appeared():
            try:
                return any(self.directory.glob(pattern))
            except FileNotFoundError:
                return False

        result = self.run(kill_when=has_appeared, kill_after_s=self.rng.uniform(0, 0.03))
        assert result.code == -9, result.err

    def assert_fails_on_full_disk(self, max_file_bytes, error_hint):
        result = self.run(max_file_bytes=max_file_bytes)
        assert (result.code, error_hint in result.err, "Traceback" in result.err) == (6, True, False), (
            result.err
        )

    def assert_finishes_like(self, other):
        result = self.run()
        assert result.code == 0, result.err
        assert_close(
            *(load_file(command.run_directory / "model.safetensors") for command in (self, other)),
            atol=0,
            rtol=0,
        )
        assert self.read_histories() == other.read_histories()
        return result

    def read_histories(self):
        return [
            json.loads(path.read_text()).get("history")
            for path in sorted(self.run_directory.rglob("run.json"))
        ]
