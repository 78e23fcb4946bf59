"""Whether new objects have moved away from those that a model was validated on.

A signal is a marker, a covariate, the dissimilarity to a prototype, or a score. It has
moved when its shift is both large and sure. Size alone would fire by chance on 30
objects, and significance alone would fire on nothing at 100,000.

A signal is known only by the share of the objects that lies above each of its cuts.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.errors import LONGEST_LINEAGE, listing
from protolvq.evaluation.monitor_types import Drift, Shift
from protolvq.measures.space import ModelNames
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.evidence.reference import (
    LEVELS,
    Reference,
    patients_per_object,
    shares_above,
    shares_above_by_class,
)
from protolvq.model.rule import Model

# What a reference is learned from, at most.
_MOST_MARKERS = 200
_MOST_OBJECTS = 5000

# A smaller shift does not count. It is in standard deviations.
_SMALLEST_SHIFT = 0.3
# Fewer new objects are not judged.
_FEWEST_OBJECTS = 10
# The chance of any false alarm, over all signals and all periods.
_FALSE_ALARMS = 0.04
# The months of a year are always allowed for.
_FEWEST_LOOKS = 13
# Beside the mean rank, these cuts are tested, for a change of spread or in the few
# objects that have a taxon at all.
_TESTED_CUTS = [1, 4, 9, 14, 16, 17, 18]
# The test of the mean rank gets this part of a signal's chance of a false alarm. The
# cuts share the rest.
_SHARE_OF_MEAN = 0.7
# In a mean rank, an object counts for at most this many.
_LARGEST_GAIN = 20
# Keeps a constant signal from dividing by 0.
_SMALLEST_VARIANCE = 1e-9
# The weight of the equation that holds the sum of the classes' shares at 1.
_SUM_WEIGHT = 100

_MOST_SIGNALS_NAMED = 3
_SHARE_DECIMALS = 3

_SignalKind = Literal["marker", "dissimilarity", "score"]


class Watched(NamedTuple):
    """What is known of the objects that drift is measured from. None is not watched."""

    values: np.ndarray | None
    covariates: np.ndarray | None
    dissimilarities: Floats | None


def fit_reference(
    model: Model,
    names: ModelNames,
    leading: Sequence[str],
    objects: Watched,
    labels: Ints,
    groups: Ints | None,
) -> Reference | None:
    """Learn what drift is measured from. None where there is nothing to watch.

    Parameters
    ----------
    model, names
        The model, and what it calls its features and prototypes.
    leading : sequence of str
        The markers to keep first, where there are too many.
    objects : Watched
        The objects.
    labels, groups : ndarray
        Each object's class and patient.
    """
    values, covariates, dissimilarities = objects
    space = model.input_space
    marker_names = [] if values is None else space.marker_names(names)
    columns = _watched_columns(marker_names, leading)

    signals = [marker_names[column] for column in columns]
    if model.covariates is not None:
        signals += model.covariates.names
    if dissimilarities is not None:
        signals += [f"dissimilarity to {name}" for name in names.prototypes]
    if not signals or not len(labels):
        return None

    kept = sample(len(labels), _MOST_OBJECTS, np.random.default_rng(0))
    empty = np.empty((len(kept), 0))
    markers: Floats = empty
    if values is not None and columns:
        markers = space.marker_table(values[kept])[:, columns]
    return Reference.fit(
        signals,
        columns,
        markers=markers,
        covariates=empty if covariates is None else covariates[kept],
        dissimilarities=empty if dissimilarities is None else dissimilarities[kept],
        labels=labels[kept],
        groups=None if groups is None else groups[kept],
        n_classes=len(model.classes),
    )


def _watched_columns(marker_names: Sequence[str], leading: Sequence[str]) -> list[int]:
    """Give the columns of the `leading` markers, and then as many others as fit."""
    rank_of = {name: rank for rank, name in enumerate(leading)}
    ranks = [rank_of.get(name, len(rank_of)) for name in marker_names]
    columns = sorted(range(len(ranks)), key=lambda column: ranks[column])
    return columns[:_MOST_MARKERS]


def share_test(
    first: Floats, n_first: Floats, second: Floats, n_second: Floats
) -> tuple[Floats, Floats]:
    """Compare the shares of two samples, whose sizes need not be whole numbers.

    Returns
    -------
    size : ndarray
        Cohen's h = 2 (asin sqrt(second) - asin sqrt(first)).
    p_value : ndarray
        Of Fisher's exact test: twice the smaller tail.
    """
    # Imported here, since scipy.stats takes a second to load.
    from scipy.stats import hypergeom

    n_first = np.maximum(np.rint(n_first), 1)
    n_second = np.maximum(np.rint(n_second), 1)
    hits = np.rint(second * n_second)
    all_hits = hits + np.rint(first * n_first)
    n_all = n_first + n_second
    lower_tail = hypergeom.cdf(hits, n_all, all_hits, n_second)
    upper_tail = hypergeom.sf(hits - 1, n_all, all_hits, n_second)
    p_value = np.minimum(2 * np.minimum(lower_tail, upper_tail), 1)

    first_angle = np.arcsin(np.sqrt(first.clip(0, 1)))
    second_angle = np.arcsin(np.sqrt(second.clip(0, 1)))
    return 2 * (second_angle - first_angle), p_value


def _mean_rank_test(
    old: Floats, n_old: Floats, new: Floats, n_new: Floats
) -> tuple[Floats, Floats]:
    """Give each signal's shift in mean rank, and its p value.

    `old` and `new` are signals x cuts, and `n_new` is signals x 1.

    An object's rank r is the share of the K cuts that it lies above, so the mean over
    the cuts is a mean rank. With s_k as the share above cut k, counted from 0,

        mean(r^2) = sum_k (2 k + 1) s_k / K^2

    A mean rank varies less than a share does. It is therefore tested as a share among
    `gain` times as many objects.
    """
    n_cuts = len(LEVELS)
    pooled = (n_old * old + n_new * new) / (n_old + n_new)
    mean = pooled.mean(axis=1)
    mean_square = pooled @ (2 * np.arange(n_cuts) + 1) / n_cuts**2
    variance = np.maximum(mean_square - mean**2, _SMALLEST_VARIANCE)
    gain = np.clip(mean * (1 - mean) / variance, 1, _LARGEST_GAIN)

    size, p_value = share_test(
        old.mean(axis=1), gain * n_old, new.mean(axis=1), gain * n_new[:, 0]
    )
    return size * np.sqrt(gain), p_value


class _Signals(NamedTuple):
    """Signals of one kind, in the reference and among the new objects.

    Attributes
    ----------
    old : ndarray
        Classes x signals x cuts: the reference's shares above the cuts.
    class_sizes : ndarray
        The reference's number of objects in each class.
    new : ndarray
        Signals x cuts: the new objects' shares.
    new_counts : ndarray
        For each signal, how many new objects have it.
    independence : float
        Patients per object. It is the reference's, and is assumed for the new ones.
    """

    names: list[str]
    kind: _SignalKind
    old: Floats
    class_sizes: Floats
    new: Floats
    new_counts: Ints
    independence: float

    def shifts(self, n_tests: int, mix: Floats | None = None) -> list[Shift]:
        """List the signals that moved, the surest first.

        The p values are Bonferroni's for `n_tests` signals. The reference's classes are
        taken in this `mix`, or else in their own.
        """
        if mix is None:
            mix = self.class_sizes / self.class_sizes.sum()
        sizes, p_values = self._test(mix)
        is_large = np.abs(sizes) >= _SMALLEST_SHIFT
        p_values = np.where(is_large, p_values * n_tests, 1)

        shifts = []
        for row, surest in enumerate(p_values.argmin(axis=1)):
            name = self.names[row]
            size = sizes[row, surest]
            p_value = p_values[row, surest]
            if p_value < _FALSE_ALARMS and self.new_counts[row] >= _FEWEST_OBJECTS:
                shift = Shift(name=name, signal=self.kind, size=size, p_value=p_value)
                shifts.append(shift)
        return sorted(shifts, key=lambda shift: (shift.p_value, -abs(shift.size)))

    def _test(self, mix: Floats) -> tuple[Floats, Floats]:
        """Give signals x tests sizes, and p values that allow for a signal's tests."""
        old = np.tensordot(mix, self.old, 1)
        # Kish's effective size of the reweighted reference.
        n_old = self.independence / (mix**2 / np.maximum(self.class_sizes, 1)).sum()
        n_new = self.independence * self.new_counts[:, None]

        mean_sizes, mean_p_values = _mean_rank_test(old, n_old, self.new, n_new)
        sizes = mean_sizes[:, None]
        p_values = mean_p_values[:, None] / _SHARE_OF_MEAN
        if self.kind == "score":
            # The folds' models are not as sharp as the final one, so of the score only
            # the mean compares.
            return sizes, p_values

        cut_sizes, cut_p_values = share_test(
            old[:, _TESTED_CUTS], np.array(n_old), self.new[:, _TESTED_CUTS], n_new
        )
        cut_p_values = cut_p_values * len(_TESTED_CUTS) / (1 - _SHARE_OF_MEAN)
        return np.hstack([sizes, cut_sizes]), np.hstack([p_values, cut_p_values])


