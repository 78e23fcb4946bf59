"""Finds the objects that come from one subject, so that no fold tests on a patient whom it trained on."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.cells import Cell, is_gap
from protolvq.dataset.ids import holds_peoples_names, names_patients
from protolvq.errors import quoted

_FEWEST_SUBJECTS = 6
_MOST_REPEATS = 12
_PROBED = 200
_MOST_COMPARED = 20_000
_CELLS_AT_ONCE = 1 << 22
# The end of an id that may tell a subject's samples apart, as in P07_v2, P07-b or P07T1.
_SUFFIX = re.compile(r"[ _.:#/-]+[^ _.:#/-]+$|(?<=\d)[A-Za-z]+\d*$")


class Repeats(NamedTuple):
    """Each object's subject, and the words for how that was told."""

    subjects: Ints
    evidence: str


def _codes(cells: Sequence[object]) -> Ints:
    """An object whose cell is empty stands alone."""
    places: dict[object, int] = {}
    return np.array(
        [
            places.setdefault(
                (row,) if is_gap(cast(Cell, cell)) or cell != cell else cell,
                len(places),
            )
            for row, cell in enumerate(cells)
        ]
    )


def _look_like_subjects(codes: Ints, labels: Ints) -> bool:
    sizes = np.bincount(codes)
    if len(sizes) == len(codes) or len(sizes) < max(
        _FEWEST_SUBJECTS, len(codes) / _MOST_REPEATS
    ):
        return False
    # Unless all have equally many, the sign is that objects with one value have one label, far beyond chance.
    is_pure = (
        len(np.unique(codes * (labels.max() + 1) + labels)) == len(sizes)
        and sizes.max() <= len(codes) / 4
    )
    chance = (np.bincount(labels).max() / len(labels)) ** (len(codes) - len(sizes))
    return bool(sizes.min() == sizes.max() or (is_pure and chance < 1e-4))


def by_columns(columns: Mapping[str, Sequence[object]], labels: Ints) -> Repeats | None:
    """Find a column that repeats and is named like a patient's id, or else one that only behaves like it."""
    found = [
        (name, codes)
        for name, cells in columns.items()
        if 0 < (codes := _codes(cells)).max() < len(codes) - 1
    ]
    named = [
        (name, codes)
        for name, codes in found
        if names_patients(name, or_records=True)
        or holds_peoples_names(name, columns[name])
    ]
    for name, codes in named or [
        (name, codes) for name, codes in found if _look_like_subjects(codes, labels)
    ]:
        return Repeats(codes, f"the rows that share a value of {quoted(name)}")
    return None


def by_ids(ids: Sequence[str], labels: Ints) -> Repeats | None:
    """Find ids that begin alike, and differ only in an ending such as a visit's number."""
    for _ in range(2):
        if _look_like_subjects(
            codes := _codes(ids := [_SUFFIX.sub("", name) or name for name in ids]),
            labels,
        ):
            return Repeats(codes, "the objects whose ids differ only in their ending")
    return None


