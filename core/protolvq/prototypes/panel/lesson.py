"""The lesson: a teacher's answers on many rows, from which a small model learns.

The training objects alone are too few to show how the teacher answers between them, so
synthetic rows are added. The idea is that of model compression (Bucila et al., 2006).
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints, mid_ranks, sample, softmax
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.encoding import Encoding
from protolvq.measures.markers import GAP, NUMBER, marker_values
from protolvq.prototypes.panel.linearity import best_scale
from protolvq.prototypes.panel.rarity import draw_objects
from protolvq.prototypes.panel.teacher import Examples, teach
from protolvq.runtime.compiling import compiled
from protolvq.runtime.context import Runtime

_MOST_REAL_ROWS = 3000
# So many for every four classes, and never fewer.
_SYNTHETIC_ROWS = 1500
_CORRELATION_OF_REPEATS = 0.8
_MOST_CLEAREST = 300


class Crossovers(NamedTuple):
    """Synthetic rows. Each is a real `base` object with some markers of a `donor`.

    `is_swapped` is markers x rows.
    """

    base: Ints
    donor: Ints
    is_swapped: Bools

    def after(
        self, real: Ints, of_objects: np.ndarray, markers: Ints | slice = slice(None)
    ) -> np.ndarray:
        """Give the rows of the `real` objects, and then these, as rows x `markers`.

        `of_objects` is anything that is objects x those markers. In memory each marker
        lies in one piece, since forests and panels read along the rows.
        """
        by_marker = np.ascontiguousarray(of_objects.T)
        is_swapped = self.is_swapped[markers]
        rows: np.ndarray = _rows(by_marker, real, self.base, self.donor, is_swapped)
        return rows.T


@compiled
def _rows(
    by_marker: np.ndarray, real: Ints, base: Ints, donor: Ints, is_swapped: Bools
) -> np.ndarray:
    """Choose each cell without a branch, at which `numpy.where` would stumble."""
    rows = np.empty((len(by_marker), len(real) + len(base)), by_marker.dtype)
    for j, values in enumerate(by_marker):
        rows[j, : len(real)] = values[real]
        synthetic = rows[j, len(real) :]
        for i in range(len(base)):
            of_base = values[base[i]]
            of_donor = values[donor[i]]
            synthetic[i] = of_donor if is_swapped[j, i] else of_base
    return rows


class Lesson(NamedTuple):
    """All that is kept of the teacher.

    Its rows are the training objects at `real`, and then the `crossovers`.

    Attributes
    ----------
    table : ndarray
        The cohort's own values, as objects x columns.
    columns, codes, importances : ndarray of shape (n_markers,)
        Every candidate marker, and how much it counted for the teacher.
    reliabilities : ndarray of shape (n_markers,)
        How precisely each is measured, as `Encoding.reliabilities` tells.
    required : ndarray
        One of those markers for each column that the model must hold.
    linearity : float
        The scale that suited the teacher, as in `measures/scales.py`.
    logits : ndarray of shape (n_rows, n_classes)
        The teacher's answers.
    weights : ndarray of shape (n_rows,)
        A synthetic row has the weight of its base object.
    confidence : ndarray of shape (n_objects,)
        The probability of each one's own class, by a teacher that had not seen its
        patient, times the object's weight.
    """

    cohort: MeasuredCohort
    encoding: Encoding
    table: Floats
    columns: Ints
    codes: Ints
    importances: Floats
    reliabilities: Floats
    required: Ints
    linearity: float
    real: Ints
    crossovers: Crossovers
    logits: Floats
    weights: Floats
    confidence: Floats

    def rows(self, of_objects: np.ndarray, markers: Ints) -> np.ndarray:
        """Give rows x `markers`, from anything that is objects x those markers."""
        return self.crossovers.after(self.real, of_objects, markers)

    def best_markers(self, merits: Floats, count: int) -> Ints:
        """Pick the required markers, and then those of most merit.

        No taxon is picked beside a parent or child that only repeats it, and no mass
        beside such a neighbour.
        """

        @cache
        def ranks(column: int) -> Floats:
            return _unit_ranks(self.table[:, column])

        chosen: list[int] = self.required.tolist()
        taken = set(self.columns[self.required].tolist())
        for marker in np.argsort(-merits, kind="stable").tolist():
            if len(chosen) >= count:
                break
            column = int(self.columns[marker])
            # A clade holds only the reads that fit none of its children, so it often
            # tells something that they do not.
            repeats_another = any(
                ranks(column) @ ranks(other) >= _CORRELATION_OF_REPEATS
                for other in taken.intersection(self.encoding.relatives(column))
            )
            if not repeats_another and marker not in chosen:
                chosen.append(marker)
                taken.add(column)
        return np.array(chosen)


def _unit_ranks(values: Floats) -> Floats:
    """Give centred ranks of length 1, whose products are Spearman's correlations."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = mid_ranks(counts)[which] - 0.5
    length = np.linalg.norm(ranks)
    return np.asarray(ranks / length if length else ranks)


