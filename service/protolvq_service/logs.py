"""One JSON object per line, on standard error. No patient value may reach these functions."""

import logging
import os
import traceback
from datetime import UTC, datetime

import orjson

_is_quiet = False


def log(event: str, level: str = "info", **fields: object) -> None:
    """Writes directly: the logging module would cost a tenth of a prediction."""
    if _is_quiet and level == "info":
        return
    record = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
    # A full disk under the log must not take the service down.
    try:
        os.write(2, orjson.dumps(record, default=str, option=orjson.OPT_APPEND_NEWLINE))
    except OSError:
        return


def log_fault(event: str, error: BaseException, **fields: object) -> None:
    """The type and the place, but not the message, which could quote the data."""
    places = [
        f"{frame.filename}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    log(event, "error", error=type(error).__name__, traceback=places[-12:], **fields)


class _Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log(
            record.getMessage().partition("\n")[0],
            record.levelname.lower(),
            logger=record.name,
        )


def set_up_logs(level: str | None) -> None:
    """Take over the libraries' logs. At the level "warning", routine events are left out."""
    global _is_quiet
    _is_quiet = level == "warning"
    handler = _Forward(logging.WARNING)
    logging.basicConfig(handlers=[handler], force=True)
    # DBOS prints by itself unless its logger already has a handler.
    logging.getLogger("dbos").addHandler(handler)
    logging.getLogger("dbos").propagate = False
