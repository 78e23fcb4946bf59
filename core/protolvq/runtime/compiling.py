"""The two decorators that compile numba kernels.

Only modules of kernels import this, since numba is slow to load.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]

# Without forceinline, fastmath rounds differently when just compiled and when read from
# the cache.
compiled: Compiler = njit(
    cache=True, nogil=True, fastmath=True, forceinline=True, error_model="numpy"
)
"""The usual one. It uses fastmath, so its loops must never meet an infinity or NaN."""

compiled_exactly: Compiler = njit(cache=True, nogil=True, error_model="numpy")
"""For loops that meet infinities, or must give the same digits on every machine."""
