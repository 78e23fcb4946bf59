"""The service's log: one JSON object per line, on standard error.

No patient value may reach these functions.
"""

import logging
import os
import traceback
import warnings
from datetime import UTC, datetime

import orjson

# A fault is logged with this many of its innermost frames.
_MOST_FRAMES = 12

_is_quiet = False


def log(event: str, level: str = "info", **fields: object) -> None:
    """Log an event.

    It is written directly: the logging module would cost a tenth of a prediction.
    """
    if _is_quiet and level == "info":
        return
    record = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
    # A full disk under the log must not take the service down.
    try:
        os.write(2, orjson.dumps(record, default=str, option=orjson.OPT_APPEND_NEWLINE))
    except OSError:
        return


def log_fault(event: str, error: BaseException, **fields: object) -> None:
    """Log an error's type and place, but not its message, which could quote data."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename}:{frame.lineno}" for frame in frames[-_MOST_FRAMES:]]
    log(event, "error", error=type(error).__name__, traceback=places, **fields)


class _ForwardingHandler(logging.Handler):
    """Passes the first line of a library's message on to `log`."""

    def emit(self, record: logging.LogRecord) -> None:
        first_line = record.getMessage().partition("\n")[0]
        log(first_line, record.levelname.lower(), logger=record.name)


class _WithholdingHandler(logging.Handler):
    """Passes on where a library spoke, but not its words."""

    def emit(self, record: logging.LogRecord) -> None:
        place = f"{record.pathname}:{record.lineno}"
        log("library message", record.levelname.lower(), place=place)


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: object
) -> None:
    place = f"{filename}:{lineno}"
    log("library message", "warning", category=category.__name__, place=place)


def withhold_library_messages() -> None:
    """Log libraries' messages by their place alone, since they may quote the data.

    This is for the processes that read patients' files.
    """
    logging.basicConfig(handlers=[_WithholdingHandler(logging.WARNING)], force=True)
    warnings.showwarning = _log_warning  # type: ignore[assignment]


def set_up_logs(level: str | None) -> None:
    """Take over the libraries' logs. The level "warning" leaves out routine events."""
    global _is_quiet
    _is_quiet = level == "warning"
    handler = _ForwardingHandler(logging.WARNING)
    logging.basicConfig(handlers=[handler], force=True)
    # DBOS prints by itself unless its logger already has a handler.
    logging.getLogger("dbos").addHandler(handler)
    logging.getLogger("dbos").propagate = False
