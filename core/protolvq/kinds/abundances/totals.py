"""Where a request gives its samples' totals: in a field, a column or a row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, asking, choice, question, quoted
from protolvq.io.source import Source
from protolvq.kinds.abundances.assay import (
    MOST_OTHER_TAXA,
    ROUNDING,
    compared_taxa,
    taxa_of,
)
from protolvq.measures.space import Space

# Such as "total", "Total bacteria", "total_16S" or "universal 16S".
_NAMES_A_TOTAL = re.compile(r"(^|[\W_])(totals?|sums?|universal)([\W_]|$)|^16s$")


def with_total_column(objects: Dataset, name: str) -> Dataset:
    """Take the totals from among the values, where they stand as if they were a taxon.

    They do in BIOM and in JSON. The reader of tables has set them apart already.
    """
    from protolvq.io.columns import locate

    columns = objects.columns or []
    places = locate(columns, {"total": name}, required=False)
    if "total" in objects.text or not places:
        return objects
    place = places["total"]
    cells = [as_text(total) for total in objects.values[:, place].tolist()]
    objects = objects.without_columns([columns[place]])
    if not objects.columns:
        raise InvalidInputError(
            f"total_column: there is no taxon beside {quoted(name)}. Send the model's "
            "taxa too, with 0 where one was not found."
        )
    return replace(objects, text={**objects.text, "total": cells})


def with_totals(objects: Dataset, space: Space, source: Source) -> Dataset:
    """Read any totals that were joined as text. A missing one becomes NaN."""
    if "total" in objects.text:
        totals = _as_numbers(objects.text["total"], objects.ids)
        return replace(objects, totals=totals)
    if not source.is_for_old_model:
        _check_no_unnamed_totals(objects, space)
    return objects


def _as_numbers(cells: Sequence[str], ids: list[str] | None) -> Floats:
    # Imported here, since a plain request needs no reader of files.
    from protolvq.io.numbers import Numbers

    def describe(_: int, position: int) -> str:
        return f"totals: that of sample {name_of(ids, position)}"

    numbers = Numbers(None, describe)
    numbers.add(list(cells))
    return numbers.finish()


def _check_no_unnamed_totals(objects: Dataset, space: Space) -> None:
    """Ask about a column that seems to hold totals, which the request does not name.

    Read as a taxon it would shrink every share. Left out of a targeted assay, it would
    leave every share too large.
    """
    found = _totals_among_taxa(objects, space) or _totals_beside(objects, space)
    if not found:
        return
    name = found[0]
    text = f"Does {quoted(name)} hold each sample's total? If not, remove it."
    as_totals = choice("Yes, the shares are of this total", total_column=name)
    raise asking(question(name, text, as_totals))


def _names_a_total(name: str) -> bool:
    return _NAMES_A_TOTAL.search(name_key(name)) is not None


def _totals_among_taxa(objects: Dataset, space: Space) -> list[str]:
    """Find the unknown taxa that are called total, or like one and are as large."""
    taxa = taxa_of(space)
    found = []
    for place, name in enumerate(objects.columns or ()):
        if taxa.knows(name) or not _names_a_total(name):
            continue
        values = objects.values[:, place]
        others = objects.values.sum(axis=1) - values
        holds_the_others = (values > 0) & (values * (1 + ROUNDING) >= others)
        if name_key(name) in ("total", "totals") or holds_the_others.any():
            found.append(name)
    return found


def _totals_beside(objects: Dataset, space: Space) -> list[str]:
    """Find the left-out columns that are named like a total, and exceed an assay's sum.

    A whole table may have such a column too, as it may have had in training.
    """
    names = list(filter(_names_a_total, objects.others))
    compared = compared_taxa(space)
    if not names or compared is None:
        return []
    n_listed = objects.values.shape[1] - len(compared)
    n_known = len(taxa_of(space).names) - len(compared)
    if n_listed > MOST_OTHER_TAXA or 2 * n_listed >= n_known:
        return []

    sums = objects.values.sum(axis=1)
    found = []
    for name in names:
        try:
            totals = _as_numbers(objects.others[name], objects.ids)
        except InvalidInputError:
            # A slip in one cell does not make it another kind of column.
            found.append(name)
            continue
        if np.any(totals > sums * (1 + ROUNDING)):
            found.append(name)
    return found
