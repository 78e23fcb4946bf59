"""A request about new objects."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from protolvq.answering.dictionary import in_models_codes
from protolvq.answering.target import Target
from protolvq.dataset.decoding import with_coded_gaps
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import NOTHING_READ
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError
from protolvq.io.source import NO_LIMITS, FileLimits, Files, Source
from protolvq.kinds.inputs import Ids, Inputs, find_kind
from protolvq.kinds.table import FAIL_FAST
from protolvq.measures.space import ModelNames, Space
from protolvq.model.bundle import Bundle
from protolvq.stored import Share

Label = str | bool | int | float
Labels = Annotated[list[Label | None], FAIL_FAST] | dict[str, Label | None]
Totals = Annotated[list[float | None], FAIL_FAST] | dict[str, float | None]

# How many features and cases an explanation lists for `"explain": true`.
_DEFAULT_ENTRIES = 10
_ABUNDANCES = "abundances"


class NewObjects(Inputs):
    """Objects for a trained model."""

    unclassified_below: Share | None = None
    groups: Labels | None = Field(None, description="Each row's patient")
    group_column: str | None = Field(None, description="Uploads only")
    totals: Totals | None = Field(
        None,
        description="Each sample's total in the units of its abundances, so that the "
        "model's own taxa are enough: in row order, or keyed by id",
    )
    total_column: str | None = Field(
        None, description="The column or row that holds the totals"
    )

    def roles(self) -> dict[str, str | None]:
        """Give the files' columns that are no features, by their role.

        Labels are always looked for, and other roles only where they are named.
        """
        roles: dict[str, str | None] = {"label": None}
        if self.group_column is not None:
            roles["group"] = self.group_column
        if self.total_column is not None:
            roles["total"] = self.total_column
        return roles

    def given(self) -> Mapping[str, Labels | Totals | None]:
        """Give the request's own values for each role."""
        return {"group": self.groups, "total": self.totals}

    def has_totals(self) -> bool:
        """Tell whether the abundances may be only a part of each sample."""
        return self.totals is not None or self.total_column is not None

    def _check_takes_totals(self, target: Target, kind: str) -> None:
        field = "total_column" if self.totals is None else "totals"
        own_kind = target.bundle.model.input_space.kind
        if own_kind != _ABUNDANCES:
            raise InvalidInputError(
                f"{field}: it is only for models of abundances, and {target.ref} "
                f"takes {own_kind}. Leave it out."
            )
        if kind != _ABUNDANCES:
            raise InvalidInputError(
                f"{field}: it goes with abundances, and not with {kind}. Leave it out."
            )
        if self.totals is not None and self.total_column is not None:
            raise InvalidInputError("totals: send it or total_column, and not both.")

    def skips_unlabelled(self) -> bool:
        """Tell whether an object may lack its label."""
        return False

    def is_partial(self) -> bool:
        """Tell whether a row of dissimilarities may lack prototypes."""
        return False

    def _wanted(self, space: Space, names: ModelNames) -> Wanted | None:
        """Give the columns that the model reads, where it knows them by name."""
        wanted = space.wanted(names)
        if wanted is None:
            return None
        return wanted._replace(optional=self.is_partial() and space.is_pairwise)

    def read(
        self, target: Target, files: Files, limits: FileLimits = NO_LIMITS
    ) -> Dataset:
        """Read the objects, with their labels and groups, as this model needs them."""
        kind = self.kind(files)
        if self.has_totals():
            self._check_takes_totals(target, kind)
        space = target.receiver(kind)
        read = partial(self._read, target, space, files, limits)
        if not space.is_pairwise or not target.bundle.holds_cases:
            return read(target.names)
        if kind in files:
            return _read_by_either_names(target, read)
        offered = set(map(str, self.columns or ()))
        for row in self.rows():
            if isinstance(row, Mapping):
                offered.update(row)
        names = target.names_among(offered, partial=self.is_partial())
        return read(names)

    def _read(
        self,
        target: Target,
        space: Space,
        files: Files,
        limits: FileLimits,
        names: ModelNames,
    ) -> Dataset:
        bundle = target.bundle
        wanted = self._wanted(space, names)
        limits.check_count("rows", len(self.rows()), "rows")

        given = self.given()
        known_ids = self.known_ids(given.get("label")) if files else ()
        reading = bundle.reading or NOTHING_READ
        source = Source(
            files,
            self.roles(),
            id_column=self.id_column,
            remembered_id_column=bundle.id_column,
            wanted=None if wanted is None else wanted.names,
            missing_values=bundle.missing_values,
            options=space.options(),
            limits=limits,
            known_ids=known_ids,
            in_order=self.in_order,
            value_column=self.value_column,
            remembered_value_columns=reading.value_columns,
            sample_pattern=self.sample_pattern,
            remembered_sample_pattern=reading.sample_pattern,
            date_order=self.date_order,
            dictionary=bundle.dictionary,
            classes=bundle.known_labels,
            is_for_old_model=bundle.label is None,
            skips_unlabelled=self.skips_unlabelled(),
        )
        objects = self.objects(find_kind(space.kind), source, wanted)
        if self.total_column is not None:
            from protolvq.kinds.abundances.totals import with_total_column

            objects = with_total_column(objects, self.total_column)
        if bundle.dictionary and find_kind(space.kind).matches_columns:
            # Such a column would count as one more taxon.
            objects = objects.without_columns(source.unused_names())
        if bundle.unused_places:
            objects = _without_unused_columns(objects, bundle, space)

        has_groups = self.group_column or self.groups is not None
        if files or has_groups or self.has_totals() or "label" in given:
            # Imported here, since a plain request has nothing to join.
            from protolvq.io.joining import with_labels

            objects = with_labels(objects, source, given)
        if space.kind == _ABUNDANCES:
            # Imported here, since other kinds need no sparse matrices.
            from protolvq.kinds.abundances.totals import with_totals

            objects = with_totals(objects, space, source)

        term = bundle.model.covariates
        covariate_names = None if term is None else term.names
        objects = self.with_covariates(objects, source, covariate_names)
        if files:
            objects = in_models_codes(objects, source, bundle)
        if bundle.dictionary.has_codes and objects.kind == "vectors":
            objects = _with_coded_gaps(objects, bundle)
        return objects


