"""Reads sequences, and makes them a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, Labelling, checked_names
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted
from protolvq.errors import InvalidInputError
from protolvq.kinds.base import Kind
from protolvq.kinds.sequences.alleles import (
    are_profiles,
    checked_profiles,
    checked_sequences,
    with_plain_numbers,
)
from protolvq.kinds.sequences.learning import learn_measure
from protolvq.kinds.sequences.measures import Edit, Hamming
from protolvq.kinds.sequences.reading import (
    at_loci,
    check_aligned,
    check_editable,
    from_json,
)
from protolvq.kinds.sequences.spelling import Spelling, find_spelling
from protolvq.kinds.sequences.words import word_features
from protolvq.kinds.sequences.zeros import (
    profile_measure,
    remembered_zero,
    screened_for_zeros,
    with_zero_meaning,
)
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort

_DEFAULT_BUDGET = 32
# A sequence's sketch has this many numbers, from this many of its first letters.
_SKETCH_SIZE = 256
_SKETCH_LETTERS = 20_000
# A profile's sketch holds each allele's code, modulo this prime.
_SKETCH_MODULUS = 251


class SequenceKind(Kind):
    """Strings of letters, or profiles of alleles."""

    name = "sequences"
    takes_options = ("metric", "zero_allele")
    has_text_cells = True

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        return from_json(rows, ids, columns, wanted)

    def blanked(self, objects: Dataset, codes: MissingCodes) -> np.ndarray:
        if are_profiles(objects.values):
            rows = map(codes.blanked, objects.values)
            return checked_profiles(rows, objects.ids, objects.columns)
        texts = codes.blanked(objects.values.tolist())
        return checked_sequences(texts, objects.ids)

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Pick or name the loci of profiles, and note what 0 means among them."""
        objects = self._with_loci(objects, feature_names, options)
        if are_profiles(objects.values):
            objects = replace(objects, values=with_plain_numbers(objects.values))
            return with_zero_meaning(objects, options.zero_allele)
        if options.zero_allele is not None:
            raise InvalidInputError(
                "zero_allele: it applies to allele profiles, and these are strings. "
                "Leave it out."
            )
        return objects

    def _with_loci(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Pick among named loci by `feature_names`, or name unnamed ones."""
        if feature_names is not None and objects.reading.value_columns == feature_names:
            # The file's reader has picked them already.
            return objects
        values = objects.values
        if not are_profiles(values):
            return super().for_training(objects, feature_names, options)

        if feature_names is not None and objects.columns:
            # This refuses names that are no loci, which `at_loci` would let pass.
            positions(
                feature_names,
                objects.columns,
                wanted_in="feature_names",
                offered_in="the loci of sequences",
            )
            values, _ = at_loci(objects, feature_names, "feature_names")
        n_loci = len(values[0])
        loci = checked_names(feature_names, n_loci, "feature_names", "loci")
        if not loci:
            loci = objects.columns or [f"locus {place + 1}" for place in range(n_loci)]
        return replace(objects, values=values, columns=loci)

    def screen(self, objects: Dataset) -> Dataset:
        if are_profiles(objects.values):
            return screened_for_zeros(objects)
        return objects

    def sketch(self, objects: Dataset) -> Floats:
        """Give each object's long words or alleles, folded into a few numbers."""
        if are_profiles(objects.values):
            measure = Hamming("exact", missing=())
            folded = measure.encode(objects.values) % _SKETCH_MODULUS
            return folded.astype(np.float64)
        return np.array([_sequence_sketch(text) for text in objects.values])

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        values = objects.values
        metric = options.metric
        spelling: Spelling
        if are_profiles(values):
            if metric not in (None, Hamming.name):
                raise InvalidInputError(
                    f"metric: {metric} compares strings, and these are profiles. "
                    "Use hamming."
                )
            metric = Hamming.name
            spelling = "exact"
        else:
            spelling = find_spelling(values)

        standard: Edit | Hamming
        if metric == Hamming.name:
            if are_profiles(values):
                standard = profile_measure(objects)
            else:
                standard = Hamming.for_alignments(spelling)
            check_aligned(objects, standard, like=values)
        else:
            standard = Edit(spelling)
            if metric == Edit.name:
                check_editable(objects)
        return RawCohort(
            values,
            np.arange(len(values)),
            *labelling,
            learn=partial(learn_measure, metric, standard, remembered_zero(objects)),
            default_budget=_DEFAULT_BUDGET,
        )


def _sequence_sketch(text: str) -> Floats:
    features = word_features(text[:_SKETCH_LETTERS].upper(), ["long"])
    return np.asarray(features.reshape(-1, _SKETCH_SIZE).sum(axis=0))


KIND = SequenceKind()
