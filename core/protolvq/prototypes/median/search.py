"""The swap search: replace one prototype at a time by the best object of its class, until none helps."""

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
_CONFIRMED_AT_ONCE = 4
_CONFIRMING_NANOSECONDS = 3e6
# With sampling, the search ends once no swap gains this share of the objective's own standard error.
_SMALLEST_SAMPLED_GAIN = 0.1
# Early on, a tiny gain often opens the way to a large one.
_VISITS_THAT_TAKE_ANY_GAIN = 16


@dataclass(frozen=True)
class Shard:
    """Candidates that one thread examines, with their columns on the objects of the first stages.

    Reading whole rows once is far cheaper than picking scattered cells for every slot. The same few candidates
    reach the later stages again and again, so their columns are kept too, by stage and candidate.
    """

    candidates: Ints
    tiles: list[Floats]
    finalists: dict[tuple[int, int], Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Swap:
    candidate: int
    column: Floats
    value: float


class SwapSearch:
    """Objects are renumbered in class order. `history` holds the objective after each swap."""

    def __init__(
        self,
        cohort: MeasuredCohort,
        counts: Ints,
        objective: Objective,
        runtime: Runtime,
    ) -> None:
        self.cohort, self.objective, self.runtime = cohort, objective, runtime
        self.rng = runtime.rng()
        self.order = np.concatenate(cohort.members)
        self.labels = cohort.labels[self.order]
        self.starts = np.concatenate(([0], np.cumsum(cohort.class_sizes)))
        self.weights = np.ones(len(cohort), np.float32)
        self.slot_classes = np.repeat(np.arange(len(counts)), counts)
        self.slots = [
            np.flatnonzero(self.slot_classes == code) for code in range(len(counts))
        ]
        start = class_medoids(cohort, counts, runtime)
        self.chosen = np.argsort(self.order)[start]
        self.columns = cohort.columns(self.order, start)
        self.by_class = np.array(
            [self.columns[slots].min(axis=0) for slots in self.slots]
        )
        self.history = [
            float(
                objective.values(self.columns[:1], self._vacancy(0), self.by_class)[0]
            )
        ]
        self.stages: list[Stage] = []
        self.shards: dict[int, list[Shard]] = {}

    @property
    def prototypes(self) -> Ints:
        """Positions in the cohort, in class order."""
        return self.order[self.chosen]

    def run(self) -> Ints:
        sampled = len(self.cohort) > _MOST_OBJECTS_WITHOUT_SAMPLING
        standard_error = self.objective.spread / np.sqrt(len(self.cohort))
        smallest_gain = _SMALLEST_SAMPLED_GAIN * standard_error if sampled else 0
        visits, settled_visits = 0, 0
        while settled_visits < len(self.chosen):
            sweep, slot = divmod(visits, len(self.chosen))
            if sampled and slot == 0 and sweep in _SWEEPS_WITH_NEW_SAMPLES:
                self._resample()
            before = self.history[-1]
            self._improve(slot)
            # Without sampling, the slot that moved is checked again, which makes the optimum exact.
            moved = self.history[-1] - before > (
                smallest_gain if visits >= _VISITS_THAT_TAKE_ANY_GAIN else 0
            )
            settled_visits = int(sampled) if moved else settled_visits + 1
            visits += 1
            if slot == 0:
                self.runtime.progress(1 - 0.7**sweep, "searching for prototypes")
        return self.prototypes

    def _resample(self) -> None:
        self.stages = draw_stages(
            kernels.own_mu(self.by_class, self.labels), self.starts, self.rng
        )
        self.shards = {}

    def _vacancy(self, slot: int) -> Vacancy:
        moved = int(self.slot_classes[slot])
        slots = self.slots[moved]
        rest = self.columns[slots[slots != slot]].min(axis=0, initial=FAR)
        first, second, first_class = kernels.nearest_two_others(self.by_class, moved)
        return Vacancy(
            rest,
            first,
            second,
            first_class,
            self.labels,
            self.weights,
            self.starts,
            moved,
        )

    def _read(self, candidates: Ints, depth: int) -> Floats:
        """Columns on a stage's objects; past the last stage, on all."""
        objects = (
            self.order[self.stages[depth].objects]
            if depth < len(self.stages)
            else self.order
        )
        return self.cohort.columns(objects, self.order[candidates])

    def _shards_of(self, code: int) -> list[Shard]:
        if code not in self.shards:
            eligible = self.starts[code] + np.flatnonzero(
                self.cohort.eligible[self.cohort.members[code]]
            )
            size = len(eligible)
            candidates = eligible[sample(size, _MOST_CANDIDATES_PER_SWEEP, self.rng)]
            # An even number keeps two threads equally busy.
            count = (
                1
                if size < _CANDIDATES_PER_SHARD / 2
                else 2 * -(-len(candidates) // (2 * _CANDIDATES_PER_SHARD))
            )
            parts = np.array_split(candidates, count)
            depths = range(min(_STAGES_KEPT_IN_MEMORY, len(self.stages) + 1))
            self.shards[code] = self.runtime.map(
                lambda part: Shard(part, [self._read(part, depth) for depth in depths]),
                parts,
            )
        return self.shards[code]

    def _improve(self, slot: int) -> None:
        vacancy = self._vacancy(slot)
        found = self.runtime.map(
            partial(self._best_swap, slot, vacancy), self._shards_of(vacancy.moved)
        )
        if swaps := [swap for swap in found if swap is not None]:
            best = swaps[
                first_best(
                    np.array([swap.value for swap in swaps]), self.objective.tolerance
                )
            ]
            self.chosen[slot], self.columns[slot] = best.candidate, best.column
            self.by_class[vacancy.moved] = np.minimum(vacancy.rest, best.column)
            self.history.append(best.value)

    def _columns(self, shard: Shard, alive: Ints, depth: int) -> Floats:
        if depth < len(shard.tiles):
            return shard.tiles[depth].take(alive, axis=0)
        keys = [(depth, int(candidate)) for candidate in shard.candidates[alive]]
        if unread := [key for key in keys if key not in shard.finalists]:
            shard.finalists.update(
                zip(unread, self._read(np.array(unread)[:, 1], depth), strict=True)
            )
        return np.array([shard.finalists[key] for key in keys])

    def _best_swap(self, slot: int, vacancy: Vacancy, shard: Shard) -> Swap | None:
        alive, columns = np.arange(len(shard.candidates)), shard.tiles[0]
        for depth, stage in enumerate(self.stages):
            sampled = kernels.restrict(
                vacancy, self.by_class, stage.objects, stage.weights
            )
            alive = alive[survivors(self.objective.screen(columns, *sampled), depth)]
            columns = self._columns(shard, alive, depth + 1)
        if len(shard.finalists) * len(self.cohort) > _MOST_FINALIST_CELLS:
            shard.finalists.clear()
        candidates = shard.candidates[alive]
        estimates = self.objective.screen(columns, vacancy, self.by_class)
        present = self.objective.screen(
            self.columns[slot : slot + 1], vacancy, self.by_class
        )[0]
        free = (candidates[:, None] != self.chosen[self.slots[vacancy.moved]]).all(
            axis=1
        )
        hopeful = np.flatnonzero(
            free & (estimates >= present - self.objective.screening_error)
        )
        ranked = hopeful[np.argsort(-estimates[hopeful], kind="stable")]
        return self._confirm(slot, vacancy, candidates[ranked], columns[ranked])

    def _confirm(
        self, slot: int, vacancy: Vacancy, candidates: Ints, columns: Floats
    ) -> Swap | None:
        """Try the candidates, best estimate first, on the real objective; on small data, every one."""
        affordable = (
            0 if self.stages else int(_CONFIRMING_NANOSECONDS / self.objective.cost)
        )
        limit = min(len(candidates), max(_CONFIRMED_AT_ONCE, affordable))
        start = 0
        while start < limit:
            stop = min(limit, 4 * start + _CONFIRMED_AT_ONCE)
            batch = start + np.argsort(candidates[start:stop])
            values = self.objective.values(columns[batch], vacancy, self.by_class)
            while values.max() > self.history[-1] + 2 * self.objective.tolerance:
                best = first_best(values, self.objective.tolerance)
                column = columns[batch[best]]
                if self.objective.allows(
                    column, self.columns[slot], vacancy, self.by_class
                ):
                    return Swap(
                        int(candidates[batch[best]]), column, float(values[best])
                    )
                values[best] = -np.inf
            start = stop
        return None
