"""Chores that repeat for as long as a process lives."""

import threading
from collections.abc import Callable

from protolvq_service.errors import UnavailableError
from protolvq_service.jobs.courier import Courier
from protolvq_service.logs import log, log_fault
from protolvq_service.store import Store
from protolvq_service.store.database import server_message


def start_routines(
    store: Store, kind: str, stopping: threading.Event, *chores: Callable[[], None]
) -> None:
    """Each chore has a thread, so that a slow one neither holds up another nor makes this process look dead."""
    seconds = min(1.0, store.heartbeats.timeout / 5)

    def repeat(action: Callable[[], None]) -> None:
        failing = False
        while not stopping.wait(seconds):
            try:
                action()
                failing = False
            except UnavailableError as error:
                if not failing:
                    log(
                        "waiting out an outage", "warning", reason=server_message(error)
                    )
                failing = True
            except Exception as error:
                log_fault("routine failed", error)

    store.heartbeats.beat(kind)
    for action in (
        lambda: store.heartbeats.beat(kind),
        Courier(store.webhooks),
        *chores,
    ):
        threading.Thread(target=repeat, args=[action], daemon=True).start()
