"""Whether new objects have moved away from those that a model was validated on.

A signal has moved when its shift is both large and sure. Size alone would fire by chance on 30 objects, and
significance alone would fire on nothing at 100,000.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.errors import listing
from protolvq.evaluation.monitor_types import Drift, Shift
from protolvq.measures.space import ModelNames
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.reference import LEVELS, Reference, shares_above
from protolvq.model.rule import Model

SMALLEST_SHIFT = 0.3
"""In standard deviations."""
FEWEST_OBJECTS = 10
# The chance of any false alarm, over all signals and all periods, of which a year's months are always allowed for.
_FALSE_ALARMS, _FEWEST_LOOKS = 0.04, 13
_MOST_MARKERS, _MOST_OBJECTS = 200, 5000
# Beside the mean rank, these cuts are tested, for a change of spread or in the few objects that have a taxon at all.
_TESTED_CUTS = [1, 4, 9, 14, 16, 17, 18]
_SHARE_OF_MEAN = 0.7


def fit_reference(
    model: Model,
    names: ModelNames,
    leading: Sequence[str],
    objects: tuple[np.ndarray | None, np.ndarray | None, Floats | None],
    labels: Ints,
    groups: Ints | None,
) -> Reference | None:
    """Learn from `objects`: their values, covariates and dissimilarities. Of many markers, the `leading` are kept."""
    (values, covariates, rows), space, none = (
        objects,
        model.input_space,
        np.empty((len(labels), 0)),
    )
    markers, rank = (
        [] if values is None else space.marker_names(names),
        {name: j for j, name in enumerate(leading)},
    )
    columns = sorted(
        range(len(markers)), key=lambda j: rank.get(markers[j], len(rank))
    )[:_MOST_MARKERS]
    signals = [markers[j] for j in columns] + (
        model.covariates.names if model.covariates else []
    )
    signals += (
        []
        if rows is None
        else [f"dissimilarity to {name}" for name in names.prototypes]
    )
    if not signals or not len(labels):
        return None
    kept = sample(len(labels), _MOST_OBJECTS, np.random.default_rng(0))
    tables = [
        space.marker_table(values[kept])[:, columns]
        if values is not None and columns
        else none[kept],
        *((none if each is None else each)[kept] for each in (covariates, rows)),
    ]
    return Reference.fit(
        signals,
        columns,
        tables,
        labels[kept],
        None if groups is None else groups[kept],
        len(model.classes),
    )


def share_test(
    first: Floats, n_first: Floats, second: Floats, n_second: Floats
) -> tuple[Floats, Floats]:
    """Give Cohen's h of the second shares against the first, and the two-sided p of Fisher's exact test."""
    # Imported here, since scipy.stats takes a second to load.
    from scipy.stats import hypergeom

    n_first, n_second = (
        np.maximum(np.rint(n_first), 1),
        np.maximum(np.rint(n_second), 1),
    )
    hits = np.rint(second * n_second)
    table = n_first + n_second, hits + np.rint(first * n_first), n_second
    tail = np.minimum(hypergeom.cdf(hits, *table), hypergeom.sf(hits - 1, *table))
    size = 2 * (
        np.arcsin(np.sqrt(second.clip(0, 1))) - np.arcsin(np.sqrt(first.clip(0, 1)))
    )
    return size, np.minimum(2 * tail, 1)


class _Signals(NamedTuple):
    """`above` and `sizes` are the reference's, by class. `new` and `counts` are the new objects'."""

    names: list[str]
    kind: Literal["marker", "dissimilarity", "score"]
    above: Floats
    sizes: Floats
    new: Floats
    counts: Ints
    independence: float

    def shifts(self, mix: Floats | None, tests: int) -> list[Shift]:
        """Test against the reference, with its classes in this mix or else in their own."""
        mix = self.sizes / self.sizes.sum() if mix is None else mix
        old, n_old = (
            np.tensordot(mix, self.above, 1),
            self.independence / (mix**2 / np.maximum(self.sizes, 1)).sum(),
        )
        n_new = self.independence * self.counts[:, None]
        # The mean over the cuts is a mean rank. It varies less than a share does, as if there were more objects.
        both = (n_old * old + n_new * self.new) / (n_old + n_new)
        mean = both.mean(axis=1)
        variance = both @ (2 * np.arange(len(LEVELS)) + 1) / len(LEVELS) ** 2 - mean**2
        gain = np.clip(mean * (1 - mean) / np.maximum(variance, 1e-9), 1, 20)
        size, p = share_test(
            old.mean(axis=1), gain * n_old, self.new.mean(axis=1), gain * n_new[:, 0]
        )
        sizes, chances = (size * np.sqrt(gain))[:, None], p[:, None] / _SHARE_OF_MEAN
        # The folds' models are not as sharp as the final one, so of the score only the mean compares.
        if self.kind != "score":
            size, p = share_test(
                old[:, _TESTED_CUTS], np.array(n_old), self.new[:, _TESTED_CUTS], n_new
            )
            sizes = np.hstack([sizes, size])
            chances = np.hstack([chances, p * len(_TESTED_CUTS) / (1 - _SHARE_OF_MEAN)])
        chances = np.where(np.abs(sizes) >= SMALLEST_SHIFT, chances * tests, 1)
        found = [
            Shift(
                name=name,
                signal=self.kind,
                size=sizes[j, best],
                p_value=chances[j, best],
            )
            for j, (name, best) in enumerate(
                zip(self.names, chances.argmin(axis=1), strict=True)
            )
            if chances[j, best] < _FALSE_ALARMS and self.counts[j] >= FEWEST_OBJECTS
        ]
        return sorted(found, key=lambda each: (each.p_value, -abs(each.size)))


def _signals(
    bundle: Bundle, responsibilities: Floats, bins: np.ndarray
) -> list[_Signals]:
    model, reference, found = bundle.model, bundle.evidence.reference, []
    if reference is not None:
        (new, counts), split = (
            shares_above(bins),
            len(reference.names) - reference.n_dissimilarities,
        )
        markers, rows = (
            _Signals(
                reference.names[part],
                "marker",
                reference.above[:, part],
                reference.sizes,
                new[part],
                counts[part],
                reference.independence,
            )
            for part in (slice(split), slice(split, None))
        )
        found += [markers, rows._replace(kind="dissimilarity")]
    if (known := bundle.evidence.held_out(model.positive)) is not None:
        codes = range(len(model.classes))
        shown = list(codes) if model.positive is None else [model.positive]
        old, now = (
            np.searchsorted(LEVELS, each[:, shown])
            for each in (known.responsibilities, responsibilities)
        )
        above = np.array([shares_above(old[known.labels == code])[0] for code in codes])
        names = (
            ["score"]
            if len(shown) == 1
            else [f"score of {name}" for name in model.classes]
        )
        independence = (
            1.0
            if known.groups is None
            else len(np.unique(known.groups)) / len(known.groups)
        )
        sizes = np.bincount(known.labels, minlength=len(codes)).astype(np.float64)
        found.append(
            _Signals(names, "score", above, sizes, *shares_above(now), independence)
        )
    return [each for each in found if each.counts.any()]


def _mix(signals: Sequence[_Signals]) -> Floats:
    """The shares of the classes with which the reference's mean ranks come nearest to the new ones."""
    from scipy.optimize import nnls

    old = np.hstack([each.above.mean(axis=2) for each in signals]).T
    new = np.hstack([each.new.mean(axis=1) for each in signals])
    # The last row holds the sum at 1.
    found = nnls(np.vstack([old, np.full(old.shape[1], 100)]), np.append(new, 100))[0]
    return np.asarray(found / found.sum())


