"""Does work once for all callers who wait for it, and only while one still waits."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

Result = TypeVar("Result")


async def cancel_on_disconnect(receive: Receive, work: Awaitable[Result]) -> Result:
    """Await `work`, and cancel it if the caller hangs up.

    The request's body must have been read.
    """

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


class SingleFlight(Generic[Result]):
    """Lets concurrent callers with the same key share one call."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Future[Result]] = {}
        self._waiters: Counter[asyncio.Future[Result]] = Counter()

    async def join(
        self, key: Hashable, start: Callable[[], Awaitable[Result]]
    ) -> Result:
        """Wait for the call with this key, and `start` it if none is under way.

        The last caller to leave cancels it.
        """
        call = self._running.get(key)
        if call is None or call.done():
            call = asyncio.ensure_future(start())
            self._running[key] = call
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
