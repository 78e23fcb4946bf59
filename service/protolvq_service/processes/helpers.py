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
# Two, so that one long task does not hold up all others. Each starts when it is first needed.
_COUNT = 2
# About what a new helper costs to start.
_GRACE_SECONDS = 3


class Helpers:
    """A pool with a bounded queue. The `prepare()` of `module` runs when a helper starts."""

    def __init__(self, settings: Settings, module: str) -> None:
        self._settings = settings
        self._all = [Child(settings, module) for _ in range(_COUNT)]
        self._threads = ThreadPoolExecutor(_COUNT)
        self._idle: asyncio.LifoQueue[Child] = asyncio.LifoQueue()
        self._waiting = 0
        for child in reversed(self._all):
            self._idle.put_nowait(child)

    def start(self) -> None:
        self._all[0].start()

    def stop(self) -> None:
        for child in self._all:
            child.kill()

    async def _take(self) -> Child:
        if self._waiting >= (most := self._settings.max_waiting_requests):
            raise UnavailableError(
                f"The service is busy: {most} requests are waiting (PROTOLVQ_MAX_WAITING_REQUESTS). Try again shortly."
            )
        self._waiting += 1
        try:
            return await self._idle.get()
        finally:
            self._waiting -= 1

    async def _call(self, child: Child, work: Callable[[], Result]) -> Result:
        loop = asyncio.get_running_loop()
        if not child.is_ready:
            await loop.run_in_executor(self._threads, child.wait_until_ready)
        call = loop.run_in_executor(
            self._threads,
            partial(child.call, work, seconds=self._settings.max_parse_seconds),
        )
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
        """Run a task. If cancelled, one that has begun gets a moment to give its result, and is then killed."""
        child = await self._take()
        try:
            return await self._call(child, partial(task, *arguments, **named))
        except MemoryError:
            raise LimitExceededError(
                "The input needs more memory than PROTOLVQ_MAX_MEMORY_BYTES allows. Send less, or a float32 .npy file."
            ) from None
        except TimeoutError:
            raise LimitExceededError(
                f"The input took longer than the limit of {self._settings.max_parse_seconds:g} seconds "
                "(PROTOLVQ_MAX_PARSE_SECONDS). Send less, or raise the limit."
            ) from None
        except ChildDiedError:
            raise UnavailableError(
                "The process that was reading the input was killed, perhaps for lack of memory."
            ) from None
        finally:
            self._idle.put_nowait(child)