def drift(
    bundle: Bundle, responsibilities: Floats, bins: np.ndarray, looks: int = 1
) -> Drift:
    """Judge whether new objects have moved.

    Parameters
    ----------
    bundle : Bundle
        The model that answered them.
    responsibilities : ndarray
        Objects x classes.
    bins : ndarray
        What `Answers.drift_bins` gave for them.
    looks : int
        How many such judgements are made, all of which share the false alarms.
    """
    watched = _watched_signals(bundle, responsibilities, bins)
    n_signals = sum(len(signals.names) for signals in watched)
    n_tests = max(looks, _FEWEST_LOOKS) * n_signals
    shifts = _all_shifts(watched, n_tests)

    is_mix = False
    if shifts:
        remaining = _all_shifts(watched, n_tests, mix=_fit_class_mix(watched))
        unexplained = {shift.name for shift in remaining}
        # Markers come first, and then what another mix of the classes does not explain.
        shifts.sort(
            key=lambda shift: (shift.signal != "marker", shift.name not in unexplained)
        )
        # By itself, any shift of the score could be a change of mix.
        is_mix = not unexplained and watched[0].kind != "score"

    # A field and its gap are two signals of one name, of which the stronger is kept.
    by_name: dict[str, Shift] = {}
    for shift in shifts:
        by_name.setdefault(shift.name, shift)
    names = list(by_name)

    class_shares = None
    if is_mix:
        # From the last signals, which are the scores where the model was validated.
        shares = _fit_class_mix(watched[-1:]).round(_SHARE_DECIMALS).tolist()
        class_shares = dict(zip(bundle.model.classes, shares, strict=True))
    return Drift(
        detected=bool(names),
        features=names,
        shifts=list(by_name.values()),
        explained_by_class_shares=is_mix,
        class_shares=class_shares,
        statement=_statement(names, watched, len(responsibilities), is_mix=is_mix),
    )


