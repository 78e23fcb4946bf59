"""Reads abundances, and makes them a cohort."""

import re
from collections.abc import Sequence

import numpy as np

from protolvq.dataset.ids import names_patients, positions
from protolvq.dataset.leaks import giveaway_warnings
from protolvq.dataset.objects import Dataset, Labelling, numbered
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted
from protolvq.dataset.runtime import Runtime
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import Source
from protolvq.kinds.abundances.counts import check_counts, count_objects, taxon_names
from protolvq.kinds.abundances.space import AbundanceCohort, as_shares, tidied
from protolvq.kinds.base import Kind

_CLINICAL = re.compile(r"age|sex|gender|bmi|weight|height|batch|site|depth|reads|day|week|time|visit", re.I)


class AbundanceKind(Kind):
    """Counts or shares of taxa, at any depth."""

    name = "abundances"
    is_table = True

    def from_rows(
        self, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Dataset:
        return count_objects(rows, ids, columns)

    def from_file(self, source: Source) -> Dataset:
        from protolvq.kinds.abundances.files import read_abundances

        return read_abundances(source)

    def for_training(self, objects: Dataset, feature_names: list[str] | None) -> None:
        names, width = objects.columns, objects.values.shape[1]
        if feature_names is not None:
            given = taxon_names(feature_names, len(feature_names) if names else width, "feature_names")
            if names:
                objects.values = objects.values[:, positions(given, names, "feature_names", f"the taxa of {self.name}")]
            names = given
        objects.values, objects.columns, notes = tidied(objects, names or numbered(width))
        objects.reading.left_out += notes

    def cautions(self, objects: Dataset) -> list[str]:
        shares, labels = as_shares(objects.values), objects.text["label"]
        warnings = giveaway_warnings(shares, objects.columns or [], labels)
        if facts := [name for name in objects.columns or () if _CLINICAL.fullmatch(name) or names_patients(name)]:
            warnings.append(
                f"{listing(facts)} was counted as a taxon. If it is none, move it to the labels file, and name it in "
                "covariate_columns (--covariate) or group_column (--group-column)."
            )
        if giveaway_warnings(objects.values.sum(axis=1, keepdims=True).round(), ["depth"], labels):
            warnings.append(
                "The samples' depth alone tells the classes apart. Deeper samples show more rare taxa, so the model "
                "may learn how each class was sequenced. Rarefy the samples to one depth."
            )
        return warnings

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions, runtime: Runtime
    ) -> AbundanceCohort:
        check_counts(objects.values, objects.ids, objects.columns)
        size, width = objects.values.shape
        if width < 2:
            raise InvalidInputError(f"{self.name}: there is one taxon, whose share is always 1. Send the whole table.")
        names = objects.columns or numbered(width)
        return AbundanceCohort(as_shares(objects.values), np.arange(size), *labelling, names, options.metric, None)


KIND = AbundanceKind()
