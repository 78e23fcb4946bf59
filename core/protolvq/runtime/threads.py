"""How many threads a fit gets, and the pool that holds them."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from importlib import import_module
from threading import Lock

from threadpoolctl import ThreadpoolController

from protolvq.runtime.pool import Pool


@cache
def _native_pools() -> ThreadpoolController:
    # The controller sees only libraries that are loaded, and SciPy brings a BLAS of its own.
    import_module("scipy.linalg")
    return ThreadpoolController()


class _OneBlasThread(AbstractContextManager[None]):
    """The limit belongs to the process, so the first of overlapping fits sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(
                    _native_pools().limit(limits=1, user_api="blas")
                )
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is all cores and -2 all but one. Unlike there, None is all too."""
    # joblib's workers limit their own threads through this variable.
    available = min(
        int(os.environ.get("NUMBA_NUM_THREADS", 1 << 20)),
        int(import_module("joblib").cpu_count()),
    )
    return (
        available
        if not n_jobs
        else n_jobs
        if n_jobs > 0
        else max(1, available + 1 + n_jobs)
    )


@contextmanager
def threads(count: int) -> Iterator[Pool | None]:
    """A pool for `Runtime`. BLAS keeps to one thread meanwhile: its rounding varies with its thread count."""
    with _ONE_BLAS_THREAD, ThreadPoolExecutor(count) as executor:
        yield Pool(executor, count - 1) if count > 1 else None