def _watched_signals(
    bundle: Bundle, responsibilities: Floats, bins: np.ndarray
) -> list[_Signals]:
    """Give the markers, the dissimilarities and the scores, as far as there are any."""
    watched = []
    if bundle.evidence.reference is not None:
        watched += _input_signals(bundle.evidence.reference, bins)
    held_out = bundle.evidence.held_out(bundle.model.positive)
    if held_out is not None:
        watched.append(_score_signals(bundle.model, held_out, responsibilities))
    return [signals for signals in watched if signals.new_counts.any()]


def _input_signals(reference: Reference, bins: np.ndarray) -> list[_Signals]:
    """Give the markers, among which covariates count, and the dissimilarities."""
    new, new_counts = shares_above(bins)
    n_markers = len(reference.names) - reference.n_dissimilarities
    columns_by_kind: dict[_SignalKind, slice] = {
        "marker": slice(n_markers),
        "dissimilarity": slice(n_markers, None),
    }
    return [
        _Signals(
            names=reference.names[columns],
            kind=kind,
            old=reference.above[:, columns],
            class_sizes=reference.sizes,
            new=new[columns],
            new_counts=new_counts[columns],
            independence=reference.independence,
        )
        for kind, columns in columns_by_kind.items()
    ]


def _score_signals(
    model: Model, held_out: HeldOut, responsibilities: Floats
) -> _Signals:
    """Give the positive class's responsibility or, with more classes, each class's.

    A responsibility is cut at the `LEVELS` themselves, and not at its quantiles.
    """
    n_classes = len(model.classes)
    if model.positive is None:
        columns = list(range(n_classes))
        names = [f"score of {name}" for name in model.classes]
    else:
        columns = [model.positive]
        names = ["score"]
    old_bins = np.searchsorted(LEVELS, held_out.responsibilities[:, columns])
    new_bins = np.searchsorted(LEVELS, responsibilities[:, columns])
    new, new_counts = shares_above(new_bins)
    class_sizes = np.bincount(held_out.labels, minlength=n_classes)
    return _Signals(
        names=names,
        kind="score",
        old=shares_above_by_class(old_bins, held_out.labels, n_classes),
        class_sizes=class_sizes.astype(np.float64),
        new=new,
        new_counts=new_counts,
        independence=patients_per_object(held_out.groups),
    )


def _all_shifts(
    watched: Sequence[_Signals], n_tests: int, mix: Floats | None = None
) -> list[Shift]:
    return [shift for signals in watched for shift in signals.shifts(n_tests, mix)]


def _fit_class_mix(watched: Sequence[_Signals]) -> Floats:
    """Give the classes' shares that bring the old mean ranks nearest to the new."""
    from scipy.optimize import nnls

    # The old ranks are signals x classes, and the new ones have one for each signal.
    old_ranks = np.hstack([signals.old.mean(axis=2) for signals in watched]).T
    new_ranks = np.hstack([signals.new.mean(axis=1) for signals in watched])
    sum_row = np.full(old_ranks.shape[1], _SUM_WEIGHT)
    mix, _ = nnls(np.vstack([old_ranks, sum_row]), np.append(new_ranks, _SUM_WEIGHT))
    return np.asarray(mix / mix.sum())


def _statement(
    moved: list[str], watched: Sequence[_Signals], n_objects: int, *, is_mix: bool
) -> str:
    """Sum up the judgement in words."""
    if n_objects < _FEWEST_OBJECTS:
        return f"Drift cannot be judged: it takes {_FEWEST_OBJECTS} objects."
    if not watched:
        return "Drift cannot be judged: the model was not validated."
    if not moved and watched[0].kind == "score":
        return "No drift was found. Only the score is watched."
    if not moved:
        return "No drift was found."
    if is_mix:
        return (
            "The input has moved, and another mix of the classes explains it. That "
            "calls for recalibration."
        )
    names = listing(moved, _MOST_SIGNALS_NAMED, LONGEST_LINEAGE)
    return (
        f"The input has moved: {names}. Check how these samples were collected and "
        "measured."
    )
