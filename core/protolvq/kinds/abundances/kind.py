"""Reads abundances, and makes them a cohort."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import names_patients, positions
from protolvq.dataset.objects import Dataset, Labelling, numbered
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted
from protolvq.errors import InvalidInputError
from protolvq.kinds.abundances.checks import (
    AbsenceCheck,
    CommunityCheck,
    DilutionCheck,
    RestCheck,
)
from protolvq.kinds.abundances.counts import (
    as_shares,
    check_counts,
    count_objects,
    taxon_names,
    tidied,
)
from protolvq.kinds.abundances.taxa import Taxa
from protolvq.kinds.base import Kind
from protolvq.measures.checks import Check
from protolvq.measures.families import panel_unless
from protolvq.measures.space import Space
from protolvq.measures.table import TableCohort, TableSpace
from protolvq.screening.headings import names_site

if TYPE_CHECKING:
    # A process that only predicts loads no detectors.
    from protolvq.screening.policy import Described, Statements

_CLINICAL = re.compile(
    r"age|sex|gender|bmi|weight|height|batch|site|depth|reads|day|week|time|visit", re.I
)


def _is_a_fact(name: str, said: "Statements") -> bool:
    """Tell a column of numbers about the sample, which stands among the taxa."""
    stated = said.dictionary.get(name)
    if stated is not None and stated.role is not None:
        return stated.role != "feature"
    return bool(_CLINICAL.fullmatch(name)) or names_patients(name) or names_site(name)


@dataclass(frozen=True, eq=False)
class AbundanceCohort(TableCohort):
    """Training samples, whose `values` are shares."""

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        shares = self.values[self.rows]
        community = CommunityCheck.fit(shares)
        assert isinstance(space, TableSpace)
        absence = AbsenceCheck.fit(shares, space.reliance)
        if space.compared is None:
            return community, absence
        picked = cast(Taxa, space.encoding).picked
        compared = space.compared if picked is None else picked
        rest = RestCheck.fit(shares, compared)
        return rest, community, absence, DilutionCheck(absence.most_unknown)


class AbundanceKind(Kind):
    """Counts or shares of taxa, at any depth."""

    name = "abundances"
    is_table = True
    matches_columns = True

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        return count_objects(rows, ids, columns)

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Tidy the table, and let `feature_names` pick named taxa or name the others.

        Taxa that were not picked stay, since a share is of the whole sample.
        """
        width = objects.values.shape[1]
        names = objects.columns
        if feature_names is not None and not names:
            names = taxon_names(feature_names, width, "feature_names")
        values, taxa, notes = tidied(objects, names or numbered(width))

        picked = None
        if feature_names is not None and objects.columns:
            picked = taxon_names(feature_names, len(feature_names), "feature_names")
            # This refuses a name that is not among the taxa.
            positions(picked, taxa, "feature_names", f"the taxa of {self.name}")
        objects = replace(
            objects, values=values, columns=taxa, picked=picked, listed=None
        )
        return objects.with_notes(left_out=notes)

    def feature_names(self, objects: Dataset) -> list[str] | None:
        return objects.picked or objects.columns

    def describe(self, objects: Dataset, said: "Statements") -> "Described":
        from protolvq.screening.policy import describe_facts

        picked = objects.picked or ()
        facts = [
            name
            for name in objects.columns or ()
            if name not in picked and _is_a_fact(name, said)
        ]
        return describe_facts(objects, facts, "it is no taxon", said)

    def screen(self, objects: Dataset) -> Dataset:
        from protolvq.kinds.abundances.depth import check_depth
        from protolvq.screening.leaks import separation_warnings

        labels = objects.text["label"]
        check_counts(objects.values, objects.ids, objects.columns)
        warnings = separation_warnings(
            as_shares(objects.values), objects.columns or [], labels
        )
        warnings += check_depth(objects.values, labels)
        return objects.with_notes(warnings)

    def sketch(self, objects: Dataset) -> Floats:
        """Give the fourth roots of the shares."""
        return np.asarray(as_shares(objects.values) ** 0.25)

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> AbundanceCohort:
        check_counts(objects.values, objects.ids, objects.columns)
        n_samples, n_taxa = objects.values.shape
        if n_taxa < 2:
            raise InvalidInputError(
                f"{self.name}: there is one taxon, whose share is always 1. "
                "Send the whole table."
            )
        names = objects.columns or numbered(n_taxa)
        picked = None
        if objects.picked is not None and objects.picked != names:
            picked = np.flatnonzero(np.isin(names, objects.picked))
        return AbundanceCohort(
            as_shares(objects.values),
            np.arange(n_samples),
            *labelling,
            metric=options.metric or "braycurtis",
            table=Taxa(names, picked, ignores_versions=True),
            families=panel_unless(options.metric),
        )


KIND = AbundanceKind()
