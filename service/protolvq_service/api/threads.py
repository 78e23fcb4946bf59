"""Blocking calls to the database or the storage, kept off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from protolvq_service.errors import UnavailableError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_TIMEOUT_SECONDS = 15
_MOST_THREADS = 14
_pool = ThreadPoolExecutor(_MOST_THREADS)


async def in_thread(
    call: Callable[Arguments, Result],
    *arguments: Arguments.args,
    **named: Arguments.kwargs,
) -> Result:
    """Make a blocking call on a thread, and give its result.

    Waiting has a limit, because a server that is frozen, not down, raises nothing.
    """
    try:
        future = asyncio.wrap_future(_pool.submit(call, *arguments, **named))
        return await asyncio.wait_for(future, _TIMEOUT_SECONDS)
    except TimeoutError:
        raise UnavailableError(
            "The database or the storage does not answer. Try again shortly."
        ) from None
