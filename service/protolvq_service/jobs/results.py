"""A finished batch's result, as a reply or as a table."""

from collections.abc import Iterator

import orjson
from protolvq.answering.reply import Plain
from protolvq.io.csv_text import Cell, as_csv

from protolvq_service.intake.answers import around_predictions, array_items
from protolvq_service.schemas.csv_text import UNCLASSIFIED, prediction_rows
from protolvq_service.store import Store
from protolvq_service.store.results import StoredResult

_SOME_ERASED = (
    "The answers for forgotten objects were erased, so match the others to your "
    "objects by id, and not by position."
)
# A table's row for an erased answer, which keeps the other rows in their places.
_ERASED_ROW: dict[str, Cell] = {
    "answer": UNCLASSIFIED,
    "unclassified": True,
    "reason": "forgotten",
}


def _as_reply(outline: Plain, parts: Iterator[bytes]) -> Iterator[bytes]:
    head, tail = around_predictions(outline)
    yield head
    is_first = True
    for part in parts:
        # Only a part that may hold an erased answer is worth parsing.
        if part.startswith(b"[null") or b"},null" in part:
            answers = orjson.loads(part)
            if None in answers:
                warnings = [*outline["warnings"], _SOME_ERASED]
                _, tail = around_predictions(outline | {"warnings": warnings})
                part = orjson.dumps([answer for answer in answers if answer])
        if part != b"[]":
            yield array_items(part, is_first=is_first)
            is_first = False
    yield tail


def _header(outline: Plain, parts: Iterator[bytes]) -> list[str]:
    """Give a table's header, which follows from any answer that is left."""
    for part in parts:
        for answer in filter(None, orjson.loads(part)):
            header, _ = prediction_rows(outline | {"predictions": [answer]})
            return header
    return ["id", *_ERASED_ROW]


def _as_table(
    outline: Plain, header: list[str], parts: Iterator[bytes]
) -> Iterator[bytes]:
    yield as_csv(header, []).encode()
    erased_row = [_ERASED_ROW.get(name) for name in header]
    for part in parts:
        answers = orjson.loads(part)
        kept = [answer for answer in answers if answer]
        kept_rows = prediction_rows(outline | {"predictions": kept})[1] if kept else []
        remaining = iter(kept_rows)
        rows = [next(remaining) if answer else erased_row for answer in answers]
        yield as_csv(None, rows).encode()


def read_batch_result(store: Store, job_id: str, *, as_table: bool) -> Iterator[bytes]:
    """Give a finished batch's reply piece by piece, as JSON or as CSV."""
    result = StoredResult(store.storage, job_id)
    n_parts, _ = store.jobs.parts_done(job_id)
    outline = result.outline()
    numbers = range(n_parts)
    if as_table:
        header = _header(outline, map(result.part, numbers))
        yield from _as_table(outline, header, map(result.part, numbers))
    else:
        yield from _as_reply(outline, map(result.part, numbers))
