"""Chooses a panel's markers and cases, from the largest panel down to the smallest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from protolvq.dataset.arrays import Floats, Ints, sample, softmax
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.encoding import Encoding
from protolvq.measures.markers import NUMBER, Markers, marker_values
from protolvq.measures.metrics import distances
from protolvq.measures.panel import PanelSpace
from protolvq.model.assignment import SoftNearest
from protolvq.model.rule import Calibration
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.budget import PerClass, prototype_counts, total_budget
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.prototypes.median.sampling import spaced
from protolvq.prototypes.median.start import greedy_medoids
from protolvq.prototypes.panel.relevances import Imitation
from protolvq.prototypes.panel.teacher import Examples, teach
from protolvq.prototypes.table import PanelParams
from protolvq.runtime.context import Runtime

_SMALLEST_PANEL = 4
_MOST_EXAMPLES, _MADE_UP = 3000, 1500
_STEPS = 60
# The first fit has at least so many markers, since it ranks them better than the teacher does.
_POOL = 192
# So few markers must each stand alone, so the teacher's ranking counts beside the fit's.
_SHORT_PANEL = 32
# A smaller panel loses nothing if it is within this many standard errors of the best.
_MARGIN = 0.25
_MOST_MEDOID_CANDIDATES = 300


@dataclass(frozen=True)
class Setting:
    """One stop on the way down from `largest` markers and `most_cases`."""

    features: int
    cases: int
    largest: int
    most_cases: int
    per_class: PerClass | None = field(hash=False)


def candidates(params: PanelParams, cohort: MeasuredCohort) -> Candidates:
    """Give the sizes to try, the smallest first."""
    assert cohort.encoding is not None
    n_classes, per_class = len(cohort.classes), params.prototypes_per_class
    most = total_budget(params.max_prototypes, n_classes, 12)
    most = (
        most
        if per_class is None
        else int(prototype_counts(per_class, cohort.classes).sum())
    )
    largest = min(
        params.max_features or max(64, 8 * n_classes), 3 * len(cohort.encoding.names)
    )
    sizes = [largest]
    while len(sizes) < 5 and sizes[-1] // 2 >= max(_SMALLEST_PANEL, n_classes):
        sizes.append(sizes[-1] // 2)
    fewest = most if per_class else min(most, max(n_classes, 4))
    stops = [
        Setting(size, count, largest, most, per_class)
        for size in sizes[::-1]
        for count in sorted({fewest, most})
    ]
    return Candidates(fit, stops, margin=_MARGIN, overfits=True, slope_sd=0.25)


def _positions(table: Floats, codes: Ints) -> Floats:
    """Every candidate's position, exactly. Only the chosen ones get a scale that can be looked up."""
    gaps, is_number = np.isnan(table), codes == NUMBER
    known = np.maximum((~gaps).sum(axis=0), 1)
    ranks = (rankdata(np.where(gaps, np.inf, table).T, axis=1).T - 0.5) / known
    fills = np.where(is_number, 0.5, np.nansum(table, axis=0) / known)
    return np.ascontiguousarray(
        np.where(gaps, fills, np.where(is_number, ranks, table)), np.float32
    )


def _leading(
    importances: Floats, columns: Ints, count: int, encoding: Encoding
) -> Ints:
    """The most important markers, of which none is another's parent or child."""
    chosen: list[int] = []
    for j in np.argsort(-importances, kind="stable").tolist():
        if len(chosen) < count and not any(
            encoding.are_related(columns[j], columns[k]) for k in chosen
        ):
            chosen.append(j)
    return np.array(chosen)


class _Panel(NamedTuple):
    """`markers` are places among the search's, and `cases` positions in the cohort."""

    markers: Ints
    cases: Ints
    offsets: Floats
    weights: Floats
    importances: Floats


