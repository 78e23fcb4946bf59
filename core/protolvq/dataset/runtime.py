"""What a training run needs besides data: a seed, threads and somewhere to report progress."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from protolvq.dataset.pool import Pool as Pool

Progress = Callable[[float, str], None]
Item = TypeVar("Item")
Result = TypeVar("Result")


def ignore_progress(fraction: float, stage: str) -> None:
    """The progress callback of a run that nobody watches."""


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
                self._limit.enter_context(_native_pools().limit(limits=1, user_api="blas"))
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
    available = min(int(os.environ.get("NUMBA_NUM_THREADS", 1 << 20)), int(import_module("joblib").cpu_count()))
    return available if not n_jobs else n_jobs if n_jobs > 0 else max(1, available + 1 + n_jobs)


@contextmanager
def threads(count: int) -> Iterator[Pool | None]:
    """A pool for `Runtime`. BLAS keeps to one thread meanwhile: its rounding varies with its thread count."""
    with _ONE_BLAS_THREAD, ThreadPoolExecutor(count) as executor:
        yield Pool(executor, count - 1) if count > 1 else None


@dataclass(frozen=True)
class Runtime:
    """Work is cut by the data alone, never by the thread count, so threads cannot change a model."""

    seed: int = 0
    pool: Pool | None = None
    progress: Progress = ignore_progress

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def part(self, start: float, end: float, name: str = "") -> Self:
        """A runtime whose whole progress is the given stretch of this one's, under one `name` if given."""
        return replace(self, progress=lambda done, stage: self.progress(start + done * (end - start), name or stage))

    def alone(self) -> Self:
        """A runtime for one thread that reports no progress."""
        return replace(self, pool=None, progress=ignore_progress)

    def map(self, work: Callable[[Item], Result], items: Sequence[Item], stage: str = "") -> list[Result]:
        """Results in order. With a `stage`, each finished item counts as progress."""
        lock, finished = Lock(), 0

        def counted(item: Item) -> Result:
            nonlocal finished
            result = work(item)
            if stage:
                with lock:
                    finished += 1
                    self.progress(finished / len(items), stage)
            return result

        return list(map(counted, items)) if self.pool is None else self.pool.map(counted, items)

    def map_parts(
        self, work: Callable[[Item, Self], Result], items: Sequence[Item], stages: Sequence[str] | None = None
    ) -> list[Result]:
        """Like `map`, for long items. Each gets a runtime of its own, and their progress adds up to this one's.

        With `stages`, one for each item, an item's progress is reported under that name, unless it is empty.
        """
        lock, done = Lock(), [0.0] * len(items)

        def run(position: int) -> Result:
            def report(fraction: float, stage: str) -> None:
                with lock:
                    done[position] = max(done[position], fraction)
                    self.progress(sum(done) / len(done), (stages[position] if stages else "") or stage)

            result = work(items[position], replace(self, progress=report))
            with lock:
                done[position] = 1.0
            return result

        return self.map(run, range(len(items)))
