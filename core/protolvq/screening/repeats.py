"""Finds the objects that come from one subject, where the request gave no groups.

Folds keep such repeats together, so that none tests on a patient whom it trained on.
No label is looked at. There are three kinds of evidence, which `merged` joins:

- `by_columns`: a column repeats its values as a patient's id would.
- `by_ids`: ids differ only in their ending, as P07_v1 and P07_v2 do.
- `by_values`: objects are equal, or far more alike than any others.
"""

import math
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

DUPLICATES = "duplicates"

# Fewer or larger groups than these are taken for categories, such as sites.
_FEWEST_SUBJECTS = 6
_MOST_REPEATS = 12
# Rows that share a value are one subject's if this share of them have their nearest
# neighbour among those rows, and so many times as many as by chance.
_LEAST_SHARE_NEAREST = 0.25
_EXCESS_OVER_CHANCE = 5
# A value such as "T07" or "ab-123" is an id.
_ID_LIKE = re.compile(r"[^\W\d]+[\W_]?\d{2,}\w*")

# The end of an id that may tell a subject's samples apart, as in P07_v2, P07-b or
# P07T1.
_SUFFIX = re.compile(r"[ _.:#/-]+[^ _.:#/-]+$|(?<=\d)[A-Za-z]+\d*$")
_MOST_SUFFIXES = 2

# Duplicates mean nothing if an object expects more equal strangers than this.
_MOST_EQUAL_BY_CHANCE = 0.05
# That number is estimated from so many columns.
_COLUMNS_FOR_CHANCE = 200

# Where many strangers are equal, a few others may be too. So this share must repeat.
_LEAST_SHARE_BESIDE_CROWD = 0.02

# The rule for twins. `_count_twins` explains these.
_NEIGHBOURS = 2 * _MOST_REPEATS
_TWIN_RATIO = 0.85
_GAP_OVER_SPREAD = 2
_EVIDENT_TWIN_RATIO = 0.25

# The test of whether a cohort has twins at all. `_has_twins` explains these.
_MOST_PROBED = 200
_FEWEST_WITH_TWINS = 4
_EXCESS_OVER_SHUFFLED = 4
_MOST_COARSE_VALUES = 4

# The search takes time in the square of the number of objects.
_MOST_COMPARED = 20_000
# So many distances are held at a time.
_CELLS_AT_ONCE = 1 << 22


class Repeats(NamedTuple):
    """Which objects come from one subject.

    Attributes
    ----------
    subjects : ndarray
        Each object's subject, as a code from 0.
    evidence : str
        How that was told, in words that follow "folds keep together".
    """

    subjects: Ints
    evidence: str


class _Twins(NamedTuple):
    """Pairs of an object and a twin of it. The arrays have one entry for each pair."""

    objects: Ints
    neighbours: Ints
    is_duplicate: Bools


def by_columns(
    columns: Mapping[str, Sequence[object]], sketch: Floats | None, *, is_matrix: bool
) -> Repeats | None:
    """Find subjects by a column whose values repeat.

    The first column that is named like a patient's id, or holds people's names, wins.
    Failing that, it is the first that only behaves like one. `sketch` and `is_matrix`
    are as in `by_values`.
    """
    repeating = {}
    for name, cells in columns.items():
        codes = _codes(cells)
        n_values = codes.max() + 1
        if 1 < n_values < len(codes):
            repeating[name] = codes

    for name, codes in repeating.items():
        is_patient_id = names_patients(name, or_records=True)
        if is_patient_id or holds_peoples_names(name, columns[name]):
            return _sharing_a_value(name, codes)
    for name, codes in repeating.items():
        if not are_many_and_small(codes):
            continue
        is_alike = sketch is not None and _are_alike(codes, sketch, is_matrix=is_matrix)
        if is_alike or are_equally_large(codes) or are_id_like(columns[name]):
            return _sharing_a_value(name, codes)
    return None


def _sharing_a_value(column: str, codes: Ints) -> Repeats:
    return Repeats(codes, f"the rows that share a value of {quoted(column)}")


def by_ids(ids: Sequence[str]) -> Repeats | None:
    """Find subjects by ids that differ only in an ending, such as a visit's number.

    Where one ending is not enough, as in P07_v1_left, a second is taken off.
    """
    if not ids:
        return None
    stems = ids
    for _ in range(_MOST_SUFFIXES):
        # An id that is nothing but an ending stays whole.
        stems = [_SUFFIX.sub("", stem) or stem for stem in stems]
        codes = _codes(stems)
        if are_many_and_small(codes):
            return Repeats(codes, "the objects whose ids differ only in their ending")
    return None