class _Search:
    def __init__(
        self, cohort: MeasuredCohort, setting: Setting, runtime: Runtime
    ) -> None:
        assert cohort.encoding is not None
        self.cohort, self.encoding, self.setting, rng = (
            cohort,
            cohort.encoding,
            setting,
            runtime.rng(),
        )
        self.rows = cohort.values[cohort.rows]
        columns, codes = self.encoding.candidates(self.rows)
        ranks, size = (
            _positions(marker_values(self.rows, columns, codes), codes),
            len(cohort),
        )
        # A made-up object is a real one with a random share of its columns from another. The teacher labels it.
        count = _MADE_UP * max(1, len(cohort.classes) // 4)
        first, second = rng.integers(size, size=(2, count))
        sources, source_of = np.unique(columns, return_inverse=True)
        swapped_share = rng.random((count, 1), np.float32) / 2
        is_swapped = (rng.random((count, len(sources)), np.float32) < swapped_share)[
            :, source_of
        ]
        groups = (
            np.arange(size)
            if cohort.groups is None
            else np.unique(cohort.groups, return_inverse=True)[1]
        )
        asked = np.concatenate(
            [ranks, np.where(is_swapped, ranks[second], ranks[first])]
        )
        teaching = teach(Examples(ranks, cohort.masses, groups), asked, runtime.seed)
        runtime.progress(0.6, "teaching")
        chosen = _leading(
            teaching.importances,
            columns,
            max(_POOL, setting.largest * 3 // 2),
            self.encoding,
        )
        self.markers = Markers.fit(self.rows, columns[chosen], codes[chosen])
        self.merits = teaching.importances[chosen] + 1e-12
        self.positions = self.markers.positions(self.rows)
        self.sureness = (softmax(teaching.held_out) * cohort.masses).sum(axis=1)
        made_up = np.where(
            is_swapped[:, chosen], self.positions[second], self.positions[first]
        )
        self.real = sample(size, _MOST_EXAMPLES, rng)
        taught, weights = (
            np.append(self.real, size + np.arange(count)),
            cohort.masses.sum(axis=1),
        )
        self.columns = np.ascontiguousarray(
            np.concatenate([self.positions[self.real], made_up]).T, np.float32
        )
        targets = softmax(teaching.asked[taught]).T * np.append(
            weights[self.real], weights[first]
        )
        self.targets = np.ascontiguousarray(targets / targets.sum(), np.float32)

    def _cases(self, markers: Ints, relevances: Floats, total: int) -> Ints:
        """Medoids of each class, among the half of it that the teacher is surer of."""
        cohort, per_class, found = self.cohort, self.setting.per_class, []
        counts = total // len(cohort.classes) + (
            np.argsort(-cohort.class_sizes, kind="stable").argsort()
            < total % len(cohort.classes)
        )
        wanted = (
            counts if per_class is None else prototype_counts(per_class, cohort.classes)
        )
        for members, count in zip(cohort.members, wanted, strict=True):
            members = members[spaced(len(members), 4 * _MOST_MEDOID_CANDIDATES)]
            surer = np.argsort(-self.sureness[members], kind="stable")[
                : max(count, len(members) // 2)
            ]
            surer = surer[spaced(len(surer), max(count, _MOST_MEDOID_CANDIDATES))]
            points = self.positions[np.ix_(members, markers)] * relevances
            found.append(
                members[
                    surer[
                        greedy_medoids(
                            distances(points[surer], points, "manhattan"), count
                        )
                    ]
                ]
            )
        return np.concatenate(found)

    def fitted(
        self, markers: Ints, count: int, earlier: _Panel | None = None
    ) -> _Panel:
        """Fit a panel of these markers. It starts from an `earlier` one that holds them all."""
        offsets: Floats
        offsets, steps = np.zeros(len(self.cohort.classes)), _STEPS
        if earlier is None:
            start = 4 * self.merits[markers] / self.merits[markers].sum()
            cases = self._cases(markers, start, count)
            weights = np.tile(start, (len(cases), 1))
        else:
            offsets, weights = (
                earlier.offsets,
                earlier.weights[:, np.searchsorted(earlier.markers, markers)],
            )
            cases, steps = earlier.cases, steps // 2
            if count < len(cases):
                cases = self._cases(markers, weights.mean(axis=0), count)
                weights = np.tile(weights.mean(axis=0), (len(cases), 1))
        places = self.positions[np.ix_(cases, markers)].astype(np.float32)
        imitation = Imitation(
            self.columns[markers], self.targets, places, self.cohort.labels[cases]
        )
        offsets, weights = imitation.fit(offsets, weights, steps)
        return _Panel(
            markers,
            cases,
            offsets,
            weights,
            imitation.importances(weights, min(len(self.real), 500)),
        )

    def pruned(self, panel: _Panel, size: int) -> _Panel:
        """Keep the markers that move the answers most, and fit again. A deep cut is made in steps."""
        if size >= len(panel.markers):
            return panel
        if len(panel.markers) > 3 * size:
            panel = self.pruned(panel, 2 * size)
        merits = self.merits[panel.markers] / self.merits[panel.markers].sum()
        kept = np.sort(
            np.argsort(
                -(panel.importances + merits * (size <= _SHORT_PANEL)), kind="stable"
            )[:size]
        )
        return self.fitted(panel.markers[kept], len(panel.cases), panel)

    def draft(self, panel: _Panel, setting: Setting) -> FittedModel:
        # Three decimals are all that a person can use. A marker that no case weighs is no part of the panel.
        cohort, weights = self.cohort, panel.weights.round(3)
        order = np.argsort(-panel.importances, kind="stable")
        order = order[weights[:, order].any(axis=0) | (order == order[0])]
        markers, owners = (
            self.markers.subset(panel.markers[order]),
            cohort.labels[panel.cases],
        )
        encoding, rows = self.encoding.narrowed(markers.columns, self.rows[panel.cases])
        shares = panel.importances[order] / panel.importances[order].sum()
        space = PanelSpace(
            encoding, rows, markers, np.ascontiguousarray(weights[:, order]), shares
        )
        measured, crisp, assignment = (
            space.measure(self.rows),
            np.eye(len(cohort.classes))[owners],
            SoftNearest(1.0),
        )
        evidence = assignment.log_evidence(
            assignment.shares(measured, measured.min(axis=1, keepdims=True)), crisp
        )
        used = {
            "max_features": setting.largest,
            "max_prototypes": setting.most_cases,
            "features": len(order),
        }
        parts = {
            "assignment": assignment,
            "calibration": Calibration(1.0, panel.offsets),
            "space": space,
            "params": used,
        }
        return assemble(
            cohort,
            panel.cases,
            evidence,
            cohort.masses,
            measured,
            algorithm="panel",
            **parts,
        )


def fit(
    cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
) -> list[FittedModel]:
    """The settings share one teacher, and each smaller panel is pruned from the one before."""
    search, size, most = (
        _Search(cohort, settings[0], runtime),
        settings[0].largest,
        settings[0].most_cases,
    )
    panel, drafts = (
        search.fitted(np.arange(len(search.merits)), most),
        dict[Setting, FittedModel](),
    )
    while size >= min(each.features for each in settings):
        panel = search.pruned(panel, size)
        for each in (each for each in settings if each.features == size):
            drafts[each] = search.draft(
                panel
                if each.cases == most
                else search.fitted(panel.markers, each.cases, panel),
                each,
            )
        size //= 2
    return [drafts[each] for each in settings]
