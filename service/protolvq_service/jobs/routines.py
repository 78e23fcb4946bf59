"""Routines: periodic work that repeats for as long as a process lives."""

import threading
from collections.abc import Callable
from functools import partial

from protolvq_service.errors import UnavailableError
from protolvq_service.jobs.webhook_sender import WebhookSender
from protolvq_service.logs import log, log_fault
from protolvq_service.store import Store
from protolvq_service.store.database import server_message

_LONGEST_PERIOD_SECONDS = 1.0
# At least this many heartbeats fall within the timeout after which a process is dead.
_BEATS_PER_TIMEOUT = 5


def _repeat(
    routine: Callable[[], None], seconds: float, stopping: threading.Event
) -> None:
    """Call a routine at intervals, whatever it raises. An outage is logged once."""
    is_in_outage = False
    while not stopping.wait(seconds):
        try:
            routine()
            is_in_outage = False
        except UnavailableError as error:
            if not is_in_outage:
                log("waiting out an outage", "warning", reason=server_message(error))
            is_in_outage = True
        except Exception as error:
            log_fault("routine failed", error)


def start_routines(
    store: Store, kind: str, stopping: threading.Event, *routines: Callable[[], None]
) -> None:
    """Repeat the heartbeat, the sending of webhooks and `routines`, until `stopping`.

    Each has a thread, so that a slow one neither holds up another nor makes this
    process look dead. `kind` is "api" or "worker".
    """
    beat_seconds = store.heartbeats.timeout / _BEATS_PER_TIMEOUT
    seconds = min(_LONGEST_PERIOD_SECONDS, beat_seconds)
    beat = partial(store.heartbeats.beat, kind)
    beat()
    send_events = WebhookSender(store.webhooks, store.settings.webhook_ca_file)
    for routine in (beat, send_events, *routines):
        arguments = [routine, seconds, stopping]
        threading.Thread(target=_repeat, args=arguments, daemon=True).start()
