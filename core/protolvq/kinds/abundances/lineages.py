"""Taxa named by their lineage, such as `k__Bacteria|p__Firmicutes`."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Bools, Floats

_SEPARATOR = re.compile(r"[|;]")
_MOST_RANKS = 40

# A clade may differ from the sum of its children by this share of its own value, and by
# this share of the sample's largest.
_SLACK_OF_CLADE = 0.002
_SLACK_OF_LARGEST = 1e-6
# With more decimals than these, values count as not rounded.
_MOST_DECIMALS = 6

# The share of a sample's clades that their children must explain, for the clades to be
# totals. MetaPhlAn's bar is a sign by itself. Under another separator it takes more to
# rule out chance: a larger share, and several clades.
_EXPLAINED_WITH_BARS = 0.5
_EXPLAINED_OTHERWISE = 0.9
_FEWEST_CLADES = 3


def ancestors(name: str) -> Iterator[str]:
    """Give the clades above a taxon, nearest first."""
    cuts = [match.start() for match in _SEPARATOR.finditer(name)][:_MOST_RANKS]
    return (name[:cut] for cut in reversed(cuts))


def counted_once(values: Floats, names: Sequence[str]) -> tuple[Floats, Bools]:
    """Take the children's part out of each clade, where it is a total of them.

    MetaPhlAn lists totals. Other tools name a clade for the reads that fit none of its
    children, and there some clade is smaller than its children together. So the values
    decide, sample by sample.

    Returns
    -------
    values : ndarray
        Samples x taxa, in which every read counts once.
    is_nested : ndarray
        Which samples listed every rank's total.
    """
    parents = _parents(names)
    if not parents:
        return values, np.zeros(len(values), bool)
    below = _held_below(values, parents, names)
    is_clade = (values > 0) & (below > 0)
    slack = _slack(values, parents)

    in_children = below.sum(axis=1, where=is_clade)
    in_clades = values.sum(axis=1, where=is_clade)
    explained = in_children / np.maximum(in_clades, 1e-300)
    first_child = next(iter(parents))
    if "|" in names[first_child]:
        is_likely = explained > _EXPLAINED_WITH_BARS
    else:
        has_several = is_clade.sum(axis=1) >= _FEWEST_CLADES
        is_likely = (explained > _EXPLAINED_OTHERWISE) & has_several
    has_smaller_clade = (is_clade & (below > values + slack)).any(axis=1)
    is_nested = is_likely & ~has_smaller_clade

    rest = values - below
    rest = np.where(rest > slack, rest, 0)
    return np.where(is_nested[:, None] & is_clade, rest, values), is_nested


def _parents(names: Sequence[str]) -> dict[int, int]:
    """Map the place of each taxon to that of its nearest listed ancestor, if any."""
    place_of = {name: place for place, name in enumerate(names)}
    parents = {}
    for child, name in enumerate(names):
        for clade in ancestors(name):
            if clade in place_of:
                parents[child] = place_of[clade]
                break
    return parents


def _held_below(
    values: Floats, parents: dict[int, int], names: Sequence[str]
) -> Floats:
    """Add up each taxon's children, from the lowest rank to the highest.

    A child of 0 stands for its own children, as it would if it were not listed.
    """
    by_depth: dict[int, list[int]] = {}
    for child in parents:
        depth = len(_SEPARATOR.findall(names[child]))
        by_depth.setdefault(depth, []).append(child)

    totals = values.copy()
    below = np.zeros(values.shape)
    for _, children in sorted(by_depth.items(), reverse=True):
        ones = np.ones(len(children))
        links = (np.arange(len(children)), [parents[child] for child in children])
        into_parents = csr_array((ones, links), shape=(len(children), len(names)))
        below += totals[:, children] @ into_parents
        np.copyto(totals, below, where=values == 0)
    return below


def _slack(values: Floats, parents: dict[int, int]) -> Floats:
    """Give samples x taxa: how far a total may lie from the sum of its children."""
    # A clade and each of its children may be off by half of the last decimal that was
    # written. Whole counts are exact.
    has_decimals = (values % 1).any(axis=1, keepdims=True)
    step = np.where(has_decimals, _last_decimal(values), 0)
    n_children = np.bincount(list(parents.values()), minlength=values.shape[1])
    rounding = step * (1 + n_children) / 2

    largest = values.max(axis=1, keepdims=True)
    return np.asarray(_SLACK_OF_CLADE * values + _SLACK_OF_LARGEST * largest + rounding)


def _last_decimal(values: Floats) -> float:
    """Give the step to which all values were rounded, such as 0.01, or else 0."""
    for digits in range(1, _MOST_DECIMALS + 1):
        if np.allclose(values, values.round(digits), rtol=0, atol=1e-9):
            return 10.0**-digits
    return 0
