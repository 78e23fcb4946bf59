"""The query parameters `since` and `until`."""

import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query
from protolvq.errors import InvalidInputError
from pydantic import AfterValidator, BeforeValidator

# pydantic would take any number, such as a year, for seconds since 1970.
_BEGINS_WITH_DATE = re.compile(r"(\d{4})(-?)(\d\d)\2(\d\d)([Tt _].+)?")


def _with_hyphens(text: str | None) -> str | None:
    """Spell a date as pydantic reads it, and refuse a text that begins with none."""
    # A page's form sends an empty field as an empty string.
    if not text:
        return None
    match = _BEGINS_WITH_DATE.fullmatch(text)
    if match is None:
        raise ValueError("write a whole date, as 2027-01-31 or 2027-01-31T08:00:00Z")
    year, _, month, day, time_of_day = match.groups(default="")
    return f"{year}-{month}-{day}{time_of_day}"


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


TimeQuery = Annotated[
    Annotated[datetime, AfterValidator(_in_utc)] | None,
    BeforeValidator(_with_hyphens),
    Query(
        description="A date or a time, in UTC unless it says otherwise; "
        "`until` itself is left out"
    ),
]


def check_order(since: datetime | None, until: datetime | None) -> None:
    """Refuse a span that ends before it begins."""
    if since and until and since > until:
        raise InvalidInputError(
            f"since: {since.isoformat()} is after until, {until.isoformat()}. "
            "Swap them."
        )
