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

_NO_THREAD_LIMIT = 1 << 20


@cache
def _native_pools() -> ThreadpoolController:
    # The controller sees only libraries that are loaded, and SciPy brings a BLAS of its
    # own.
    import_module("scipy.linalg")
    return ThreadpoolController()


class _OneBlasThread(AbstractContextManager[None]):
    """Holds BLAS to one thread while any fit is inside this context.

    The limit belongs to the process, so the first of overlapping fits sets it and the
    last one lifts it.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._n_fits = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_fits:
                limit = _native_pools().limit(limits=1, user_api="blas")
                self._limit.enter_context(limit)
            self._n_fits += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_fits -= 1
            if not self._n_fits:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()


def thread_count(n_jobs: int | None) -> int:
    """Give the number of threads that `n_jobs` asks for.

    As in scikit-learn, -1 is all cores and -2 all but one. Unlike there, None is all
    too.
    """
    # joblib's workers limit their own threads through this variable.
    allowed = int(os.environ.get("NUMBA_NUM_THREADS", _NO_THREAD_LIMIT))
    n_cores = int(import_module("joblib").cpu_count())
    available = min(allowed, n_cores)
    if not n_jobs:
        return available
    if n_jobs > 0:
        return n_jobs
    return max(1, available + 1 + n_jobs)


@contextmanager
def threads(count: int) -> Iterator[Pool | None]:
    """Open a pool of `count` threads for a `Runtime`. One thread needs none.

    BLAS keeps to one thread meanwhile, since its rounding varies with its thread count.
    """
    with _ONE_BLAS_THREAD, ThreadPoolExecutor(count) as executor:
        # The calling thread is one of them.
        yield Pool(executor, n_helpers=count - 1) if count > 1 else None
