"""Work that several callers wait for is done once, and only while one of them still waits."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

Result = TypeVar("Result")


async def unless_gone(receive: Receive, work: Awaitable[Result]) -> Result:
    """Await `work`, and cancel it if the caller hangs up. The request's body must have been read."""

    async def watch() -> None:
        try:
            while (await receive())["type"] != "http.disconnect":
                pass
        finally:
            working.cancel()

    # The watch runs first, so work for a caller who has already gone never begins.
    watching = asyncio.create_task(watch())
    working = asyncio.ensure_future(work)
    try:
        await asyncio.wait([working])
    finally:
        watching.cancel()
        # The request's files must outlive whatever still uses them.
        await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


class Shared(Generic[Result]):
    """Calls under way, by key."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Future[Result]] = {}
        self._waiters: Counter[asyncio.Future[Result]] = Counter()

    async def join(
        self, key: Hashable, start: Callable[[], Awaitable[Result]]
    ) -> Result:
        """Wait for the call with this key, starting it if there is none. The last caller to leave cancels it."""
        if (call := self._running.get(key)) is None or call.done():
            call = self._running[key] = asyncio.ensure_future(start())
        self._waiters[call] += 1
        try:
            return await asyncio.shield(call)
        finally:
            self._waiters[call] -= 1
            if not self._waiters[call]:
                del self._waiters[call]
                call.cancel()
                if self._running.get(key) is call:
                    del self._running[key]
