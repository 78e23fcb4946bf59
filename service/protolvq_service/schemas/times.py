"""A time, as a request may write it."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Strict

# pydantic would take any number, such as a year, for seconds since 1970.
_BEGINS_WITH_DATE = re.compile(r"(\d{4})(-?)(\d\d)\2(\d\d)([Tt _].+)?")
# In seconds or milliseconds. Ten digits that begin with 20 may be a date and an hour.
_UNIX_TIME = re.compile(r"0|(?!20)\d{10}(\d{3})?(\.\d+)?")


def _unambiguous(value: object) -> str | None:
    """Spell a time as pydantic reads it, and refuse one that it would misread."""
    # A page's form sends an empty field as an empty string.
    if value in (None, ""):
        return None
    text = str(value)
    if _UNIX_TIME.fullmatch(text):
        return text
    match = _BEGINS_WITH_DATE.fullmatch(text)
    if match is None:
        raise ValueError("write a whole date, as 2027-01-31 or 2027-01-31T08:00:00Z")
    year, _, month, day, time_of_day = match.groups(default="")
    return f"{year}-{month}-{day}{time_of_day}"


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


OptionalTime = Annotated[
    Annotated[datetime, Strict(False), AfterValidator(_in_utc)] | None,
    BeforeValidator(_unambiguous),
]
