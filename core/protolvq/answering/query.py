"""A request about new objects, and the model version that it is put to."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from protolvq.answering.dictionary import in_models_codes
from protolvq.dataset.decoding import with_coded_gaps
from protolvq.dataset.dictionary import UNUSED_ROLES
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import NOTHING_READ
from protolvq.dataset.rows import Wanted
from protolvq.io.source import NO_LIMITS, FileLimits, Files, Source
from protolvq.kinds.inputs import Ids, Inputs, find_kind, receiver
from protolvq.kinds.table import FAIL_FAST
from protolvq.measures.space import ModelNames, Space
from protolvq.model.bundle import Bundle
from protolvq.stored import Share

Label = str | bool | int | float
Labels = Annotated[list[Label | None], FAIL_FAST] | dict[str, Label | None]

# How many features and cases an explanation lists for `"explain": true`.
_DEFAULT_ENTRIES = 10


class Target(NamedTuple):
    """A model version, as one caller meets it.

    Attributes
    ----------
    ref : str
        What replies and messages call this version.
    pinned : bool
        Whether the caller named exactly this version.
    shows_cases : bool
        Whether the caller may see the data of the training objects that are prototypes.
    is_logged : bool
        Whether its answers are to be kept.
    """

    bundle: Bundle
    ref: str
    pinned: bool
    shows_cases: bool = True
    is_logged: bool = False

    @property
    def withholds_cases(self) -> bool:
        """Whether the prototypes are real objects, which this caller may not see."""
        return not self.shows_cases and self.bundle.model.prototype_indices is not None

    @property
    def names(self) -> ModelNames:
        """The names by which new objects are matched to the model."""
        return self.bundle.names(self.ref, pinned=self.pinned)

    def receiver(self, kind: str) -> Space:
        """Give the space that measures this kind of input for the model."""
        return receiver(self.bundle.model.input_space, kind, self.names)


class NewObjects(Inputs):
    """Objects for a trained model."""

    unclassified_below: Share | None = None
    groups: Labels | None = Field(None, description="Each row's patient")
    group_column: str | None = Field(None, description="Uploads only")

    def roles(self) -> dict[str, str | None]:
        """Give the files' columns that are no features, by their role.

        Labels are always looked for, and other roles only where they are named.
        """
        roles: dict[str, str | None] = {"label": None}
        if self.group_column is not None:
            roles["group"] = self.group_column
        return roles

    def given(self) -> Mapping[str, Labels | None]:
        """Give the request's own values for each role."""
        return {"group": self.groups}

    def skips_unlabelled(self) -> bool:
        """Tell whether an object may lack its label."""
        return False

    def _wanted(self, space: Space, target: Target) -> Wanted | None:
        """Give the columns that the model reads, where it knows them by name."""
        return space.wanted(target.names)

    def read(
        self, target: Target, files: Files, limits: FileLimits = NO_LIMITS
    ) -> Dataset:
        """Read the objects, with their labels and groups, as this model needs them."""
        bundle = target.bundle
        space = target.receiver(self.kind(files))
        wanted = self._wanted(space, target)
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
            classes=bundle.model.classes,
            is_for_old_model=bundle.label is None,
            skips_unlabelled=self.skips_unlabelled(),
        )
        objects = self.objects(find_kind(space.kind), source, wanted)
        if bundle.dictionary and find_kind(space.kind).matches_columns:
            # Such a column would count as one more taxon.
            objects = objects.without_columns(bundle.dictionary.named(*UNUSED_ROLES))
        if bundle.unused_places:
            objects = _without_unused_columns(objects, bundle, space)

        if files or self.group_column or "label" in given or self.groups is not None:
            # Imported here, since a plain request has nothing to join.
            from protolvq.io.joining import with_labels

            objects = with_labels(objects, source, given)

        term = bundle.model.covariates
        covariate_names = None if term is None else term.names
        objects = self.with_covariates(objects, source, covariate_names)
        if files:
            objects = in_models_codes(objects, source, bundle)
        if bundle.dictionary.has_codes and objects.kind == "vectors":
            objects = _with_coded_gaps(objects, bundle)
        return objects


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

    def _wanted(self, space: Space, target: Target) -> Wanted | None:
        wanted = space.wanted(target.names)
        if wanted is None:
            return None
        return wanted._replace(optional=self.partial and space.is_pairwise)
