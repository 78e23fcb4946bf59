"""What a training run needs besides data: a seed, threads and somewhere to report progress."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from threading import Lock
from typing import Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Progress = Callable[[float, str], None]
Item = TypeVar("Item")
Result = TypeVar("Result")


def ignore_progress(fraction: float, stage: str) -> None:
    """The progress callback of a run that nobody watches."""


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def threads(count: int) -> Iterator[Executor | None]:
    """A pool for `Runtime`. BLAS keeps to one thread meanwhile: its rounding varies with its thread count."""
    with _native_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(count) as pool:
        yield pool if count > 1 else None


@dataclass(frozen=True)
class Runtime:
    """Work is cut by the data alone, never by the thread count, so threads cannot change a model."""

    seed: int = 0
    pool: Executor | None = None
    progress: Progress = ignore_progress

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def part(self, start: float, end: float, name: str = "") -> Self:
        """A runtime whose whole progress is the given stretch of this one's, under one `name` if given."""
        return replace(self, progress=lambda done, stage: self.progress(start + done * (end - start), name or stage))

    def alone(self) -> Self:
        """For work inside `map`, where waiting on the same pool would deadlock."""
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

        parallel = self.pool.map if self.pool is not None and len(items) > 1 else map
        return list(parallel(counted, items))