def prepare_lesson(
    cohort: MeasuredCohort, required: Sequence[str], runtime: Runtime
) -> Lesson:
    """Train a teacher on the cohort, and have it label rows.

    `required` names the columns that must be candidates, however little they vary.
    """
    encoding = cohort.encoding
    assert encoding is not None
    rng = runtime.rng()
    table = cohort.values[cohort.rows]
    required_columns = [encoding.names.index(name) for name in required]
    columns, codes = _candidate_markers(encoding, table, required_columns)
    crossovers = _draw_crossovers(cohort, columns, rng)

    # The teacher reads every candidate marker, at its exact position.
    _, patients = np.unique(cohort.patients, return_inverse=True)
    has_rare_class = bool(cohort.is_rare.any())
    reliabilities = encoding.reliabilities(table, columns)
    is_mostly_noise = cohort.promise is not None

    def promise(objects: Ints) -> Floats:
        return cast(Floats, cohort.subset(objects).promise)[columns]

    scaled = best_scale(
        marker_values(table, columns, codes),
        codes,
        cohort.masses,
        patients,
        runtime.seed,
        has_rare_class=has_rare_class,
        reliabilities=promise if is_mostly_noise else reliabilities,
    )
    clearest = _clearest(table[:, columns]) if is_mostly_noise else None
    # Cox's model knows no promise, and would lose a small peak in the noise.
    follow_up = cohort.follow_up if clearest is None else None
    teaching = teach(
        Examples(scaled.positions, cohort.masses, patients, follow_up, clearest),
        scaled.regression,
        crossovers.after(np.arange(len(cohort)), scaled.positions),
        runtime.seed,
        has_rare_class=has_rare_class,
    )
    runtime.progress(0.6, "teaching")

    real = _real_rows(cohort, rng)
    synthetic = len(cohort) + np.arange(len(crossovers.base))
    object_weights = cohort.masses.sum(axis=1)
    # A required field stands for its value, rather than for its gaps.
    merits = np.where(codes == GAP, -1, teaching.importances)
    required_markers = [
        np.where(columns == column, merits, -np.inf).argmax()
        for column in required_columns
    ]
    return Lesson(
        cohort=cohort,
        encoding=encoding,
        table=table,
        columns=columns,
        codes=codes,
        importances=teaching.importances,
        reliabilities=reliabilities,
        required=np.array(required_markers, np.int64),
        linearity=scaled.linearity,
        real=real,
        crossovers=crossovers,
        logits=teaching.logits[np.append(real, synthetic)],
        weights=object_weights[np.append(real, crossovers.base)],
        confidence=(softmax(teaching.held_out) * cohort.masses).sum(axis=1),
    )


def _candidate_markers(
    encoding: Encoding, table: Floats, required_columns: Sequence[int]
) -> tuple[Ints, Ints]:
    """Give the markers that the encoding offers, and one for each column it lacks."""
    columns, codes = encoding.candidate_markers(table)
    for column in required_columns:
        if column not in columns:
            is_number = encoding.categories_of(column) is None
            columns = np.append(columns, column)
            codes = np.append(codes, NUMBER if is_number else GAP)
    return columns, codes


def _clearest(values: Floats) -> Ints | None:
    """Give the markers that vary most, and so are least likely noise. None for all."""
    if values.shape[1] <= _MOST_CLEAREST:
        return None
    widest_first = np.argsort(-values.std(axis=0), kind="stable")
    return np.sort(widest_first[:_MOST_CLEAREST])


def _real_rows(cohort: MeasuredCohort, rng: np.random.Generator) -> Ints:
    """Pick the training objects to fit on. Those of a rare class come repeatedly."""
    if cohort.is_rare.any():
        return draw_objects(cohort, min(len(cohort), _MOST_REAL_ROWS), rng)
    return sample(len(cohort), _MOST_REAL_ROWS, rng)


def _draw_crossovers(
    cohort: MeasuredCohort, columns: Ints, rng: np.random.Generator
) -> Crossovers:
    """Draw pairs of objects, and the columns to swap in each.

    Each row has its own chance of swapping a column, from 0 to 1/2. `columns` gives
    each marker's column. The markers of one column are swapped together, so that no row
    has two categories at once.
    """
    count = _SYNTHETIC_ROWS * max(1, len(cohort.classes) // 4)
    base, donor = draw_objects(cohort, 2 * count, rng).reshape(2, count)
    distinct, column_of_marker = np.unique(columns, return_inverse=True)
    # In 256ths, since a random byte costs a quarter of a random float.
    chances = rng.integers(129, size=count, dtype=np.uint8)
    draws = rng.integers(256, size=(len(distinct), count), dtype=np.uint8)
    is_swapped = draws < chances
    return Crossovers(base, donor, is_swapped[column_of_marker])
