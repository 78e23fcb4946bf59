"""What a training run needs besides data: a seed, threads and a progress callback."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Self, TypeVar

import numpy as np

from protolvq.runtime.pool import Pool

Progress = Callable[[float, str], None]
"""Receives the fraction that is done, from 0 to 1, and the name of the stage."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def ignore_progress(fraction: float, stage: str) -> None:
    """Do nothing: the progress callback of a run that nobody watches."""


@dataclass(frozen=True)
class Runtime:
    """The seed, the threads and the progress callback of a computation.

    Callers divide work by the data alone, never by the number of threads, so threads
    cannot change a model.

    Attributes
    ----------
    seed : int
        The seed of every generator that `rng` gives.
    pool : Pool or None
        None runs everything in the calling thread.
    progress : callable
        Receives the fraction that is done, and the name of the stage.
    """

    seed: int = 0
    pool: Pool | None = None
    progress: Progress = ignore_progress

    def rng(self) -> np.random.Generator:
        """Give a new generator. Each one draws the same numbers."""
        return np.random.default_rng(self.seed)

    def part(self, start: float, end: float, name: str = "") -> Self:
        """Give a runtime whose progress from 0 to 1 is this one's from start to end.

        A `name` replaces the names of its stages.
        """

        def report(fraction: float, stage: str) -> None:
            self.progress(start + fraction * (end - start), name or stage)

        return replace(self, progress=report)

    def single_threaded(self) -> Self:
        """Give a runtime that uses one thread and reports no progress."""
        return replace(self, pool=None, progress=ignore_progress)

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], stage: str = ""
    ) -> list[Result]:
        """Apply `work` to every item, and give the results in order.

        With a `stage`, each finished item is reported as progress under that name.
        """
        lock = Lock()
        n_finished = 0

        def run(item: Item) -> Result:
            nonlocal n_finished
            result = work(item)
            if stage:
                with lock:
                    n_finished += 1
                    self.progress(n_finished / len(items), stage)
            return result

        if self.pool is None:
            return list(map(run, items))
        return self.pool.map(run, items)

    def map_parts(
        self,
        work: Callable[[Item, Self], Result],
        items: Sequence[Item],
        stages: Sequence[str] | None = None,
    ) -> list[Result]:
        """Like `map`, for long items that report their own progress.

        Each item gets a runtime of its own, and this one reports the mean of their
        progress. `stages` has a name for each item, which replaces the names of that
        item's stages unless it is empty.
        """
        lock = Lock()
        fractions = [0.0] * len(items)

        def run(position: int) -> Result:
            def report(fraction: float, stage: str) -> None:
                with lock:
                    fractions[position] = max(fractions[position], fraction)
                    name = stages[position] if stages else ""
                    self.progress(sum(fractions) / len(fractions), name or stage)

            result = work(items[position], replace(self, progress=report))
            with lock:
                fractions[position] = 1.0
            return result

        return self.map(run, range(len(items)))
