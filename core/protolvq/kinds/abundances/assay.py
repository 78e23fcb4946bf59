"""Samples of which only some taxa were measured, beside each sample's total.

A share is then value / total. A taxon that was not measured has the share NaN, which
tells the checks that they do not see the whole community.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.values import name_of
from protolvq.errors import LONGEST_LINEAGE, InvalidInputError, listing
from protolvq.kinds.abundances.counts import KIND
from protolvq.kinds.abundances.taxa import Tally, Taxa, with_unknown_share
from protolvq.measures.description import Admitted
from protolvq.measures.space import ModelNames, Space
from protolvq.measures.table import TableSpace

# A total of three significant digits is off by at most this part of itself.
ROUNDING = 0.005
# Sums of the same floats, also in single precision, differ by less than this part.
_FLOAT_ERROR = 1e-6
# With more taxa than this beside the compared ones, a table is no targeted assay.
MOST_OTHER_TAXA = 20


def compared_taxa(space: Space) -> Ints | None:
    """Give the columns of the taxa that a model reads. None where it reads all."""
    return None if space.compared is None else np.unique(space.compared)


def taxa_of(space: Space) -> Taxa:
    """Give the taxa of a model of abundances."""
    return cast(Taxa, cast(TableSpace, space).encoding)


class _Coverage(NamedTuple):
    """For each sample, how much of it the request shows.

    Attributes
    ----------
    is_whole : ndarray
        Whether its values add up to its total, so that any other taxon is 0.
    n_others : ndarray
        How many of the model's taxa it holds, beside the compared ones.
    """

    is_whole: Bools
    n_others: Ints


def admit_with_totals(space: Space, objects: Dataset, names: ModelNames) -> Admitted:
    """Give the samples' shares of their totals, with NaN for what was not measured.

    A sample whose values add up to its total is admitted as it is without one.
    """
    assert objects.totals is not None
    taxa = taxa_of(space)
    compared = compared_taxa(space)
    is_other = np.zeros(len(taxa.names), bool)
    if compared is not None:
        is_other = ~np.isin(np.arange(len(taxa.names)), compared)

    tally = taxa.tally(objects, names, allows_empty=True)
    _check_totals(objects, tally.depths)
    coverage = _coverage(objects, tally, is_other)
    is_listed = taxa.listed(objects)
    _check_measured(space, objects, names, ~is_listed & ~is_other, coverage)

    totals = np.where(coverage.is_whole, tally.depths, objects.totals)
    shares = tally.counts / totals[:, None]
    # Beside the compared taxa, a 0 may only fill the place of what nobody looked for.
    is_unmeasured = ~coverage.is_whole[:, None] & is_other & (shares == 0)
    is_partial = is_unmeasured.any(axis=1)
    taxa.refuse_foreign(objects, tally, names, among=~is_partial)

    # What a partial sample leaves of its total may well be taxa that the model knows.
    seen = np.where(is_partial, tally.depths / totals, 1)
    unknown = seen - shares.sum(axis=1)
    admitted = with_unknown_share(np.where(is_unmeasured, np.nan, shares), unknown)

    admitted.warnings.extend(_short_table_warnings(coverage, seen))
    if is_partial.any():
        admitted.warnings.extend(_clade_warnings(taxa, np.flatnonzero(~is_other)))
    return admitted


def _check_totals(objects: Dataset, depths: Floats) -> None:
    """Refuse a total that is no positive number, or less than the sample's values."""
    assert objects.totals is not None
    totals = objects.totals
    is_usable = np.isfinite(totals) & (totals > 0) & (depths / (1 + ROUNDING) <= totals)
    if is_usable.all():
        return
    row = int(is_usable.argmin())
    total = totals[row]
    remedy = "Give each sample's total, in the units of its values."
    if np.isnan(total):
        fault = "is missing"
    elif np.isinf(total):
        fault = "is infinite"
    elif total <= 0:
        fault = f"is {total:g}, and must be above 0"
    else:
        fault = f"is {total:g}, but its values add up to {depths[row]:g}"
    sample = name_of(objects.ids, row)
    raise InvalidInputError(f"totals: that of sample {sample} {fault}. {remedy}")


def _coverage(objects: Dataset, tally: Tally, is_other: Bools) -> _Coverage:
    assert objects.totals is not None
    totals = objects.totals
    n_others = np.count_nonzero(tally.counts[:, is_other], axis=1)
    # Many rounded values may fall a little short. The few of an assay must not pass for
    # a whole sample just because they dominate it.
    has_many_values = (n_others > MOST_OTHER_TAXA) | ~is_other.any()
    slack = np.where(has_many_values, ROUNDING, _FLOAT_ERROR)
    reaches_total = tally.depths >= totals * (1 - slack)
    # A table's own sum also counts what is no taxon, such as MetaPhlAn's UNKNOWN.
    plain_sums = objects.values.sum(axis=1, dtype=np.float64)
    is_plain_sum = np.abs(plain_sums - totals) <= slack * totals
    is_whole = reaches_total | (is_plain_sum & (tally.depths > 0))
    return _Coverage(is_whole, n_others)


def _check_measured(
    space: Space,
    objects: Dataset,
    names: ModelNames,
    is_unlisted: Bools,
    coverage: _Coverage,
) -> None:
    """Refuse a sample that says nothing of a taxon which the model compares.

    `is_unlisted` marks those, as samples x the model's taxa.
    """
    compares_all = compared_taxa(space) is None
    # A total that only adds up an assay's own values shows no other taxon to be absent.
    shows_absence = coverage.is_whole & (compares_all | (coverage.n_others > 0))
    is_lacking = is_unlisted.any(axis=1) & ~shows_absence
    if not is_lacking.any():
        return
    row = int(is_lacking.argmax())
    sample = name_of(objects.ids, row)
    if compares_all:
        raise InvalidInputError(
            f"totals: {names.ref} compares whole communities, but the values of sample "
            f"{sample} do not add up to its total. Send all of its taxa without "
            "totals, or train a card or a panel, which needs only its own."
        )
    lacking = _named(taxa_of(space), np.flatnonzero(is_unlisted[row]))
    raise InvalidInputError(
        f"{KIND}: sample {sample} has no value for {lacking}, which {names.ref} "
        "compares. With totals, a taxon that is not listed was not measured. Write 0 "
        "where it was measured and not found."
    )


def _named(taxa: Taxa, columns: Iterable[int]) -> str:
    """List taxa in full, since lineages differ only at their ends."""
    names = [taxa.names[column] for column in columns]
    return listing(names, longest=LONGEST_LINEAGE)


def _short_table_warnings(coverage: _Coverage, seen: Floats) -> list[str]:
    """Warn of samples that look whole, but show only the share `seen` of the total."""
    is_short = (coverage.n_others > MOST_OTHER_TAXA) & (seen < 1 - ROUNDING)
    if not is_short.any():
        return []
    return [
        f"{is_short.sum()} of {len(seen)} samples hold many taxa, which add up to as "
        f"little as {seen[is_short].min():.0%} of the total. In training a share was "
        "of the table's own sum. If this is the whole table, send it without totals."
    ]


def _clade_warnings(taxa: Taxa, compared: Ints) -> list[str]:
    """Warn of compared taxa for which an assay would measure more than training did."""
    clades = [column for column in compared if taxa.names[column] in taxa.clades]
    if not clades:
        return []
    return [
        f"In training, {_named(taxa, clades)} held only what fitted none of the taxa "
        "below. Check that the assay does not measure the whole clade."
    ]
