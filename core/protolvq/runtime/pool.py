"""Threads that share out work which may itself be shared out."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import count
from threading import Condition
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(eq=False)
class _Batch:
    """One call of `map`."""

    number: int
    work: Callable[[int], None]
    waiting: deque[int]
    running: int = 0
    errors: dict[int, BaseException] = field(default_factory=dict)

    @property
    def is_done(self) -> bool:
        return not self.running and not self.waiting


class Pool:
    """The caller of `map` works too, and while it waits for its last items it helps with what they share out.

    An executor alone cannot do this: there, work that waits for other work holds a thread, and can deadlock.
    Five folds on two threads would also leave one idle for the last fold.
    """

    def __init__(self, executor: Executor, helpers: int) -> None:
        self.executor, self.helpers = executor, helpers
        self._changed, self._numbers = Condition(), count()
        self._batches: list[_Batch] = []

    def _take(self, own: _Batch) -> tuple[_Batch, int] | None:
        with self._changed:
            while not own.is_done:
                for batch in self._batches:
                    if batch.number >= own.number and batch.waiting:
                        batch.running += 1
                        return batch, batch.waiting.popleft()
                self._changed.wait()
        return None

    def _work(self, own: _Batch) -> None:
        """Run items until `own` is done. Older batches are left alone, since their items may take far longer."""
        while taken := self._take(own):
            batch, position = taken
            try:
                batch.work(position)
            except BaseException as error:
                batch.errors[position] = error
            with self._changed:
                batch.running -= 1
                if batch.errors:
                    batch.waiting.clear()
                if batch.is_done:
                    self._changed.notify_all()

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Give the results in order, or raise the error of the first item that failed."""
        results: dict[int, Result] = {}

        def run(position: int) -> None:
            results[position] = work(items[position])

        with self._changed:
            batch = _Batch(next(self._numbers), run, deque(range(len(items))))
            is_outermost = not self._batches
            self._batches.append(batch)
            if len(items) > 1:
                self._changed.notify_all()
        try:
            for _ in range(self.helpers if is_outermost else 0):
                self.executor.submit(self._work, batch)
            self._work(batch)
        finally:
            # After an interrupt, this is what sends the helpers home.
            with self._changed:
                batch.waiting.clear()
                self._batches.remove(batch)
                self._changed.notify_all()
        if batch.errors:
            raise batch.errors[min(batch.errors)]
        return [results[position] for position in range(len(items))]
