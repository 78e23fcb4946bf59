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
from protolvq.kinds.sequences.alleles import checked_profiles, checked_sequences
from protolvq.kinds.sequences.measures import Edit, Hamming
from protolvq.kinds.sequences.reading import (
    at_loci,
    check_aligned,
    check_editable,
    from_json,
)
from protolvq.kinds.sequences.space import are_profiles, learn_measure
from protolvq.kinds.sequences.spelling import Spelling, find_spelling
from protolvq.kinds.sequences.words import word_features
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort


class SequenceKind(Kind):
    """Strings of letters, or profiles of alleles."""

    name = "sequences"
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
            return checked_profiles(
                map(codes.blanked, objects.values), objects.ids, objects.columns
            )
        return checked_sequences(codes.blanked(objects.values.tolist()), objects.ids)

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        if feature_names is not None and objects.reading.value_columns == feature_names:
            return objects
        if not are_profiles(values := objects.values):
            return super().for_training(objects, feature_names, options)
        if feature_names is not None and objects.columns:
            positions(
                feature_names, objects.columns, "feature_names", "the loci of sequences"
            )
            values = at_loci(objects, feature_names, "feature_names")[0]
        loci = (
            checked_names(feature_names, len(values[0]), "feature_names", "loci")
            or objects.columns
        )
        return replace(
            objects,
            values=values,
            columns=loci or [f"locus {at + 1}" for at in range(len(values[0]))],
        )

    def screen(self, objects: Dataset) -> Dataset:
        values = objects.values
        if (
            are_profiles(values)
            and Hamming.fit(values, "exact").missing
            and any("0" in each for each in values)
        ):
            return objects.noting(
                [
                    "The allele 0 counts as a missing locus, as in typing schemes. If it is an allele, rename it."
                ]
            )
        return objects

    def sketch(self, objects: Dataset) -> Floats:
        """Long words or alleles, folded into a few numbers."""
        if are_profiles(objects.values):
            return (Hamming("exact", ()).encode(objects.values) % 251).astype(
                np.float64
            )
        return np.array(
            [
                word_features(text[:20_000].upper(), ["long"])
                .reshape(-1, 256)
                .sum(axis=0)
                for text in objects.values
            ]
        )

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        values, metric = objects.values, options.metric
        if are_profiles(values) and metric not in (None, Hamming.name):
            raise InvalidInputError(
                f"metric: {metric} compares strings, and these are profiles. Use hamming."
            )
        spelling: Spelling = "exact" if are_profiles(values) else find_spelling(values)
        standard: Edit | Hamming = Edit(spelling)
        if are_profiles(values) or metric == Hamming.name:
            metric, standard = Hamming.name, Hamming.fit(values, spelling)
            check_aligned(objects, standard, values)
        elif metric == Edit.name:
            check_editable(objects)
        return RawCohort(
            values,
            np.arange(len(values)),
            *labelling,
            partial(learn_measure, metric, standard),
            default_budget=32,
        )


KIND = SequenceKind()
