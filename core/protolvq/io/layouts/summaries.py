"""Leaves out the rows that a tool lists among its features, although they are none."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from protolvq.dataset.reading import counted
from protolvq.errors import listing
from protolvq.io.layouts.layout import Context, Summaries
from protolvq.io.layouts.table import SUMMARIES
from protolvq.io.row import Row

_COMPANIONS = {name for summaries in SUMMARIES for name in summaries.companions}


def _summaries_of(name: str) -> Summaries | None:
    for summaries in SUMMARIES:
        if summaries.names.fullmatch(name):
            return summaries
    return None


def _keeps_summaries(context: Context) -> bool:
    """Tell a model that counts such rows, so that its shares are of all of them."""
    source = context.source
    if source.training:
        return False
    return source.is_for_old_model or bool(summaries_among(context.wanted))


def summaries_among(names: Collection[str]) -> dict[str, Summaries]:
    """Find the names that are no features, and say what each is instead."""
    found = {name: _summaries_of(name) for name in names}
    for summaries in filter(None, set(found.values())):
        found |= {name: summaries for name in summaries.companions if name in found}
    return {name: summaries for name, summaries in found.items() if summaries}


def summary_notes(found: Mapping[str, Summaries], noun: str) -> list[str]:
    """Describe what `summaries_among` found, with one note for each tool."""
    notes = []
    for summaries, count in Counter(found.values()).items():
        shown = [name for name in found if found[name] is summaries]
        notes.append(f"{counted(count, noun)} {summaries.what} ({listing(shown, 5)})")
    return notes


def summary_names(names: Collection[str], context: Context, noun: str) -> set[str]:
    """Give and note the names that are no features, unless the model has them.

    `noun` is what a note calls the thing that bears such a name.
    """
    unwanted = {
        name: summaries
        for name, summaries in summaries_among(names).items()
        if name not in context.wanted
    }
    if not unwanted or _keeps_summaries(context):
        return set()
    context.notes.left_out.extend(summary_notes(unwanted, noun))
    return set(unwanted)


def without_summary_rows(rows: Iterable[Row], context: Context) -> Iterator[Row]:
    """Leave out summaries by name. Rows that only may be some come last."""
    held = []
    for row in rows:
        if row.name in _COMPANIONS or _summaries_of(row.name):
            held.append(row)
        else:
            yield row
    dropped = summary_names([row.name for row in held], context, noun="row")
    yield from (row for row in held if row.name not in dropped)


def without_flagged_rows(
    rows: Iterable[Row], flags: dict[int, str], name_place: int, context: Context
) -> Iterator[Row]:
    """Leave out the rows that have a + in one of the columns `flags`."""
    if _keeps_summaries(context):
        flags = {}
    count = 0
    for row in rows:
        is_flagged = any(row.cell(place) == "+" for place in flags)
        if is_flagged and row.cell(name_place) not in context.wanted:
            count += 1
        else:
            yield row
    context.notes.leave_rows(count, f"marked in {listing(flags.values())}")
