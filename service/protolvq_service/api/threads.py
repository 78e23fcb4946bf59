"""Blocking calls to the database or the storage, kept off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from protolvq_service.errors import UnavailableError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_PATIENCE_SECONDS = 15
_pool = ThreadPoolExecutor(14)


async def in_thread(
    call: Callable[Arguments, Result],
    *arguments: Arguments.args,
    **named: Arguments.kwargs,
) -> Result:
    """A server that is frozen, not down, raises nothing, so waiting has a limit."""
    try:
        return await asyncio.wait_for(
            asyncio.wrap_future(_pool.submit(call, *arguments, **named)),
            _PATIENCE_SECONDS,
        )
    except TimeoutError:
        raise UnavailableError(
            "The database or the storage does not answer. Try again shortly."
        ) from None
