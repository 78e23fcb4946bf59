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
# Two, so that one long upload does not hold up every report. The second starts when it is first needed.
_COUNT = 2


class Helpers:
    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.max_parse_seconds
        self._all = [Child(settings, "protolvq_service.tasks") for _ in range(_COUNT)]
        self._threads = ThreadPoolExecutor(_COUNT)
        self._idle: asyncio.LifoQueue[Child] = asyncio.LifoQueue()
        for child in reversed(self._all):
            self._idle.put_nowait(child)

    def start(self) -> None:
        self._all[0].start()

    def stop(self) -> None:
        for child in self._all:
            child.kill()

    async def run(
        self, task: Callable[Arguments, Result], *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Result:
        child = await self._idle.get()
        try:
            call = partial(child.call, partial(task, *arguments, **named), seconds=self._seconds)
            return await asyncio.get_running_loop().run_in_executor(self._threads, call)
        except MemoryError:
            raise LimitExceededError(
                "The input needs more memory than PROTOLVQ_MAX_MEMORY_BYTES allows. Send less, or a float32 .npy file."
            ) from None
        except TimeoutError:
            raise LimitExceededError(
                f"The input took longer than the limit of {self._seconds:g} seconds (PROTOLVQ_MAX_PARSE_SECONDS)."
            ) from None
        except ChildDiedError:
            raise UnavailableError(
                "The process that was reading the input was killed, perhaps for lack of memory."
            ) from None
        finally:
            self._idle.put_nowait(child)
