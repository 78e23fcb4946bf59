"""What a training run needs besides data: a seed, threads and somewhere to report progress."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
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


@dataclass(frozen=True)
class Pool:
    """The calling thread works too, since waking it for each result costs as much as a short task."""

    executor: Executor
    helpers: int

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        waiting = deque(enumerate(items))
        results: dict[int, Result] = {}
        errors: dict[int, BaseException] = {}

        def drain() -> None:
            with suppress(IndexError):
                while not errors:
                    position, item = waiting.popleft()
                    try:
                        results[position] = work(item)
                    except BaseException as error:
                        errors[position] = error

        helping = [self.executor.submit(drain) for _ in range(min(self.helpers, len(items) - 1))]
        drain()
        wait(helping)
        if errors:
            raise errors[min(errors)]
        return [results[position] for position in range(len(items))]


@contextmanager
def threads(count: int) -> Iterator[Pool | None]:
    """A pool for `Runtime`. BLAS keeps to one thread meanwhile: its rounding varies with its thread count."""
    with _native_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(count) as executor:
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

        return list(map(counted, items)) if self.pool is None else self.pool.map(counted, items)
