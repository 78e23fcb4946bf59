"""What a training run needs besides data: a seed, threads and somewhere to report progress."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Self, TypeVar

import numpy as np

from protolvq.runtime.pool import Pool

Progress = Callable[[float, str], None]
Item = TypeVar("Item")
Result = TypeVar("Result")


def ignore_progress(fraction: float, stage: str) -> None:
    """The progress callback of a run that nobody watches."""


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
        return replace(
            self,
            progress=lambda done, stage: self.progress(
                start + done * (end - start), name or stage
            ),
        )

    def alone(self) -> Self:
        """A runtime for one thread that reports no progress."""
        return replace(self, pool=None, progress=ignore_progress)

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], stage: str = ""
    ) -> list[Result]:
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

        return (
            list(map(counted, items))
            if self.pool is None
            else self.pool.map(counted, items)
        )

    def map_parts(
        self,
        work: Callable[[Item, Self], Result],
        items: Sequence[Item],
        stages: Sequence[str] | None = None,
    ) -> list[Result]:
        """Like `map`, for long items. Each gets a runtime of its own, and their progress adds up to this one's.

        With `stages`, one for each item, an item's progress is reported under that name, unless it is empty.
        """
        lock, done = Lock(), [0.0] * len(items)

        def run(position: int) -> Result:
            def report(fraction: float, stage: str) -> None:
                with lock:
                    done[position] = max(done[position], fraction)
                    self.progress(
                        sum(done) / len(done),
                        (stages[position] if stages else "") or stage,
                    )

            result = work(items[position], replace(self, progress=report))
            with lock:
                done[position] = 1.0
            return result

        return self.map(run, range(len(items)))
