"""Chooses a panel's markers and cases, from the largest panel down to the smallest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.metrics import distances
from protolvq.measures.panel import PanelSpace
from protolvq.model.assignment import SoftNearest
from protolvq.model.rule import Calibration
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.budget import prototype_counts
from protolvq.prototypes.calibration import fit_calibration
from protolvq.prototypes.candidates import FittedModel
from protolvq.prototypes.median.sampling import evenly_spaced
from protolvq.prototypes.median.start import greedy_medoids
from protolvq.prototypes.panel.cases import case_rows, in_tenths
from protolvq.prototypes.panel.lesson import Lesson
from protolvq.prototypes.panel.rarity import penalty_factor
from protolvq.prototypes.panel.relevances import Distillation
from protolvq.prototypes.panel.sizes import Limits, PanelSize
from protolvq.prototypes.panel.transfer import transfer_set

# The first fit has so many markers or more, if the table has them, since it ranks them
# better than the teacher does.
_SMALLEST_POOL = 192
# So few markers must each stand alone, so the teacher's ranking counts too.
_SHORT_PANEL = 32
# At the start, each case's relevances add up to this.
_STARTING_RELEVANCE = 4
# Steps of L-BFGS. A refit starts near its optimum.
_FIRST_FIT_STEPS = 40
_REFIT_STEPS = 20
# With a rare class or many classes the penalties are weaker, and fits settle later.
_STEPS_IF_SLOW = 1.5
# These bound the time that large cohorts take.
_MOST_MEDOID_CANDIDATES = 300
_MOST_MEMBERS = 4 * _MOST_MEDOID_CANDIDATES
_MOST_ROWS_FOR_IMPORTANCES = 500


def fit_panels(lesson: Lesson, sizes: Sequence[PanelSize]) -> list[FittedModel]:
    """Train a panel of each size, all from one teacher.

    This is backward elimination. It fits the whole pool, of about 192 markers, and then
    keeps dropping the least important ones and fitting again: by default at 64, 32, 16,
    8 and 4. It stops at each of those even where only a smaller size is asked for, so
    the final fit reaches its size by the same steps as the inner folds did.
    """
    limits = sizes[0].limits
    fewest_markers = min(size.n_markers for size in sizes)
    stops = [count for count in limits.marker_counts if count >= fewest_markers]

    search = _Search(lesson, limits)
    panel = search.first_panel()
    models = {}
    for n_markers in reversed(stops):
        panel = search.with_fewer_markers(panel, n_markers)
        for size in sizes:
            if size.n_markers == n_markers:
                sized = search.with_fewer_cases(panel, size.n_cases)
                models[size] = search.model(sized)
    return [models[size] for size in sizes]


class _Panel(NamedTuple):
    """A fitted panel.

    Attributes
    ----------
    markers : ndarray
        Indices into the pool, in ascending order.
    cases : ndarray
        Indices into the cohort, sorted by class.
    offsets : ndarray
        One for each class.
    relevances : ndarray
        Cases x markers, for stretched positions.
    importances : ndarray
        Each marker's share of the variation in this panel's logits.
    """

    markers: Ints
    cases: Ints
    offsets: Floats
    relevances: Floats
    importances: Floats


class _Search:
    """The steps of the search, on one cohort with its teacher's transfer set."""

    def __init__(self, lesson: Lesson, limits: Limits) -> None:
        self._cohort = lesson.cohort
        self._limits = limits
        self._table = lesson.table
        pool_size = max(_SMALLEST_POOL, limits.max_features * 3 // 2)
        self._transfer = transfer_set(lesson, pool_size)

    def first_panel(self) -> _Panel:
        """Fit all markers of the pool, starting from the teacher's importances."""
        importances = self._transfer.importances
        markers = np.arange(len(importances))
        start = _STARTING_RELEVANCE * importances / importances.sum()
        cases = self._choose_cases(markers, start, self._limits.max_cases)
        offsets = np.zeros(len(self._cohort.classes))
        relevances = np.tile(start, (len(cases), 1))
        return self._distilled(markers, cases, offsets, relevances, _FIRST_FIT_STEPS)

    def with_fewer_markers(self, panel: _Panel, count: int) -> _Panel:
        """Keep the `count` markers that move the answers most, and fit again."""
        if count >= len(panel.markers):
            return panel
        if len(panel.markers) > 3 * count:
            # Importances shift as markers go, so a deep cut is made in steps.
            panel = self.with_fewer_markers(panel, 2 * count)

        importances = panel.importances
        if count <= _SHORT_PANEL:
            by_teacher = self._transfer.importances[panel.markers]
            importances = importances + by_teacher / by_teacher.sum()
        is_required = panel.markers < self._transfer.n_required
        ranking = np.argsort(-np.where(is_required, np.inf, importances), kind="stable")
        kept = np.sort(ranking[:count])

        markers = panel.markers[kept]
        relevances = panel.relevances[:, kept]
        return self._distilled(markers, panel.cases, panel.offsets, relevances)

    def with_fewer_cases(self, panel: _Panel, count: int) -> _Panel:
        """Choose `count` cases afresh, under the panel's mean relevances, and fit."""
        if count == self._limits.max_cases:
            return panel
        # NumPy sums a contiguous column pairwise, and so rounds its mean otherwise.
        # Another order in memory would change the model that a seed gives.
        relevances = np.asfortranarray(panel.relevances)
        cases = panel.cases
        # A class with few objects may have left the panel no larger than this already.
        if count < len(cases):
            mean_relevances = relevances.mean(axis=0)
            cases = self._choose_cases(panel.markers, mean_relevances, count)
            relevances = np.tile(mean_relevances, (len(cases), 1))
        return self._distilled(panel.markers, cases, panel.offsets, relevances)

    def _distilled(
        self,
        markers: Ints,
        cases: Ints,
        offsets: Floats,
        relevances: Floats,
        steps: int = _REFIT_STEPS,
    ) -> _Panel:
        """Fit a panel to the teacher, starting from these offsets and relevances."""
        transfer = self._transfer
        case_positions = in_tenths(transfer.positions[np.ix_(cases, markers)])
        distillation = Distillation(
            rows=transfer.rows[markers],
            targets=transfer.targets,
            cases=(case_positions * transfer.stretches[markers]).astype(np.float32),
            case_classes=self._cohort.labels[cases],
            penalty_factor=penalty_factor(self._cohort),
        )
        if len(offsets) > 2 or self._cohort.is_rare.any():
            steps = round(_STEPS_IF_SLOW * steps)
        offsets, relevances = distillation.fit(offsets, relevances, steps)
        n_rows = min(transfer.n_real, _MOST_ROWS_FOR_IMPORTANCES)
        importances = distillation.importances(relevances, n_rows)
        return _Panel(markers, cases, offsets, relevances, importances)

    def _choose_cases(self, markers: Ints, relevances: Floats, total: int) -> Ints:
        """Pick each class's cases, under these relevances of the markers."""
        counts = self._cases_per_class(total)
        leads = self._transfer.leads
        cases = []
        for members, count in zip(self._cohort.eligible_members, counts, strict=True):
            if leads is None:
                cases.append(self._medoids(members, count, markers, relevances))
            else:
                # An answer changes little beyond the cases. On a scale that keeps
                # distance, they must therefore reach into the tails.
                clearest_first = np.argsort(-leads[members], kind="stable")
                cases.append(members[clearest_first[:count]])
        return np.concatenate(cases)

    def _medoids(
        self, members: Ints, count: int, markers: Ints, relevances: Floats
    ) -> Ints:
        """Pick the members that stand best for their class."""
        members = members[evenly_spaced(len(members), _MOST_MEMBERS)]
        points = self._transfer.positions[np.ix_(members, markers)] * relevances
        eligible = self._typical(members, count)
        to_members = distances(points[eligible], points, "manhattan")
        return members[eligible[greedy_medoids(to_members, count)]]

    def _cases_per_class(self, total: int) -> Ints:
        """Share the cases out evenly. The largest classes get those left over."""
        cohort = self._cohort
        if self._limits.per_class is not None:
            return prototype_counts(self._limits.per_class, cohort.classes)
        even_share, left_over = divmod(total, len(cohort.classes))
        counts = np.full(len(cohort.classes), even_share)
        largest_first = np.argsort(-cohort.class_sizes, kind="stable")
        counts[largest_first[:left_over]] += 1
        return counts

    def _typical(self, members: Ints, fewest: int) -> Ints:
        """Give the half of a class that the teacher is surer of, as indices into it.

        The others may be mislabelled or borderline, and would be poor examples.
        """
        surest_first = np.argsort(-self._transfer.confidence[members], kind="stable")
        surer_half = surest_first[: max(fewest, len(members) // 2)]
        most = max(fewest, _MOST_MEDOID_CANDIDATES)
        return surer_half[evenly_spaced(len(surer_half), most)]

    def model(self, panel: _Panel) -> FittedModel:
        """Make a model of a panel.

        It starts as sure as the teacher. `learn/selection.py` then corrects its slope
        and its offsets.
        """
        cohort = self._cohort
        space = self._space(panel)
        measured = space.measure(self._table)
        # With a width of 1, a class's evidence is the sum of exp(-d) over its cases.
        assignment = SoftNearest(width=1.0)
        shares = assignment.shares(measured, measured.min(axis=1, keepdims=True))
        crisp_labels = np.eye(len(cohort.classes))[cohort.labels[panel.cases]]
        evidence = assignment.log_evidence(shares, crisp_labels)
        calibration = Calibration(gamma=1.0, log_pi=panel.offsets)
        if self._transfer.sharpening > 1:
            gamma = 1 / self._transfer.sharpening
            calibration = fit_calibration(evidence, cohort.masses, gamma).calibration
        params = {
            "max_features": self._limits.max_features,
            "max_prototypes": self._limits.max_cases,
            "features": len(space.importances),
        }
        fitted = assemble(
            cohort,
            panel.cases,
            evidence,
            cohort.masses,
            measured,
            algorithm="panel",
            assignment=assignment,
            calibration=calibration,
            space=space,
            params=params,
        )
        return fitted._replace(trained_calibration=fitted.model.calibration)

    def _space(self, panel: _Panel) -> PanelSpace:
        """Give the panel's measure, with the most important marker first."""
        assert self._cohort.encoding is not None
        stretches = self._transfer.stretches[panel.markers]
        # Three decimals are all that a person can use.
        relevances = (panel.relevances * stretches).round(3)
        ranking = np.argsort(-panel.importances, kind="stable")
        # A marker that no case weighs is no part of the panel, but one must stay.
        is_used = np.asarray(relevances[:, ranking].any(axis=0))
        is_used[0] = True
        is_used |= panel.markers[ranking] < self._transfer.n_required
        kept = ranking[is_used]

        markers = self._transfer.pool.subset(panel.markers[kept])
        importances = panel.importances[kept]
        return PanelSpace(
            encoding=self._cohort.encoding.narrowed(markers.columns),
            rows=case_rows(markers, self._table, panel.cases),
            markers=markers,
            weights=np.ascontiguousarray(relevances[:, kept]),
            importances=importances / importances.sum(),
            tenths=in_tenths(markers.positions(self._table[panel.cases])),
        )