def _twins(distances: Floats, rows: Ints, evident: float) -> tuple[Ints, Ints, Bools]:
    """Pairs of a row and a neighbour that is far nearer than all the others are, and whether it is at 0.

    A neighbour at less than `evident` times the next one's distance counts, however the farther ones lie.
    """
    distances[np.arange(len(rows)), rows] = np.inf
    count = min(2 * _MOST_REPEATS, distances.shape[1] - 1)
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    near = np.take_along_axis(
        near, np.take_along_axis(distances, near, 1).argsort(axis=1), 1
    )
    gaps = np.take_along_axis(distances, near, 1).astype(np.float64)
    last, beyond, farther = (
        gaps[:, : count // 2],
        gaps[:, 1 : count // 2 + 1],
        gaps[:, -(count // 2) :],
    )
    is_edge = (
        (last < 0.85 * beyond)
        & (farther > beyond)
        & ((beyond - last > 2 * (farther - beyond)) | (last < evident * beyond))
        & (count == 2 * _MOST_REPEATS)
    )
    inside = (
        np.where(is_edge.any(axis=1), count // 2 - is_edge[:, ::-1].argmax(axis=1), 0)
        if count > 1
        else np.zeros(len(rows))
    )
    owners, places = np.nonzero((np.arange(count) < inside[:, None]) | (gaps == 0))
    return rows[owners], near[owners, places], gaps[owners, places] == 0


def _linked(first: Ints, second: Ints, size: int) -> Ints:
    return np.asarray(
        connected_components(
            coo_array((np.ones(len(first)), (first, second)), (size, size)),
            directed=False,
        )[1]
    )


def by_values(sketch: Floats, labels: Ints, *, is_matrix: bool) -> Repeats | None:
    """Find duplicates, and objects that lie in tight little clusters. A few such clusters would be chance."""
    size = len(sketch)
    if is_matrix:
        # Counting is much quicker than finding, and most matrices have no zero beside the diagonal.
        pairs = (
            np.nonzero(sketch == 0)
            if np.count_nonzero(sketch) < size * (size - 1)
            else (np.arange(size),) * 2
        )
        duplicates = _linked(pairs[0], pairs[1], size)
        first = np.unique(duplicates, return_index=True)[1]
        expected = 0.0
    else:
        duplicates = np.unique(
            np.array([hash(row.tobytes()) for row in sketch]), return_inverse=True
        )[1]
        first = np.unique(duplicates, return_index=True)[1]
        ties = (
            np.unique(column, return_counts=True)[1] / size for column in sketch.T[:200]
        )
        expected = size * float(np.prod([shares @ shares for shares in ties]))
    # Where few values can occur, as with some categories, strangers are equal by chance.
    if len(first) < size and (
        expected > 0.05 or np.bincount(duplicates).max() > max(_MOST_REPEATS, size / 10)
    ):
        return None
    exact = Repeats(duplicates, "duplicates") if len(first) < size else None
    if not 2 * _MOST_REPEATS < size <= _MOST_COMPARED:
        return exact

    def twins(
        points: Floats, rows: Ints, evident: float = 0
    ) -> tuple[Ints, Ints, Bools]:
        if is_matrix:
            return _twins(np.array(points[rows]), rows, evident)
        norms = np.einsum("nf,nf->n", points, points)
        return _twins(
            np.sqrt(
                np.maximum(norms[rows, None] + norms - 2 * points[rows] @ points.T, 0)
            ),
            rows,
            evident,
        )

    def count(points: Floats) -> int:
        """Only twins of one class flatter a model."""
        owners, others, is_zero = twins(points, probed)
        is_pure = np.sum(labels[owners] == labels[others]) >= 0.9 * len(owners)
        return len(np.unique(owners[~is_zero])) * bool(is_pure or points is not real)

    real = sketch if is_matrix else (sketch - sketch.mean(axis=0)).astype(np.float32)
    probed = np.arange(0, size, -(-size // _PROBED))
    if (found := count(real)) < max(4, len(probed) / 10):
        return exact
    # Categories put objects on a lattice, whose gaps remain when the columns are shuffled.
    if (
        not is_matrix
        and 4 * count(np.random.default_rng(0).permuted(real, axis=0)) > found
    ):
        return exact
    # Once repeats are known to exist, a plain gap is enough.
    parts = [
        twins(real, rows, 0.25)
        for rows in np.array_split(np.arange(size), -(-size * size // _CELLS_AT_ONCE))
    ]
    owners, others = (
        np.concatenate([part[0] for part in parts]),
        np.concatenate([part[1] for part in parts]),
    )
    is_mutual = np.isin(owners * size + others, others * size + owners)
    subjects = _linked(
        np.append(owners[is_mutual], np.arange(size)),
        np.append(others[is_mutual], first[duplicates]),
        size,
    )
    return (
        Repeats(
            subjects,
            "objects that are far more alike than any others, as repeats of one subject are",
        )
        if subjects.max() < len(first) - 1
        else exact
    )


def merged(found: Sequence[Repeats]) -> Repeats:
    """Give the subjects that follow from all these signs together."""
    firsts = [
        np.unique(each.subjects, return_index=True)[1][each.subjects] for each in found
    ]
    size = len(firsts[0])
    return Repeats(
        _linked(np.tile(np.arange(size), len(found)), np.concatenate(firsts), size),
        "; ".join(each.evidence for each in found),
    )
