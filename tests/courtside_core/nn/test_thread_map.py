"""Mapping a function over items in single-threaded PyTorch workers."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
import torch

from courtside_core.nn.threads import limit_torch_threads, map_in_threads


@pytest.fixture
def three_threads():
    original_count = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(original_count)


def test_map_in_threads_keeps_order_and_limits_threads_and_prefetch(three_threads):
    items = count()
    results = map_in_threads(lambda item: (item, torch.get_num_threads()), items, 2)
    assert list(islice(results, 20)) == [(item, 1) for item in range(20)]
    results.close()
    assert next(items) <= 25
    for thread in threading.enumerate():
        if thread.name.startswith("core"):
            thread.join()
    with limit_torch_threads():
        assert torch.get_num_threads() == 1
    with ThreadPoolExecutor(1) as pool:
        assert (torch.get_num_threads(), pool.submit(torch.get_num_threads).result()) == (3, 3)
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda item: 1 / item, [1, 0, 2], 2))
