"""Signal handling: SIGTERM flushes partial outputs like Ctrl-C, and a repeated signal exits at once."""

import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread, current_thread, main_thread

# A launcher such as torchrun forwards a signal that its children have just received from the terminal.
_MIN_INTERVAL_S = 1.0


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Raise `KeyboardInterrupt` at SIGTERM, and exit with the conventional code 143 after the block."""
    if current_thread() is not main_thread():
        yield
        return
    is_terminated = False

    def handle_sigterm(*_: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGTERM, handle_sigterm)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        if is_terminated:
            sys.exit(128 + signal.SIGTERM)


def install_forced_exit() -> None:
    """Exit without cleanup at a SIGINT or SIGTERM that arrives a second or more after the first one.

    Python runs signal handlers only between bytecodes of the main thread, and cleanup waits for worker
    threads. The wakeup descriptor is written by the C-level handler, so it depends on neither.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    if hasattr(os, "register_at_fork"):
        # Signals sent to a data loader's worker must not count as this process's.
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    Thread(target=_watch_signals, args=(reader,), name="forced-exit", daemon=True).start()


def _watch_signals(reader: socket.socket) -> None:
    first_signal_s = None
    while signal_byte := reader.recv(1):
        if signal_byte[0] not in (signal.SIGINT, signal.SIGTERM):
            continue
        if first_signal_s is None:
            first_signal_s = time.monotonic()
        elif time.monotonic() - first_signal_s >= _MIN_INTERVAL_S:
            os._exit(128 + signal_byte[0])
