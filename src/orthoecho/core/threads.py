"""Threads outside the kernels.

Whole blocks go to different threads while BLAS keeps to one, which is faster than letting BLAS
split each small product. There are as many threads as BLAS was allowed, so ``OMP_NUM_THREADS`` and
``threadpoolctl`` limit these too.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

from threadpoolctl import ThreadpoolController

# Each thread holds a block or two, so memory grows with their number.
_MOST_THREADS = 8
_WORTH_THREADS = 5e7


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The limit on BLAS is global, so the first to enter sets it and the last restores it."""

    lock = threading.Lock()
    users = 0
    allowed = 1
    original: Any = None


_in_worker = threading.local()


@contextmanager
def serial_blas() -> Iterator[int]:
    """Keep BLAS to one thread, and yield how many threads the caller may use instead."""
    with _Limit.lock:
        if _Limit.users == 0:
            counts = [library.num_threads for library in _blas().lib_controllers]
            _Limit.allowed = min([*(counts or [os.cpu_count() or 1]), _MOST_THREADS])
            _Limit.original = _blas().limit(limits=1)
        _Limit.users += 1
    try:
        yield 1 if getattr(_in_worker, "active", False) else _Limit.allowed
    finally:
        with _Limit.lock:
            _Limit.users -= 1
            if _Limit.users == 0:
                _Limit.original.restore_original_limits()


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], operations: float = math.inf
) -> Iterator[Result]:
    """``map`` on threads: in order, and reading only a few items ahead.

    Work of few ``operations`` in all stays on this thread.
    """
    items = iter(items)
    with serial_blas() as n_threads:
        head = list(islice(items, 2))
        is_serial = n_threads == 1 or len(head) < 2 or operations < _WORTH_THREADS
        items = chain((head.pop(0) for _ in range(len(head))), items)
        if is_serial:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(n_threads, initializer=_mark_worker) as pool:
            pending: deque[Future[Result]] = deque()
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def _mark_worker() -> None:
    _in_worker.active = True
