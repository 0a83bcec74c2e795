"""A `torchrun` launcher that binds to loopback."""

import os
import subprocess
import sys
from pathlib import Path

TRAIN_SCRIPT = Path(__file__).parents[2] / "train.py"


def launch_processes(process_count, *arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", process_count]
    loopback_options = [
        "--rdzv_backend",
        "c10d",
        "--rdzv_endpoint",
        "127.0.0.1:0",
        "--local_addr",
        "127.0.0.1",
    ]
    command, environment = (
        [*launcher, *loopback_options, *arguments],
        os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    process = subprocess.run(map(str, command), capture_output=True, text=True, env=environment)
    assert process.returncode == 0, process.stderr
    return process
