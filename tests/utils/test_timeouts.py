import subprocess
import sys
from pathlib import Path

import pytest

# A PyDLL call keeps the GIL, and locking a default mutex twice blocks without regard to signals.
HANGING_TEST = """
import ctypes, threading, pytest

def wait_in_background():
    threading.Event().wait()

{marker}
def test_deadlock():
    threading.Thread(target=wait_in_background).start()
    libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(256)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="relies on a zeroed pthread mutex being valid")
@pytest.mark.parametrize(("marker", "option"), [("", "timeout_s"), ("@pytest.mark.slow", "slow_timeout_s")])
def test_timeout_native_deadlock_dumps_all_threads_and_fails(tmp_path, marker, option):
    path = tmp_path / "test_hanging.py"
    path.write_text(HANGING_TEST.format(marker=marker))
    configuration = Path(__file__).parents[2] / "pyproject.toml"
    options = ["-c", configuration, "-m", "", "-o", f"{option}=1", "--disable-plugin-autoload"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options, path], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 1
    for expected in ("Timeout (0:00:01)!", "in test_deadlock", "in wait_in_background"):
        assert expected in result.stderr
