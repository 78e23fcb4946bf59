"""The swap search of median ROC-LVQ and median GLVQ.

It replaces one prototype at a time by the best object of its class, until none helps.
To find that object, candidates are thinned on samples of a large cohort, screened by a
quick estimate of the objective, and then confirmed on the objective itself.
"""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.median import kernels
from protolvq.prototypes.median.kernels import FAR, Vacancy
from protolvq.prototypes.median.objectives import Objective
from protolvq.prototypes.median.start import class_medoids, first_best
from protolvq.prototypes.median.thinning import Stage, draw_stages, survivors
from protolvq.runtime.context import Runtime

# Up to here every candidate meets every object. Beyond it the search samples objects.
_MOST_OBJECTS_WITHOUT_SAMPLING = 1200
_MOST_CANDIDATES_PER_SWEEP = 10_000
_CANDIDATES_PER_SHARD = 2500
# New samples matter most while the prototypes still move far.
_SWEEPS_WITH_NEW_SAMPLES = (0, 1, 3, 9)
_STAGES_KEPT_IN_MEMORY = 2
_MOST_FINALIST_CELLS = 6e6
# Candidates are confirmed in growing batches, for about so long.
_FIRST_BATCH = 4
_BATCH_GROWTH = 4
_CONFIRMING_NANOSECONDS = 3e6
# With sampling, the search ends once no swap gains this share of the objective's own
# standard error.
_SMALLEST_SAMPLED_GAIN = 0.1
# Early on, a tiny gain often opens the way to a large one.
_VISITS_THAT_TAKE_ANY_GAIN = 16
# The number of sweeps is unknown, so each is reported to leave this share of the rest.
_LEFT_AFTER_A_SWEEP = 0.7


