"""Process-wide settings. Only the command's entry point applies them; library code never does."""

import ctypes
import gc
import platform
import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

# Parameters of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def defer_package_init(name: str) -> None:
    """Postpone the `__init__` of package `name` until one of its attributes is accessed.

    A model package imports PyTorch to register its model, which takes seconds. After this call, its text
    modules can be imported without that cost.
    """
    spec = find_spec(name)
    if name in sys.modules or spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = module_from_spec(spec)

    def load_attribute(attribute: str) -> Any:
        # Libraries probe every loaded module for attributes such as `__wrapped__`.
        if attribute.startswith("_") and attribute != "__all__":
            raise AttributeError(attribute)
        del package.__getattr__
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load_attribute


def freeze_imported_objects() -> None:
    """Exempt imported modules from garbage collection: PyTorch and Transformers hold a million objects."""
    module_count = 0

    def freeze_after_import(*_: object) -> None:
        nonlocal module_count
        if module_count != len(sys.modules):
            module_count = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(freeze_after_import)


def retain_freed_memory() -> None:
    """Stop glibc from unmapping large tensors, which each training step would otherwise fault in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