def _statement(
    names: list[str], is_mix: bool, count: int, watched: list[_Signals]
) -> str:
    if not watched or count < FEWEST_OBJECTS:
        cause = (
            "the model was not validated"
            if count >= FEWEST_OBJECTS
            else f"it takes {FEWEST_OBJECTS} objects"
        )
        return f"Drift cannot be judged: {cause}."
    if not names:
        return "No drift was found." + (
            " Only the score is watched." if watched[0].kind == "score" else ""
        )
    if is_mix:
        return "The input has moved, and another mix of the classes explains it. That calls for recalibration."
    return f"The input has moved: {listing(names, 3)}. Check how these samples were collected and measured."


def drift(
    bundle: Bundle, responsibilities: Floats, bins: np.ndarray, looks: int = 1
) -> Drift:
    """Judge new objects by their responsibilities and `Answers.drift_bins`. `looks` counts such judgements."""
    signals = _signals(bundle, responsibilities, bins)
    tests = max(looks, _FEWEST_LOOKS) * sum(len(each.names) for each in signals)
    shifts, beyond_mix = (
        [shift for each in signals for shift in each.shifts(None, tests)],
        set[str](),
    )
    if shifts:
        mix = _mix(signals)
        beyond_mix = {
            shift.name for each in signals for shift in each.shifts(mix, tests)
        }
        shifts.sort(
            key=lambda each: (each.signal != "marker", each.name not in beyond_mix)
        )
    # By itself, any shift of the score could be a change of mix.
    is_mix = bool(shifts) and not beyond_mix and signals[0].kind != "score"
    # A field and its gap are two signals of one name, of which the stronger is kept.
    names = list(dict.fromkeys(each.name for each in shifts))
    shifts = [next(each for each in shifts if each.name == name) for name in names]
    shares = _mix(signals[-1:]).round(3).tolist() if is_mix else None
    return Drift(
        detected=bool(shifts),
        features=names,
        shifts=shifts,
        explained_by_class_shares=is_mix,
        class_shares=None
        if shares is None
        else dict(zip(bundle.model.classes, shares, strict=True)),
        statement=_statement(names, is_mix, len(responsibilities), signals),
    )
