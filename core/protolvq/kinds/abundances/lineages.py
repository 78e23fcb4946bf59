"""Taxa named by their lineage, such as `k__Bacteria|p__Firmicutes`."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Bools, Floats

_SEPARATOR = re.compile(r"[|;]")
_MOST_RANKS = 40
_ROUNDING = 0.002


def ancestors(name: str) -> Iterator[str]:
    """Give the clades above a taxon, nearest first."""
    cuts = [match.start() for match in _SEPARATOR.finditer(name)][:_MOST_RANKS]
    return (name[:cut] for cut in reversed(cuts))


def _held_below(
    values: Floats, parents: dict[int, int], names: Sequence[str]
) -> Floats:
    """Add up each taxon's children. A child of 0 stands for its own children, as it would if it were not listed."""
    totals, below = values.copy(), np.zeros(values.shape)
    by_depth: dict[int, list[int]] = {}
    for child in parents:
        by_depth.setdefault(len(_SEPARATOR.findall(names[child])), []).append(child)
    for _, children in sorted(by_depth.items(), reverse=True):
        links = (np.arange(len(children)), [parents[child] for child in children])
        into = csr_array(
            (np.ones(len(children)), links), shape=(len(children), len(names))
        )
        below += totals[:, children] @ into
        np.copyto(totals, below, where=values == 0)
    return below


def counted_once(values: Floats, names: Sequence[str]) -> tuple[Floats, Bools]:
    """Take the children's part out of each clade, in the samples that list every rank's total. Also mark those.

    MetaPhlAn lists totals. Other tools name a clade for the reads that fit none of its children, and there some
    clade is smaller than its children together. So the values decide, sample by sample.
    """
    place = {name: position for position, name in enumerate(names)}
    found = (
        next((place[each] for each in ancestors(name) if each in place), None)
        for name in names
    )
    parents = {
        child: parent for child, parent in enumerate(found) if parent is not None
    }
    if not parents:
        return values, np.zeros(len(values), bool)
    below = _held_below(values, parents, names)
    is_clade = (values > 0) & (below > 0)
    # A clade and each of its children may be off by half of the last decimal that was written.
    step = next(
        (
            10.0**-digits
            for digits in range(1, 7)
            if np.allclose(values, values.round(digits), 0, 1e-9)
        ),
        0,
    )
    rounded = (
        (values % 1).any(axis=1, keepdims=True)
        * step
        * (1 + np.bincount(list(parents.values()), minlength=len(names)))
        / 2
    )
    slack = _ROUNDING * values + 1e-6 * values.max(axis=1, keepdims=True) + rounded
    explained = below.sum(axis=1, where=is_clade) / np.maximum(
        values.sum(axis=1, where=is_clade), 1e-300
    )
    # MetaPhlAn's bar is a sign by itself. Under another separator it takes more to rule out chance.
    is_likely = (
        explained > 0.5
        if "|" in names[next(iter(parents))]
        else (explained > 0.9) & (is_clade.sum(axis=1) > 2)
    )
    is_nested = is_likely & ~(is_clade & (below > values + slack)).any(axis=1)
    rest = np.where(values - below > slack, values - below, 0)
    return np.where(is_nested[:, None] & is_clade, rest, values), is_nested
