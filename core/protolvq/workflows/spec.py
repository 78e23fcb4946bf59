"""A checked training request.

The service's queued jobs outlive upgrades, so this is a stored format. Each version
only adds fields and kinds of input to the one before.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import orjson
from pydantic import BaseModel, JsonValue

from protolvq.dataset.cells import record_objects
from protolvq.dataset.dictionary import Column, Dictionary
from protolvq.dataset.follow_up import Endpoint, FollowUp
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.reading import Reading
from protolvq.errors import quoted
from protolvq.kinds.inputs import KindName, find_kind
from protolvq.learn.covariates import covariate_table
from protolvq.learn.recipe import Recipe
from protolvq.measures.cohort import Cohort
from protolvq.prototypes.table import parse_params
from protolvq.workflows.requests import TrainOptions

CHUNK_BYTES = 8 << 20
# How a job of version 3 told its sender what it would take for a gap.
_GUESSED_CODE = re.compile(
    r"In (?P<name>.+), (?P<code>\S+) lies far from all other values, and was read as"
)
StorageType = Literal["float32", "float64", "json"]


class TrainingSpec(BaseModel):
    """All that training needs, except the objects' values, which are stored apart.

    Attributes
    ----------
    shape, dtype
        Of those values.
    columns : list of str or None
        The values' columns.
    feature_names : list of str or None
        The names that the model keeps.
    positive : int
        The positive class's place in `classes`.
    labels, groups : list of int
        Codes, one for each object.
    samples : list of str or None
        Each object's sample, where replicates were labelled together.
    masses : list or None
        Objects x classes votes times weights, where labels are not plain.
    endpoint, times, ends
        The event and the horizon, and each patient's follow-up as in `FollowUp`.
    picked, preparation
        As in `Dataset`.
    unused_places : tuple of int
        Where the columns stood that screening left out.
    dictionary : list of Column
        What every column of the request means.
    covariate_dictionary : list of Column
        The covariates' entries. One may share its name with a column in another role.
    ignored : list of Column
        The columns that new objects may hold too, and that are then left out again.
    options : TrainOptions
        With every default filled in.
    """

    format_version: Literal[1, 2, 3, 4] = 4
    kind: KindName
    shape: tuple[int, ...]
    dtype: StorageType
    ids: list[str]
    ids_generated: bool
    columns: list[str] | None = None
    feature_names: list[str] | None
    classes: list[str]
    positive: int
    labels: list[int]
    groups: list[int] | None
    samples: list[str] | None = None
    covariate_names: list[str] | None = None
    covariates: list[list[JsonValue]] | None = None
    sites: list[str] | None = None
    masses: list[list[float]] | None = None
    endpoint: Endpoint | None = None
    times: list[float] | None = None
    ends: list[int] | None = None
    picked: list[str] | None = None
    preparation: dict[str, JsonValue] | None = None
    unused_places: tuple[int, ...] = ()
    dictionary: list[Column] = []
    covariate_dictionary: list[Column] = []
    ignored: list[Column] = []
    options: TrainOptions
    data_sha256: str = ""
    warnings: list[str] = []
    reading: Reading | None = None

    def _dictionary(self, columns: list[Column], names: list[str] | None) -> Dictionary:
        """Give a table's entries. Before version 4, options and warnings held them."""
        if self.format_version >= 4:
            return Dictionary(tuple(columns))
        entries = [
            Column(name=name, type="category", usual_gaps=True)
            for name in self.options.categorical or ()
        ]
        name_of = {quoted(name): name for name in names or ()}
        for match in filter(None, map(_GUESSED_CODE.match, self.warnings)):
            if match["name"] in name_of:
                name = name_of[match["name"]]
                entries.append(
                    Column(name=name, missing=(match["code"],), usual_gaps=True)
                )
        return Dictionary.of(entries)

    def recipe(self) -> Recipe:
        """Give the algorithm and its settings."""
        options = self.options
        assert options.algorithm is not None
        params = parse_params(options.algorithm, options.all_params())
        covariates = None
        if self.covariates is not None:
            records = record_objects(
                "covariates", self.covariates, self.ids, self.covariate_names, None
            )
            dictionary = self._dictionary(self.covariate_dictionary, records.columns)
            covariates = covariate_table(replace(records, dictionary=dictionary))
        return Recipe(
            algorithm=options.algorithm,
            params=params,
            positive=self.positive,
            calibrate=options.calibrate,
            unclassified_below=options.unclassified_below,
            covariates=covariates,
        )

    def cohort(self, values: np.ndarray) -> Cohort:
        """Give the labelled objects, checked by their kind."""
        objects = Dataset(
            kind=self.kind,
            values=values,
            ids=self.ids,
            columns=self.columns or self.feature_names,
            picked=self.picked,
            preparation=self.preparation,
            dictionary=self._dictionary(self.dictionary, self.feature_names),
        )
        groups = None if self.groups is None else np.array(self.groups)
        labelling = Labelling(np.array(self.labels), tuple(self.classes), groups)
        kind = find_kind(self.kind)
        cohort = kind.cohort(objects, labelling, self.options.measure_options())
        if self.endpoint is not None:
            times = np.array(self.times)
            ends = np.array(self.ends)
            follow_up = FollowUp(times, ends, self.endpoint.horizon)
            return replace(cohort, follow_up_of_all=follow_up)
        if self.masses is None:
            return cohort
        return replace(cohort, masses_of_all=np.array(self.masses))


def storage_type(values: np.ndarray) -> StorageType:
    """Tell how values are stored: floats as their bytes, others as lines of JSON."""
    if values.dtype == object:
        return "json"
    return "float32" if values.dtype == np.float32 else "float64"


def chunks(values: np.ndarray) -> Iterator[bytes | memoryview]:
    """Give the stored bytes a few rows at a time, whatever the array's own order."""
    stored_as = storage_type(values)
    if stored_as == "json":
        for value in values:
            yield orjson.dumps(
                value,
                default=lambda array: array.tolist(),
                option=orjson.OPT_APPEND_NEWLINE,
            )
        return
    rows_per_chunk = max(1, CHUNK_BYTES // values[0].nbytes)
    for start in range(0, len(values), rows_per_chunk):
        rows = values[start : start + rows_per_chunk]
        # A view, since copying takes as long as hashing.
        yield np.ascontiguousarray(rows, stored_as).reshape(-1).view(np.uint8).data


def data_hash(spec: TrainingSpec, values: np.ndarray) -> str:
    """Give the SHA-256 of the training data.

    Optional parts count only where there are some, so that the same data keeps its
    hash in every release.
    """
    always = [spec.ids, spec.feature_names, spec.classes, spec.labels, spec.groups]
    digest = hashlib.sha256(orjson.dumps(always))
    if spec.covariates or spec.sites:
        digest.update(orjson.dumps([spec.covariate_names, spec.covariates, spec.sites]))
    picked = None if spec.picked == spec.feature_names else spec.picked
    if spec.masses or picked:
        digest.update(orjson.dumps([spec.masses, picked]))
    if spec.times:
        digest.update(orjson.dumps([spec.times, spec.ends]))
    for chunk in chunks(values):
        digest.update(chunk)
    return digest.hexdigest()