def _codes(cells: Sequence[object]) -> Ints:
    """Give equal cells one code. An object whose cell is empty stands alone."""
    code_of: dict[object, int] = {}
    codes = []
    for row, cell in enumerate(cells):
        is_nan = cell != cell
        is_empty = is_nan or is_gap(cast(Cell, cell))
        # No cell is a tuple, so this key equals no other.
        key = (row,) if is_empty else cell
        codes.append(code_of.setdefault(key, len(code_of)))
    return np.array(codes)


def are_many_and_small(codes: Ints) -> bool:
    """Tell whether the groups that `codes` form could be subjects, and are no sites."""
    group_sizes = np.bincount(codes)
    n_objects = len(codes)
    n_groups = len(group_sizes)
    fewest = max(_FEWEST_SUBJECTS, n_objects / _MOST_REPEATS)
    return fewest <= n_groups < n_objects and group_sizes.max() <= n_objects / 4


def are_equally_large(codes: Ints) -> bool:
    """Tell the groups of a study with a fixed number of visits. A few may lack one."""
    group_sizes = np.bincount(codes)
    usual = np.median(group_sizes)
    return bool(usual > 1 and (group_sizes == usual).mean() >= 0.9)


def are_id_like(cells: Sequence[object]) -> bool:
    """Tell cells that are nearly all letters and then digits."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    n_id_like = sum(_ID_LIKE.fullmatch(text) is not None for text in texts)
    return n_id_like > 0 and n_id_like >= 0.9 * len(cells)


def _are_alike(codes: Ints, sketch: Floats, *, is_matrix: bool) -> bool:
    """Tell whether objects' nearest neighbours lie in their own groups.

    Only then does splitting a group flatter a model. Those who share an age do not.
    """
    group_sizes = np.bincount(codes)[codes]
    repeated = np.flatnonzero(group_sizes > 1)
    probed = repeated[:: math.ceil(len(repeated) / _MOST_PROBED)]
    distances = np.array(sketch[probed]) if is_matrix else _euclidean(sketch, probed)
    distances[np.arange(len(probed)), probed] = np.inf
    n_within = int((codes[distances.argmin(axis=1)] == codes[probed]).sum())
    by_chance = (group_sizes[probed] - 1).sum() / (len(codes) - 1)
    needed = max(_LEAST_SHARE_NEAREST * len(probed), _EXCESS_OVER_CHANCE * by_chance)
    return bool(n_within >= max(needed, _FEWEST_WITH_TWINS))


def by_values(sketch: Floats, *, is_matrix: bool) -> Repeats | None:
    """Find subjects by duplicates, and by objects that lie in tight little clusters.

    Parameters
    ----------
    sketch : ndarray
        Objects x numbers, which are compared by Euclidean distance.
    is_matrix : bool
        Whether `sketch` is instead objects x objects, and holds the dissimilarities.
    """
    duplicates = _at_zero_distance(sketch) if is_matrix else _equal_rows(sketch)
    in_crowd = _in_crowd(duplicates)
    n_crowds = len(np.unique(duplicates[in_crowd]))
    if not n_crowds:
        return _by_likeness(sketch, duplicates, is_matrix=is_matrix)
    if n_crowds > 1 or in_crowd.all():
        # So few values occur that strangers are equal.
        return None

    # One crowd, such as the blank samples, says nothing about the other objects.
    others = np.flatnonzero(~in_crowd)
    rest = sketch[np.ix_(others, others)] if is_matrix else sketch[others]
    _, equal_others = np.unique(duplicates[others], return_inverse=True)
    found = _by_likeness(rest, equal_others, is_matrix=is_matrix)
    if found is None:
        return None
    n_repeats = len(others) - (found.subjects.max() + 1)
    if n_repeats < _LEAST_SHARE_BESIDE_CROWD * len(others):
        return None
    subjects = np.empty(len(sketch), np.int64)
    subjects[others] = found.subjects
    subjects[in_crowd] = found.subjects.max() + 1 + np.arange(in_crowd.sum())
    return Repeats(subjects, found.evidence)


def _in_crowd(duplicates: Ints) -> Bools:
    """Mark the objects that have more equals than one subject has samples."""
    n_equal = np.bincount(duplicates)[duplicates]
    return np.asarray(n_equal > max(_MOST_REPEATS, len(duplicates) / 10))


def _by_likeness(
    sketch: Floats, duplicates: Ints, *, is_matrix: bool
) -> Repeats | None:
    """Find subjects among objects without a crowd. Equal ones share a code."""
    n_objects = len(sketch)
    n_distinct = duplicates.max() + 1
    by_duplicates = None
    if n_distinct < n_objects:
        if not is_matrix and _could_be_strangers(sketch):
            return None
        by_duplicates = Repeats(duplicates, DUPLICATES)
    if not _NEIGHBOURS < n_objects <= _MOST_COMPARED:
        return by_duplicates

    points = sketch
    if not is_matrix:
        # Centred, their distances lose fewer digits in single precision.
        points = (sketch - sketch.mean(axis=0)).astype(np.float32)
    if not _has_twins(points, is_matrix=is_matrix):
        return by_duplicates

    subjects = _link_twins(points, duplicates, is_matrix=is_matrix)
    if subjects.max() + 1 < n_distinct:
        return Repeats(
            subjects,
            "objects that are far more alike than any others, as repeats of one "
            "subject are",
        )
    return by_duplicates


def _at_zero_distance(matrix: Floats) -> Ints:
    """Give one code to the objects that a chain of zero dissimilarities joins."""
    size = len(matrix)
    # Counting is much quicker than finding, and most matrices have no zero beside the
    # diagonal.
    if np.count_nonzero(matrix) < size * (size - 1):
        rows, columns = np.nonzero(matrix == 0)
    else:
        rows = columns = np.arange(size)
    return _components(rows, columns, size)


def _equal_rows(table: Floats) -> Ints:
    """Give equal rows one code."""
    hashes = np.array([hash(row.tobytes()) for row in table])
    _, codes = np.unique(hashes, return_inverse=True)
    return codes


def _could_be_strangers(sketch: Floats) -> bool:
    """Tell whether equal rows may well be different subjects.

    Where few values can occur, as with some categories, strangers are equal by chance.
    """
    n_objects = len(sketch)
    # Two strangers agree in a column with the probability sum(p ** 2), where p are the
    # shares of its values. Taken as independent, the columns' probabilities multiply.
    agreements = []
    for column in sketch.T[:_COLUMNS_FOR_CHANCE]:
        _, counts = np.unique(column, return_counts=True)
        shares = counts / n_objects
        agreements.append(shares @ shares)
    expected_equal_strangers = n_objects * float(np.prod(agreements))
    return expected_equal_strangers > _MOST_EQUAL_BY_CHANCE


def _has_twins(points: Floats, *, is_matrix: bool) -> bool:
    """Tell from an evenly spaced sample whether more objects have twins than by chance.

    A few tight clusters occur in any data. So a tenth of the sample must have twins,
    and far fewer may have any once each column is shuffled by itself.
    """
    n_objects = len(points)
    probed = np.arange(0, n_objects, math.ceil(n_objects / _MOST_PROBED))
    twins = _find_twins(points, probed, is_matrix=is_matrix)
    n_with_twins = _count_objects_with_twins(twins)
    if n_with_twins < max(_FEWEST_WITH_TWINS, len(probed) / 10):
        return False
    if is_matrix:
        return True

    # Shuffling takes true repeats apart. But categories put objects on a lattice, whose
    # gaps remain.
    shuffled = np.random.default_rng(0).permuted(points, axis=0)
    lattice = _coarse_columns(points)
    shuffled[:, lattice] = points[:, lattice]
    chance_twins = _find_twins(shuffled, probed, is_matrix=False)
    n_by_chance = _count_objects_with_twins(chance_twins)
    return n_with_twins >= _EXCESS_OVER_SHUFFLED * n_by_chance


def _coarse_columns(points: Floats) -> list[int]:
    """Find the columns of a few values, if strangers often agree in all of them.

    Shuffling would break up how they go together, and so leave too few such strangers.
    They agree often where the columns' entropies add up to little more than the
    2 * log2(n) bits that tell all pairs of n objects apart.
    """
    n_objects, n_columns = points.shape
    if n_columns > _COLUMNS_FOR_CHANCE:
        return []
    coarse = []
    # A column and its complement, as dummies come, count once.
    bits_by_split = {}
    for place, column in enumerate(points.T):
        _, counts = np.unique(column, return_counts=True)
        if len(counts) <= _MOST_COARSE_VALUES:
            coarse.append(place)
            shares = counts / n_objects
            split = (column == column[0]).tobytes()
            bits_by_split[split] = -float(shares @ np.log2(shares))
    bits = sum(bits_by_split.values())
    return coarse if bits < 3 * math.log2(n_objects) else []


def _count_objects_with_twins(twins: _Twins) -> int:
    """Count the objects that have a twin other than a duplicate."""
    return len(np.unique(twins.objects[~twins.is_duplicate]))


def _link_twins(points: Floats, duplicates: Ints, *, is_matrix: bool) -> Ints:
    """Give one code to objects that are duplicates, or each a twin of the other."""
    n_objects = len(points)
    everyone = np.arange(n_objects)
    n_blocks = math.ceil(n_objects * n_objects / _CELLS_AT_ONCE)
    blocks = [
        # Once repeats are known to exist, a plain gap is enough.
        _find_twins(points, rows, is_matrix=is_matrix, evident=_EVIDENT_TWIN_RATIO)
        for rows in np.array_split(everyone, n_blocks)
    ]
    objects = np.concatenate([twins.objects for twins in blocks])
    neighbours = np.concatenate([twins.neighbours for twins in blocks])

    # The pair (a, b) as the one number a * n + b. It is mutual if (b, a) occurs too.
    pairs = objects * n_objects + neighbours
    reversed_pairs = neighbours * n_objects + objects
    is_mutual = np.isin(pairs, reversed_pairs)

    starts = np.append(objects[is_mutual], everyone)
    ends = np.append(neighbours[is_mutual], _first_with_same_code(duplicates))
    return _components(starts, ends, n_objects)


def _find_twins(
    points: Floats, rows: Ints, *, is_matrix: bool, evident: float = 0
) -> _Twins:
    """Find the twins of some objects: neighbours far nearer than all the others are.

    A neighbour at the distance 0 is always one. For `evident`, see `_count_twins`.
    """
    # Rows x all objects. It is a copy, in which no object is its own neighbour.
    distances = np.array(points[rows]) if is_matrix else _euclidean(points, rows)
    distances[np.arange(len(rows)), rows] = np.inf

    # Rows x _NEIGHBOURS, the nearest first.
    nearest = np.argpartition(distances, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
    order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1)
    nearest = np.take_along_axis(nearest, order, axis=1)
    to_nearest = np.take_along_axis(distances, nearest, axis=1).astype(np.float64)

    n_twins = _count_twins(to_nearest, evident)
    is_duplicate = to_nearest == 0
    is_twin = (np.arange(_NEIGHBOURS) < n_twins[:, None]) | is_duplicate
    in_rows, ranks = np.nonzero(is_twin)
    return _Twins(
        objects=rows[in_rows],
        neighbours=nearest[in_rows, ranks],
        is_duplicate=is_duplicate[in_rows, ranks],
    )


def _count_twins(to_nearest: Floats, evident: float) -> Ints:
    """Count each object's twins, from the distances to its nearest neighbours.

    With those distances d[1] <= d[2] <= ... and m = _MOST_REPEATS, the first k
    neighbours are twins if a clear gap parts them from the m strangers that follow::

        gap = d[k + 1] - d[k]
        spread = d[k + m] - d[k + 1]

        d[k] < _TWIN_RATIO * d[k + 1]
        spread > 0
        gap > _GAP_OVER_SPREAD * spread,  or  d[k] < evident * d[k + 1]

    So a neighbour at less than `evident` times the next one's distance counts, however
    widely the farther ones are spread. The count is the largest such k up to m, or 0.
    """
    # Objects x m, with one column for each k.
    last_twin = to_nearest[:, :_MOST_REPEATS]
    first_stranger = to_nearest[:, 1 : _MOST_REPEATS + 1]
    last_stranger = to_nearest[:, _MOST_REPEATS:]
    gap = first_stranger - last_twin
    spread = last_stranger - first_stranger

    is_nearer = last_twin < _TWIN_RATIO * first_stranger
    # Strangers that all lie at one distance would make any gap look wide.
    has_spread = last_stranger > first_stranger
    is_wide = gap > _GAP_OVER_SPREAD * spread
    is_evident = last_twin < evident * first_stranger
    is_clear_gap = is_nearer & has_spread & (is_wide | is_evident)

    k = np.arange(1, _MOST_REPEATS + 1)
    return np.asarray(np.where(is_clear_gap, k, 0).max(axis=1))


def _euclidean(points: Floats, rows: Ints) -> Floats:
    """Give rows x all objects: the distances from some points to all of them."""
    # |x - y|^2 = |x|^2 + |y|^2 - 2 x.y, which rounding can take below 0.
    norms = np.einsum("nf,nf->n", points, points)
    squares = norms[rows, None] + norms - 2 * points[rows] @ points.T
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def merged(findings: Sequence[Repeats]) -> Repeats:
    """Give the subjects that follow from all these findings together.

    Two objects share a subject if any finding says so, also by way of other objects.
    """
    firsts = [_first_with_same_code(finding.subjects) for finding in findings]
    n_objects = len(firsts[0])
    everyone = np.tile(np.arange(n_objects), len(findings))
    subjects = _components(everyone, np.concatenate(firsts), n_objects)
    return Repeats(subjects, "; ".join(finding.evidence for finding in findings))


def _first_with_same_code(codes: Ints) -> Ints:
    """Give for each object the first one with its code. Codes count up from 0."""
    _, first_of_code = np.unique(codes, return_index=True)
    return first_of_code[codes]


def _components(starts: Ints, ends: Ints, n_objects: int) -> Ints:
    """Give each object's connected component, in the graph that has these edges."""
    edges = np.ones(len(starts))
    graph = coo_array((edges, (starts, ends)), shape=(n_objects, n_objects))
    _, components = connected_components(graph, directed=False)
    return np.asarray(components)
