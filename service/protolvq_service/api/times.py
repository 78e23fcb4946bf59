"""The query parameters `since` and `until`."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from protolvq.errors import InvalidInputError

from protolvq_service.schemas.times import OptionalTime

TimeQuery = Annotated[
    OptionalTime,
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
