"""Compiled regression trees, for the teacher's forests.

A job grows thousands of small trees, and asks each only once. So no tree is stored: the
rows to answer are passed down it as it grows. With scikit-learn's trees the forests
took three times as long, much of it in Python, where two threads cannot work at once.

A tree regresses the classes' shares. Their squared error is Gini's impurity, and unlike
a classifier's it takes uncertain labels too. With m_c for the mass of class c in a
node, and w for the mass of all classes, a cut lowers that error by

    purity(left) + purity(right) - purity(node),        purity = sum_c m_c^2 / w

The inner loops multiply by a condition and do not branch on it, since a processor could
not foresee those branches.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core.cgutils import false_bit
from numba.extending import intrinsic

from protolvq.dataset.arrays import Floats, Ints
from protolvq.runtime.compiling import compiled

# Masses and purities that differ by less than this share count as equal.
_ROUNDING = 1e-12
_WORD_BITS = 64
# The rows of `sums`, which has a column for each cut: the mass on its left, and on each
# side the sum of the classes' squared masses.
_LEFT_MASS, _LEFT_SQUARES, _RIGHT_SQUARES = range(3)


class Table(NamedTuple):
    """The training objects, prepared once for all trees.

    Attributes
    ----------
    positions : ndarray
        Objects x markers.
    objects, places, values : ndarray
        Markers x objects, each marker in its own rising order: which object stands at
        each place, where each object stands, and the position at each place.
    """

    positions: Floats
    objects: Ints
    places: Ints
    values: Floats


class Node(NamedTuple):
    """The objects that reach a node, with all classes x objects masses and its own."""

    objects: Ints
    masses: Floats
    totals: Floats


class Cut(NamedTuple):
    """Sends left what is at most `value`. `purity` is of both sides, or 0 for none."""

    marker: int | np.int64
    value: float
    purity: float


class Growth(NamedTuple):
    """How a tree grows.

    Attributes
    ----------
    n_tried : int
        How many markers a node draws. If none of them has a cut, it draws again.
    smallest_leaf : int
        The fewest objects beside a marker's best cut, however often each was drawn.
    cuts_at_random : bool
        Whether a marker offers one random cut, and not its best one.
    """

    n_tried: int
    smallest_leaf: int
    cuts_at_random: bool


def prepare_table(positions: Floats) -> Table:
    """Sort objects x markers positions."""
    by_marker = np.ascontiguousarray(positions.T)
    objects = by_marker.argsort(axis=1).astype(np.uint32)
    places = np.empty_like(objects)
    np.put_along_axis(places, objects, np.arange(len(positions)), axis=1)
    values = np.take_along_axis(by_marker, objects, axis=1)
    return Table(np.ascontiguousarray(positions), objects, places, values)


@compiled
def _add_class(sums: Floats, left: Floats, total: float) -> None:
    """Add one class, with its mass left of each cut, to `sums`."""
    for cut in range(len(left)):
        sums[_LEFT_MASS, cut] += left[cut]
        sums[_LEFT_SQUARES, cut] += left[cut] ** 2
        sums[_RIGHT_SQUARES, cut] += (total - left[cut]) ** 2


@compiled
def _purities(sums: Floats, mass: float, is_cut: np.ndarray) -> Floats:
    """Give each cut's purity, from its left mass and each side's sum of squares."""
    purities = np.empty(len(is_cut))
    for cut in range(len(is_cut)):
        # Beside far heavier objects, a side's mass can be lost to rounding.
        left_mass = max(sums[_LEFT_MASS, cut], _ROUNDING * mass)
        right_mass = max(mass - sums[_LEFT_MASS, cut], _ROUNDING * mass)
        of_left = sums[_LEFT_SQUARES, cut] / left_mass
        of_right = sums[_RIGHT_SQUARES, cut] / right_mass
        purities[cut] = (of_left + of_right) * is_cut[cut]
    return purities


@compiled
def _first_best(purities: Floats) -> int:
    """Find the purest cut. Of equals the first wins, so that rounding never decides."""
    highest = 0.0
    for purity in purities:
        highest = max(highest, purity)
    best = 0
    while purities[best] < highest * (1 - _ROUNDING):
        best += 1
    return best


@compiled
def random_cut(table: Table, node: Node, markers: Ints, shares: Floats) -> Cut:
    """Cut each marker at its share of the node's range, and give the best cut."""
    block = np.empty((len(node.objects), len(markers)), table.positions.dtype)
    for i, each in enumerate(node.objects):
        for j in range(len(markers)):
            block[i, j] = table.positions[each, markers[j]]
    lowest = block[0].copy()
    highest = block[0].copy()
    for i in range(len(block)):
        for j in range(len(markers)):
            lowest[j] = min(lowest[j], block[i, j])
            highest[j] = max(highest[j], block[i, j])
    values = (lowest + shares * (highest - lowest)).astype(block.dtype)

    sums = np.zeros((3, len(markers)))
    for c, total in enumerate(node.totals):
        left = np.zeros(len(markers))
        for i, each in enumerate(node.objects):
            mass = node.masses[c, each]
            if mass:
                for j in range(len(markers)):
                    left[j] += mass * (block[i, j] <= values[j])
        _add_class(sums, left, total)
    purities = _purities(sums, node.totals.sum(), values < highest)
    best = _first_best(purities)
    return Cut(np.int64(markers[best]), np.float64(values[best]), purities[best])