@dataclass(frozen=True)
class Shard:
    """Candidates of one class that one thread examines, and their columns.

    Attributes
    ----------
    candidates : ndarray
        Their numbers in the search's order.
    tiles : list of ndarray
        For each of the first stages, candidates x the stage's objects. Reading whole
        rows once is far cheaper than picking scattered cells for every slot.
    finalists : dict
        Columns on the later stages, by stage and candidate. They are kept because the
        same few candidates get that far again and again.
    """

    candidates: Ints
    tiles: list[Floats]
    finalists: dict[tuple[int, int], Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Swap:
    """A candidate for a slot, its column, and the objective's value with it."""

    candidate: int
    column: Floats
    value: float


class SwapSearch:
    """A search for `counts[k]` prototypes of each class k that maximise `objective`.

    Each prototype fills a slot. A visit tries to improve one slot, and a sweep visits
    all slots in turn. Objects are renumbered in class order.

    Attributes
    ----------
    order, labels : ndarray of shape (n_objects,)
        Each object's position in the cohort, and its class.
    starts : ndarray of shape (n_classes + 1,)
        Class k spans the objects `starts[k]:starts[k + 1]`.
    slot_classes, chosen : ndarray of shape (n_slots,)
        Each slot's class, and the object that fills it.
    columns : ndarray of shape (n_slots, n_objects)
        The dissimilarities to the prototypes.
    by_class : ndarray of shape (n_classes, n_objects)
        The dissimilarities to each class's nearest prototype.
    history : list of float
        The objective at the start, and after each swap.
    """

    def __init__(
        self,
        cohort: MeasuredCohort,
        counts: Ints,
        objective: Objective,
        runtime: Runtime,
    ) -> None:
        self.cohort = cohort
        self.objective = objective
        self.runtime = runtime
        self.rng = runtime.rng()
        self.stages: list[Stage] = []
        self.shards_by_class: dict[int, list[Shard]] = {}

        self.order = np.concatenate(cohort.members)
        self.labels = cohort.labels[self.order]
        self.starts = np.concatenate(([0], np.cumsum(cohort.class_sizes)))
        self.weights = np.ones(len(cohort), np.float32)

        self.slot_classes = np.repeat(np.arange(len(counts)), counts)
        self.slots_by_class = [
            np.flatnonzero(self.slot_classes == code) for code in range(len(counts))
        ]

        medoids = class_medoids(cohort, counts, runtime)
        self.chosen = np.argsort(self.order)[medoids]
        self.columns = cohort.columns(self.order, medoids)
        nearest = [self.columns[slots].min(axis=0) for slots in self.slots_by_class]
        self.by_class = np.array(nearest)
        # A prototype put back into its own slot gives the present value.
        values = objective.values(self.columns[:1], self._vacancy(0), self.by_class)
        self.history = [float(values[0])]

    @property
    def prototypes(self) -> Ints:
        """The prototypes' positions in the cohort, in class order."""
        return self.order[self.chosen]

    def run(self) -> Ints:
        """Swap until every slot is settled, and give the prototypes."""
        is_sampled = len(self.cohort) > _MOST_OBJECTS_WITHOUT_SAMPLING
        standard_error = self.objective.spread / np.sqrt(len(self.cohort))
        n_slots = len(self.chosen)
        visits = 0
        settled_slots = 0
        while settled_slots < n_slots:
            sweep, slot = divmod(visits, n_slots)
            if is_sampled and slot == 0 and sweep in _SWEEPS_WITH_NEW_SAMPLES:
                self._resample()
            smallest_gain = 0.0
            if is_sampled and visits >= _VISITS_THAT_TAKE_ANY_GAIN:
                smallest_gain = _SMALLEST_SAMPLED_GAIN * standard_error

            before = self.history[-1]
            self._improve(slot)
            if self.history[-1] - before > smallest_gain:
                # Without sampling, the slot that moved is checked again, which makes
                # the optimum exact.
                settled_slots = 1 if is_sampled else 0
            else:
                settled_slots += 1

            visits += 1
            if slot == 0:
                done = 1 - _LEFT_AFTER_A_SWEEP**sweep
                self.runtime.progress(done, "searching for prototypes")
        return self.prototypes

    def _resample(self) -> None:
        """Draw new stages, and drop the columns that were read on the old ones."""
        margins = kernels.own_mu(self.by_class, self.labels)
        self.stages = draw_stages(margins, self.starts, self.rng)
        self.shards_by_class = {}

    def _improve(self, slot: int) -> None:
        """Make the best swap for this slot, if any raises the objective."""
        vacancy = self._vacancy(slot)
        shards = self._shards(vacancy.moved)
        proposals = self.runtime.map(partial(self._best_swap, slot, vacancy), shards)
        swaps = [swap for swap in proposals if swap is not None]
        if not swaps:
            return
        values = np.array([swap.value for swap in swaps])
        best = swaps[first_best(values, self.objective.tolerance)]
        self.chosen[slot] = best.candidate
        self.columns[slot] = best.column
        self.by_class[vacancy.moved] = np.minimum(vacancy.rest, best.column)
        self.history.append(best.value)

    def _vacancy(self, slot: int) -> Vacancy:
        """Give the present state without this slot's prototype."""
        moved = int(self.slot_classes[slot])
        slots = self.slots_by_class[moved]
        other_slots = slots[slots != slot]
        rest = self.columns[other_slots].min(axis=0, initial=FAR)
        first, second, first_class = kernels.nearest_two_others(self.by_class, moved)
        return Vacancy(
            rest=rest,
            first=first,
            second=second,
            first_class=first_class,
            labels=self.labels,
            weights=self.weights,
            starts=self.starts,
            moved=moved,
        )

    def _best_swap(self, slot: int, vacancy: Vacancy, shard: Shard) -> Swap | None:
        """Find a swap among one shard's candidates that raises the objective."""
        candidates, columns = self._thin(vacancy, shard)
        ranked = self._rank(slot, vacancy, candidates, columns)
        return self._confirm(slot, vacancy, candidates[ranked], columns[ranked])

    def _thin(self, vacancy: Vacancy, shard: Shard) -> tuple[Ints, Floats]:
        """Give the candidates that pass every stage, and their whole columns."""
        remaining = np.arange(len(shard.candidates))
        columns = shard.tiles[0]
        for depth, stage in enumerate(self.stages):
            stage_vacancy, stage_by_class = kernels.restrict(
                vacancy, self.by_class, stage.objects, stage.weights
            )
            estimates = self.objective.screen(columns, stage_vacancy, stage_by_class)
            remaining = remaining[survivors(estimates, depth)]
            columns = self._cached_columns(shard, remaining, depth + 1)
        if len(shard.finalists) * len(self.cohort) > _MOST_FINALIST_CELLS:
            shard.finalists.clear()
        return shard.candidates[remaining], columns

    def _rank(
        self, slot: int, vacancy: Vacancy, candidates: Ints, columns: Floats
    ) -> Ints:
        """Give the places of the candidates that may help, the best estimate first."""
        estimates = self.objective.screen(columns, vacancy, self.by_class)
        present_column = self.columns[slot : slot + 1]
        present = self.objective.screen(present_column, vacancy, self.by_class)[0]
        may_be_better = estimates >= present - self.objective.screening_error

        prototypes = self.chosen[self.slots_by_class[vacancy.moved]]
        is_unused = (candidates[:, None] != prototypes).all(axis=1)
        promising = np.flatnonzero(is_unused & may_be_better)
        return promising[np.argsort(-estimates[promising], kind="stable")]

    def _confirm(
        self, slot: int, vacancy: Vacancy, candidates: Ints, columns: Floats
    ) -> Swap | None:
        """Try ranked candidates on the real objective; on small data, every one.

        Give the best swap of the first batch that holds any.
        """
        objective = self.objective
        affordable = 0 if self.stages else int(_CONFIRMING_NANOSECONDS / objective.cost)
        limit = min(len(candidates), max(_FIRST_BATCH, affordable))
        to_beat = self.history[-1] + 2 * objective.tolerance
        start = 0
        while start < limit:
            stop = min(limit, _BATCH_GROWTH * start + _FIRST_BATCH)
            # In the objects' order, so that the first of tied objects wins.
            batch = start + np.argsort(candidates[start:stop])
            values = objective.values(columns[batch], vacancy, self.by_class)
            while values.max() > to_beat:
                best = first_best(values, objective.tolerance)
                candidate = int(candidates[batch[best]])
                column = columns[batch[best]]
                if objective.allows(column, self.columns[slot], vacancy, self.by_class):
                    return Swap(candidate, column, float(values[best]))
                values[best] = -np.inf
            start = stop
        return None

    def _shards(self, code: int) -> list[Shard]:
        """Give a class's shards, which are drawn once for each set of stages."""
        if code not in self.shards_by_class:
            divided = self._draw_candidates(code)
            self.shards_by_class[code] = self.runtime.map(self._read_shard, divided)
        return self.shards_by_class[code]

    def _draw_candidates(self, code: int) -> list[Ints]:
        """Draw a class's candidates, divided into one array for each shard."""
        is_eligible = self.cohort.eligible[self.cohort.members[code]]
        eligible = self.starts[code] + np.flatnonzero(is_eligible)
        drawn = sample(len(eligible), _MOST_CANDIDATES_PER_SWEEP, self.rng)
        if len(eligible) < _CANDIDATES_PER_SHARD / 2:
            n_shards = 1
        else:
            # An even number keeps two threads equally busy.
            n_shards = 2 * math.ceil(len(drawn) / (2 * _CANDIDATES_PER_SHARD))
        return np.array_split(eligible[drawn], n_shards)

    def _read_shard(self, candidates: Ints) -> Shard:
        n_tiles = min(_STAGES_KEPT_IN_MEMORY, len(self.stages) + 1)
        tiles = [self._read_columns(candidates, depth) for depth in range(n_tiles)]
        return Shard(candidates, tiles)

    def _cached_columns(self, shard: Shard, places: Ints, depth: int) -> Floats:
        """Give the columns of `shard.candidates[places]`, and read only new ones."""
        if depth < len(shard.tiles):
            return shard.tiles[depth].take(places, axis=0)
        keys = [(depth, int(candidate)) for candidate in shard.candidates[places]]
        unread = [key for key in keys if key not in shard.finalists]
        if unread:
            candidates = np.array([candidate for _, candidate in unread])
            columns = self._read_columns(candidates, depth)
            shard.finalists.update(zip(unread, columns, strict=True))
        return np.array([shard.finalists[key] for key in keys])

    def _read_columns(self, candidates: Ints, depth: int) -> Floats:
        """Give candidates x a stage's objects; past the last stage, x all objects."""
        objects = self.order
        if depth < len(self.stages):
            objects = self.order[self.stages[depth].objects]
        return self.cohort.columns(objects, self.order[candidates])
