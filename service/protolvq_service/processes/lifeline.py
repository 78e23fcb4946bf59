"""A process's standard input, as its link to the parent that holds the other end."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_STDIN = 0
_SECONDS_BETWEEN_PULSES = 0.5


def when_parent_ends(action: Callable[[], object]) -> None:
    """Call `action` once the parent has gone, even by kill -9."""

    def watch() -> None:
        with suppress(ConnectionError):
            while os.read(_STDIN, 1):
                pass
        action()

    threading.Thread(target=watch, daemon=True).start()


def start_pulse() -> None:
    """Keep showing the supervisor that this process runs, by writing to the link.

    This needs no database, which a frozen process may have locked.
    """

    def pulse() -> None:
        with suppress(OSError):
            while os.write(_STDIN, b"."):
                time.sleep(_SECONDS_BETWEEN_PULSES)

    threading.Thread(target=pulse, daemon=True).start()
