"""A thread pool whose `map` may be nested: an item's work can call `map` again."""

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
    """The items of one call of `map`.

    Attributes
    ----------
    number : int
        It rises with every call, so a nested batch has a higher one than its parent.
    run : callable
        Works on the item at a position, and stores the result.
    waiting : deque of int
        The positions that no thread has taken yet.
    n_running : int
        How many items are taken but not finished.
    errors : dict
        What the failed items raised, by position.
    """

    number: int
    run: Callable[[int], None]
    waiting: deque[int]
    n_running: int = 0
    errors: dict[int, BaseException] = field(default_factory=dict)

    @property
    def is_done(self) -> bool:
        return not self.n_running and not self.waiting


class Pool:
    """Runs the items of `map` on the calling thread and on some helper threads.

    A thread that waits for the last items of its batch meanwhile takes items from the
    batches that those have started.

    An executor alone cannot do this: there, work that waits for other work holds a
    thread, and can deadlock. Five folds on two threads would also leave one idle for
    the last fold.
    """

    def __init__(self, executor: Executor, n_helpers: int) -> None:
        self._executor = executor
        self._n_helpers = n_helpers
        # It guards the two fields below, and each batch's `waiting` and `n_running`.
        self._changed = Condition()
        self._batch_numbers = count()
        self._batches: list[_Batch] = []

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Give the results in order, or raise the error of the first failed item."""
        results: dict[int, Result] = {}

        def run(position: int) -> None:
            results[position] = work(items[position])

        with self._changed:
            number = next(self._batch_numbers)
            batch = _Batch(number, run, waiting=deque(range(len(items))))
            is_outermost = not self._batches
            self._batches.append(batch)
            if len(items) > 1:
                self._changed.notify_all()
        try:
            # The helpers stay until the outermost batch is done, and serve nested ones.
            if is_outermost:
                for _ in range(self._n_helpers):
                    self._executor.submit(self._work_until_done, batch)
            self._work_until_done(batch)
        finally:
            # After an interrupt, this is what makes the helpers stop.
            with self._changed:
                batch.waiting.clear()
                self._batches.remove(batch)
                self._changed.notify_all()
        if batch.errors:
            raise batch.errors[min(batch.errors)]
        return [results[position] for position in range(len(items))]

    def _work_until_done(self, awaited: _Batch) -> None:
        """Run items, of this batch or of newer ones, until this batch is done."""
        while taken := self._take_item(awaited):
            batch, position = taken
            try:
                batch.run(position)
            except BaseException as error:
                batch.errors[position] = error
            with self._changed:
                batch.n_running -= 1
                if batch.errors:
                    batch.waiting.clear()
                if batch.is_done:
                    self._changed.notify_all()

    def _take_item(self, awaited: _Batch) -> tuple[_Batch, int] | None:
        """Wait for an item, and give its batch and position. None once all is done.

        Older batches than `awaited` are left alone, since their items may take far
        longer.
        """
        with self._changed:
            while not awaited.is_done:
                for batch in self._batches:
                    if batch.number >= awaited.number and batch.waiting:
                        batch.n_running += 1
                        return batch, batch.waiting.popleft()
                self._changed.wait()
        return None
