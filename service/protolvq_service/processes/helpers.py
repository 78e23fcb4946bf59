"""The helper processes that run `tasks`."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from protolvq.errors import LimitExceededError

from protolvq_service.errors import UnavailableError
from protolvq_service.processes.child import Child, ChildDiedError
from protolvq_service.settings import Settings

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
# Two, so that one long task does not hold up all others. Each starts when it is first
# needed.
_POOL_SIZE = 2
# How long a cancelled task may still run: about what a new helper costs to start.
_GRACE_SECONDS = 3


class Helpers:
    """A pool of child processes, with a bounded queue.

    The `prepare()` of `module` runs when a helper starts.
    """

    def __init__(self, settings: Settings, module: str) -> None:
        self._settings = settings
        self._children = [Child(settings, module) for _ in range(_POOL_SIZE)]
        self._threads = ThreadPoolExecutor(_POOL_SIZE)
        # Last in, first out, so that the second helper starts only under load.
        self._idle: asyncio.LifoQueue[Child] = asyncio.LifoQueue()
        self._n_waiting = 0
        for child in reversed(self._children):
            self._idle.put_nowait(child)

    def start(self) -> None:
        """Start the first helper ahead of its first task."""
        self._children[0].start()

    def stop(self) -> None:
        """Kill all helpers."""
        for child in self._children:
            child.kill()

    async def _take_idle(self) -> Child:
        """Wait for an idle helper, unless too many requests already do."""
        limit = self._settings.max_waiting_requests
        if self._n_waiting >= limit:
            raise UnavailableError(
                f"The service is busy: {limit} requests are waiting "
                "(PROTOLVQ_MAX_WAITING_REQUESTS). Try again shortly."
            )
        self._n_waiting += 1
        try:
            return await self._idle.get()
        finally:
            self._n_waiting -= 1

    async def _call(self, child: Child, work: Callable[[], Result]) -> Result:
        """Call a helper from a thread. Even if cancelled, wait until the call ends."""
        loop = asyncio.get_running_loop()
        if not child.is_ready:
            await loop.run_in_executor(self._threads, child.wait_until_ready)
        seconds = self._settings.max_parse_seconds
        blocking_call = partial(child.call, work, seconds=seconds)
        call = loop.run_in_executor(self._threads, blocking_call)
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            await asyncio.wait([call], timeout=_GRACE_SECONDS)
            if not call.done():
                await asyncio.to_thread(child.kill)
                await asyncio.wait([call])
            if call.exception():
                raise
            return call.result()

    async def run(
        self,
        task: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Run a task in a helper.

        If this is cancelled, a task that has begun gets a moment to give its result,
        and is then killed.
        """
        child = await self._take_idle()
        try:
            return await self._call(child, partial(task, *arguments, **named))
        except MemoryError:
            raise LimitExceededError(
                "The input needs more memory than PROTOLVQ_MAX_MEMORY_BYTES allows. "
                "Send less, or a float32 .npy file."
            ) from None
        except TimeoutError:
            seconds = self._settings.max_parse_seconds
            raise LimitExceededError(
                f"The input took longer than the limit of {seconds:g} seconds "
                "(PROTOLVQ_MAX_PARSE_SECONDS). Send less, or raise the limit."
            ) from None
        except ChildDiedError:
            raise UnavailableError(
                "The process that was reading the input was killed, perhaps for lack "
                "of memory."
            ) from None
        finally:
            self._idle.put_nowait(child)
