"""Work that several callers wait for is done once, and only while one of them still waits."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

Result = TypeVar("Result")


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def unless_gone(receive: Receive, work: Awaitable[Result]) -> Result:
    """Await `work`, and cancel it if the caller hangs up. The request's body must have been read."""
    working, watching = asyncio.ensure_future(work), asyncio.create_task(_hang_up(receive))
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        watching.cancel()
        if working.cancel():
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

    async def join(self, key: Hashable, start: Callable[[], Awaitable[Result]]) -> Result:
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
