"""Thread utilities for small models, which gain little from intra-op parallelism."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from threading import Thread
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], max_workers: int
) -> Iterator[Result]:
    """Yield `function(item)` in order, computed in up to `max_workers` threads while `items` is advanced.

    With small operations, PyTorch's intra-op threads mostly wait for each other. Each worker therefore runs
    single-threaded, and there are at most `torch.get_num_threads()` workers.
    """
    thread_count = torch.get_num_threads()
    worker_count = min(thread_count, max_workers)
    pool = ThreadPoolExecutor(worker_count, "core", _disable_intra_op_threads, (thread_count,))
    pending_futures: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending_futures.append(pool.submit(function, item))
            while pending_futures and (pending_futures[0].done() or len(pending_futures) > 2 * worker_count):
                yield pending_futures.popleft().result()
        yield from (future.result() for future in pending_futures)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Limit PyTorch to one thread in the calling thread, such as while `map_in_threads` uses the cores."""
    thread_count = torch.get_num_threads()
    if thread_count == 1:
        yield
        return
    _disable_intra_op_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def run_in_temporary_thread(function: Callable[[], Result]) -> Result:
    """Return `function()`, computed in a thread that exits afterwards.

    A thread keeps its OpenMP workers until it exits. With more workers than cores, they all sleep between
    operations, and waking them halves the speed of a small model.
    """
    with ThreadPoolExecutor(1, "temporary") as pool:
        return pool.submit(function).result()


def _disable_intra_op_threads(default_thread_count: int) -> None:
    # A thread adopts the process's thread count at its first PyTorch call, so trigger that first.
    torch.get_num_threads()
    torch.set_num_threads(1)
    # `set_num_threads` also changed the default for new threads, which only another thread can restore.
    restore_thread = Thread(target=torch.set_num_threads, args=(default_thread_count,))
    restore_thread.start()
    restore_thread.join()


def prefetch_items(items: Generator[Item, None, None], max_items: int) -> Generator[Item, None, None]:
    """Yield `items`, reading up to `max_items` ahead in a thread. Exceptions are raised in order."""

    def read_next_item() -> list[Item]:
        return list(islice(items, 1))

    with closing(items):
        reader = ThreadPoolExecutor(1, "read-ahead")
        try:
            pending_futures = deque(reader.submit(read_next_item) for _ in range(max_items))
            while item := pending_futures.popleft().result():
                pending_futures.append(reader.submit(read_next_item))
                yield from item
        finally:
            reader.shutdown(cancel_futures=True)