@intrinsic  # type: ignore[untyped-decorator]
def _lowest_bit(_: Any, word: Any) -> Any:
    """Give the place of a word's lowest set bit. That is one machine instruction."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], false_bit)

    return word(word), emit


@compiled
def _in_order(table: Table, objects: Ints, markers: Ints) -> tuple[Ints, Floats]:
    """Sort some objects by each marker. Give them end to end, and their positions.

    Marking their places, and then reading the marks, needs no comparison.
    """
    ordered = np.empty(len(markers) * len(objects), table.objects.dtype)
    values = np.empty(len(ordered), table.values.dtype)
    marks = np.zeros(len(table.positions) // _WORD_BITS + 1, np.int64)
    n_found = 0
    for marker in markers:
        for each in objects:
            place = table.places[marker, each]
            marks[place // _WORD_BITS] |= 1 << (place % _WORD_BITS)
        for index in range(len(marks)):
            word = marks[index]
            marks[index] = 0
            while word:
                place = index * _WORD_BITS + _lowest_bit(word)
                ordered[n_found] = table.objects[marker, place]
                values[n_found] = table.values[marker, place]
                n_found += 1
                word &= word - 1
    return ordered, values


@compiled
def _best_cut(table: Table, node: Node, markers: Ints, smallest_leaf: int) -> Cut:
    """Try all cuts between these markers' values, and give the best one."""
    n_objects = len(node.objects)
    ordered, values = _in_order(table, node.objects, markers)
    starts = range(0, len(ordered), n_objects)
    # Cut k lies between the entries k and k + 1.
    is_cut = np.zeros(len(ordered), np.bool_)
    for k in range(len(ordered) - 1):
        is_cut[k] = values[k] < values[k + 1]
    for start in starts:
        for n_on_one_side in range(smallest_leaf):
            is_cut[start + n_on_one_side - 1] = False
            is_cut[start + n_objects - n_on_one_side - 1] = False

    sums = np.zeros((3, len(ordered)))
    left = np.empty(len(ordered))
    for c, total in enumerate(node.totals):
        for start in starts:
            of_marker = left[start:]
            mass = 0.0
            for k, each in enumerate(ordered[start : start + n_objects]):
                mass += node.masses[c, each]
                of_marker[k] = mass
        _add_class(sums, left, total)
    purities = _purities(sums, node.totals.sum(), is_cut)
    best = _first_best(purities)
    middle = (np.float64(values[best]) + np.float64(values[best + 1])) / 2
    return Cut(np.int64(markers[best // n_objects]), middle, purities[best])


@compiled
def _choose_cut(
    table: Table, node: Node, markers: Ints, growth: Growth, rng: np.random.Generator
) -> Cut:
    """Draw some markers, by shuffling the start of all, and give their best cut."""
    cut = Cut(0, 0.0, 0.0)
    for start in range(0, len(markers), growth.n_tried):
        stop = min(start + growth.n_tried, len(markers))
        for place in range(start, stop):
            drawn = place + int(rng.random() * (len(markers) - place))
            markers[place], markers[drawn] = markers[drawn], markers[place]
        tried = markers[start:stop]
        if growth.cuts_at_random:
            cut = random_cut(table, node, tried, rng.random(len(tried)))
        else:
            cut = _best_cut(table, node, tried, growth.smallest_leaf)
        if cut.purity:
            break
    return cut


@compiled
def _node(objects: Ints, masses: Floats) -> tuple[Node, float]:
    """Give these objects' node, and the purity if each had a leaf of its own."""
    totals = np.zeros(len(masses))
    highest_purity = 0.0
    for each in objects:
        mass = 0.0
        squares = 0.0
        for c in range(len(totals)):
            totals[c] += masses[c, each]
            mass += masses[c, each]
            squares += masses[c, each] ** 2
        highest_purity += squares / mass
    return Node(objects, masses, totals), highest_purity


@compiled
def _partition(items: Ints, values: Floats, cut: float) -> int:
    """Move to the front the items whose value is at most `cut`, and count them."""
    n_left = 0
    for index in range(len(items)):
        item = items[index]
        items[index] = items[n_left]
        items[n_left] = item
        n_left += values[item] <= cut
    return n_left


@compiled
def grow_tree(
    table: Table, masses: Floats, rows: Floats, growth: Growth, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Grow one tree, and answer some rows with it.

    Parameters
    ----------
    table : Table
        The training objects.
    masses : ndarray
        Classes x objects. An object without mass takes no part.
    rows : ndarray
        Markers x rows. The first rows are the training objects.
    growth : Growth
    rng : Generator

    Returns
    -------
    shares : ndarray
        Classes x rows: those of each row's leaf.
    importances : ndarray
        By how much each marker lowered the mean squared error.
    """
    n_markers, n_rows = rows.shape
    # Unsigned indices spare every look-up its test for a negative one.
    markers = np.arange(n_markers).astype(np.uint32)
    all_objects = np.flatnonzero(masses.sum(axis=0)).astype(np.uint32)
    all_rows = np.arange(n_rows).astype(np.uint32)
    shares = np.empty((len(masses), n_rows))
    importances = np.zeros(n_markers)

    waiting = [(all_objects, all_rows)]
    while waiting:
        objects, asked = waiting.pop()
        node, highest_purity = _node(objects, masses)
        mass = node.totals.sum()
        purity = (node.totals**2).sum() / mass

        cut = Cut(0, 0.0, 0.0)
        is_mixed = highest_purity - purity > _ROUNDING * mass
        if is_mixed and len(objects) >= 2 * growth.smallest_leaf:
            cut = _choose_cut(table, node, markers, growth, rng)
        if not cut.purity:
            for c, total in enumerate(node.totals):
                for row in asked:
                    shares[c, row] = total / mass
            continue

        importances[cut.marker] += cut.purity - purity
        n_left = _partition(objects, rows[cut.marker], cut.value)
        n_asked_left = _partition(asked, rows[cut.marker], cut.value)
        waiting.append((objects[:n_left], asked[:n_asked_left]))
        waiting.append((objects[n_left:], asked[n_asked_left:]))
    return shares, importances / masses.sum()
