"""A pytest plugin: a test that exceeds its timeout dumps every thread's stack and ends the run.

The watchdog is faulthandler's native thread, which needs neither the GIL nor a signal handler, so it also
fires while native code is blocked or looping. pytest's `faulthandler_timeout` cannot differ for slow tests.
"""

import faulthandler
import os

import pytest

_STDERR_DESCRIPTOR = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addini("timeout_s", "Timeout of a test, with its fixtures.", type="float", default=300.0)
    parser.addini("slow_timeout_s", "Timeout of a test marked slow.", type="float", default=1800.0)


def pytest_configure(config):
    # Duplicate stderr, because pytest redirects it during a test and the captured output is lost on exit.
    descriptor = config.stash[_STDERR_DESCRIPTOR] = os.dup(2)
    config.add_cleanup(lambda: os.close(descriptor))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    timeout_s = item.config.getini("slow_timeout_s" if item.get_closest_marker("slow") else "timeout_s")
    faulthandler.dump_traceback_later(timeout_s, file=item.config.stash[_STDERR_DESCRIPTOR], exit=True)
    try:
        return (yield)
    finally:
        faulthandler.cancel_dump_traceback_later()
