import signal
import subprocess
import sys
from contextlib import suppress

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and a zeroed pthread mutex")

PRELUDE = """
import ctypes, os, signal, time
from courtside.cli import signals

for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: None)
signals.install_forced_exit()
"""
NATIVE_DEADLOCK = """
libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(256)
libc.pthread_mutex_lock(mutex)
print(flush=True)
libc.pthread_mutex_lock(mutex)
"""
SIGNALS_IN_A_BURST = """
signals._MIN_INTERVAL_S = 3600
signal.raise_signal(signal.SIGINT)
signal.raise_signal(signal.SIGTERM)
time.sleep(0.2)
"""
SIGNALS_TO_A_CHILD = """
signals._MIN_INTERVAL_S = 0
if not os.fork():
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
    os._exit(0)
os.wait()
time.sleep(0.2)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_install_forced_exit_repeated_signal_ends_native_deadlock(number):
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + NATIVE_DEADLOCK], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        for _ in range(100):
            process.send_signal(number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.3)
        process.kill()
    assert process.returncode == 128 + number


@pytest.mark.parametrize("program", [SIGNALS_IN_A_BURST, SIGNALS_TO_A_CHILD], ids=["burst", "child"])
def test_install_forced_exit_forwarded_or_foreign_signals_are_ignored(program):
    assert subprocess.run([sys.executable, "-c", PRELUDE + program]).returncode == 0