def _read_by_either_names(
    target: Target, read: Callable[[ModelNames], Dataset]
) -> Dataset:
    """Read a file of dissimilarities, whichever names it gives the cases.

    The names tell its layout. Training ids are tried first, since a header of ids
    that are numbers would otherwise pass for an object.
    """
    by_id = target.names_of_cases(numbered=False)
    by_number = target.names_of_cases(numbered=True)
    with suppress(InvalidInputError):
        objects = read(by_id)
        has_numbered_rows = set(by_number.prototypes) <= set(objects.ids or ())
        has_id_columns = set(by_id.prototypes) <= set(objects.columns or ())
        if has_id_columns or not has_numbered_rows:
            return objects
    with suppress(InvalidInputError):
        return read(by_number)
    # This gives the refusal, in the names that the caller may know.
    return read(target.names)


def _with_coded_gaps(objects: Dataset, bundle: Bundle) -> Dataset:
    """Blank each feature's own codes for a gap. Unnamed columns stand in order."""
    names = objects.columns or bundle.feature_names or []
    if len(names) != objects.values.shape[1]:
        # Admission refuses these rows.
        return objects
    values = with_coded_gaps(objects.values, names, bundle.dictionary)
    return replace(objects, values=values)


def _without_unused_columns(objects: Dataset, bundle: Bundle, space: Space) -> Dataset:
    """Drop the columns that training left out, if rows without names hold them."""
    if objects.columns or space.is_pairwise:
        return objects
    training_width = len(bundle.feature_names or ()) + len(bundle.unused_places)
    if objects.values.shape[1:] != (training_width,):
        return objects
    values = np.delete(objects.values, bundle.unused_places, axis=1)
    return replace(objects, values=values)


class Query(NewObjects):
    """The fields of a prediction request, less the model."""

    explain: bool | Annotated[int, Field(ge=0)] | Literal["all"] = Field(
        False,
        description="Adds an explanation: true for ten entries, a number of entries, "
        'or "all"',
    )
    labels: None = Field(
        None,
        description="Uploads only: a table of ids and further columns, such as "
        "`group_column`",
    )
    row_numbers: bool | None = Field(
        None,
        description="Whether the ids only number the rows, so that the log must not "
        "keep them. Without it the service tells",
    )
    partial: bool = Field(
        False,
        description="A row of dissimilarities may lack prototypes, or hold null for "
        "them",
    )
    unavailable: Ids | None = Field(
        None, description="Prototypes that cannot be measured, and are never asked for"
    )

    @property
    def entries(self) -> int:
        """How many features and cases an explanation lists; 0 for no explanation."""
        if self.explain is True:
            return _DEFAULT_ENTRIES
        if self.explain == "all":
            return sys.maxsize
        return int(self.explain)

    def is_partial(self) -> bool:
        return self.partial
