"""Every name that a release documented still imports from the same path. Never remove one from the list."""

import pkgutil
from pathlib import Path

import pytest

NAMES = Path(__file__).with_name("public_names.txt").read_text().split()


@pytest.mark.parametrize("name", NAMES)
def test_public_name_resolves(name):
    assert pkgutil.resolve_name(name) is not None
