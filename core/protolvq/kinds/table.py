"""The table of kinds of input, and their request fields."""

from collections.abc import Collection, Sequence
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, checked_names
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import Source, naming
from protolvq.kinds.base import Kind
from protolvq.kinds.matrix.space import MATRIX
from protolvq.measures.metrics import METRICS, check_suits
from protolvq.measures.space import ModelNames, Space

# Each kind's folder. Named rather than imported, so that a process loads only the kinds that it meets.
KINDS = {
    "dissimilarities": "matrix",
    "vectors": "vectors",
    "abundances": "abundances",
    "records": "records",
    "series": "series",
    "sequences": "sequences",
    "spectra": "spectra",
}

if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[*KINDS]

# Otherwise a large matrix of text would make an error object for every cell.
FAIL_FAST = Field(fail_fast=True)
_IN_ORDER = Field(union_mode="left_to_right")
Ids = Annotated[list[str | int], FAIL_FAST]
Arrays = Annotated[list[Annotated[list[float | None], FAIL_FAST]], FAIL_FAST]
KeyedRows = Annotated[list[dict[str, JsonValue]], FAIL_FAST]
CellRows = Annotated[list[Annotated[list[str | bool | int | float | None], FAIL_FAST]], FAIL_FAST]
NumberRows = Annotated[Arrays | KeyedRows | None, _IN_ORDER]
RecordRows = Annotated[KeyedRows | CellRows | None, _IN_ORDER]


class Inputs(BaseModel):
    """The fields that carry objects. Unknown fields are refused, and nothing is coerced from another type."""

    model_config = ConfigDict(extra="forbid", strict=True)

    dissimilarities: NumberRows = Field(
        None, description="Row i, column j is from object i to prototype j; arrays, or objects keyed by id"
    )
    vectors: NumberRows = Field(None, description="Arrays, or objects keyed by feature name; null is a missing value")
    abundances: NumberRows = Field(None, description="Counts or shares; arrays, or objects keyed by taxon")
    records: RecordRows = Field(None, description="Objects of numbers, text, booleans and nulls")
    series: Annotated[Arrays | Annotated[list[Arrays], FAIL_FAST] | None, _IN_ORDER] = Field(
        None, description="For each object a list of numbers, or a list of channels"
    )
    sequences: Annotated[Annotated[list[str], FAIL_FAST] | CellRows | KeyedRows | None, _IN_ORDER] = Field(
        None, description="Strings; or allele profiles, one entry per locus"
    )
    spectra: Annotated[
        Annotated[list[dict[str, Annotated[list[float], FAIL_FAST]]], FAIL_FAST] | Arrays | None, _IN_ORDER
    ] = Field(None, description='For each object {"mz": [...], "intensity": [...]}; or arrays, with the m/z in columns')
    covariates: Annotated[KeyedRows | dict[str, dict[str, JsonValue]] | None, _IN_ORDER] = Field(
        None, description="Further facts about the same objects, as records: in row order, or keyed by id"
    )
    covariate_columns: list[str] | None = Field(
        None, description="The covariates to use, among the columns of the covariates file or else the labels file"
    )
    columns: Ids | None = Field(None, description="Names the columns of arrays")
    ids: Ids | None = None
    id_column: str | None = Field(None, description="Uploads only")
    in_order: bool = Field(False, description="Says that files with ids on one side only list the objects in one order")
    value_column: str | None = Field(None, description="Uploads only: the column that holds a list of pairs' values")

    def kind(self, files: Collection[str] = ()) -> str:
        """Tell which one kind of input the request holds, in its fields or its files."""
        return only_kind([kind for kind in KINDS if getattr(self, kind) is not None or kind in files])

    def count_rows(self) -> int:
        """Count the objects that stand in the request's own fields."""
        return sum(len(getattr(self, kind) or ()) for kind in KINDS)

    def known_ids(self, labels: object) -> set[str]:
        """Give the ids that keyed labels, or else `ids`, name. They tell a file's rows from its columns."""
        return set(map(str, labels if isinstance(labels, dict) else self.ids or ()))

    def add_covariates(self, objects: Dataset, source: Source, required: list[str] | None = None) -> None:
        """Join the request's covariates to its objects. `required` names those of a trained model."""
        if required or self.covariates is not None or self.covariate_columns or "covariates" in source.files:
            from protolvq.kinds.records.covariates import attach_covariates

            attach_covariates(objects, source, self.covariates, self.covariate_columns, required=required)

    def objects(self, kind: Kind, source: Source, wanted: Wanted | None = None) -> Dataset:
        """Read the request's objects, from its field or from its file."""
        if kind.name in source.files:
            objects = self._from_file(kind, source)
        elif "ids" in source.files:
            raise InvalidInputError("ids: a file of ids goes with a file of data. Put the ids in options instead.")
        else:
            rows: Sequence[object] = getattr(self, kind.name)
            objects = kind.from_rows(rows, checked_names(self.ids, len(rows), "ids", "rows"), self.columns, wanted)
        if source.missing_values:
            kind.blank(objects, MissingCodes(source.missing_values))
        return objects

    def _from_file(self, kind: Kind, source: Source) -> Dataset:
        from protolvq.io.joining import attach_ids

        with naming(kind.name):
            objects = kind.from_file(source)
        attach_ids(objects, source, self.ids)
        if self.columns is not None:
            given = checked_names(self.columns, objects.values.shape[-1], "columns", "values per row")
            if objects.columns and given != objects.columns:
                raise InvalidInputError(
                    f"columns: the {kind.name} file names its own columns, and differently. Leave one out."
                )
            objects.columns = given
        return objects


def only_kind(found: Collection[str]) -> str:
    """Give the one kind among the names that a request holds."""
    if len(kinds := [kind for kind in KINDS if kind in found]) != 1:
        *others, last = KINDS
        raise InvalidInputError(f"Send exactly one of {', '.join(others)} and {last}.")
    return kinds[0]


@cache
def find_kind(name: str) -> Kind:
    """Give the kind of input that a request field holds, or for "objects" that of a caller's own function."""
    found: Kind = resolve_name(
        "protolvq.kinds.functions:KIND" if name == "objects" else f"protolvq.kinds.{KINDS[name]}.kind:KIND"
    )
    return found


def kind_for_metric(metric: object, kind: str | None = None) -> Kind:
    """Tell from an estimator's `kind`, or else from its `metric`, what its X holds."""
    if kind is not None and kind not in KINDS:
        raise InvalidInputError(f"kind: {quoted(kind)} is unknown. Use {', '.join(KINDS)}.")
    if callable(metric) or metric == "precomputed":
        return find_kind("objects" if callable(metric) else MATRIX.kind)
    if metric is not None and (not isinstance(metric, str) or metric not in METRICS):
        raise InvalidInputError(f"metric: {quoted(metric)} is unknown. Use precomputed, {', '.join(METRICS)}.")
    check_suits(metric, kind := kind or METRICS[metric or "euclidean"].kinds[0])
    return find_kind(kind)


def receivers(own: Space) -> dict[str, Space]:
    """Give the kinds that a model takes, each with the space that measures it: its own first."""
    return {own.kind: own} | ({} if own.kind == MATRIX.kind else {MATRIX.kind: MATRIX})


def receiver(own: Space, kind: str, names: ModelNames) -> Space:
    """Give the space that measures this kind of input for a model, or refuse the kind."""
    if kind == own.kind:
        return own
    if (found := receivers(own).get(kind)) is None:
        origin = "a matrix, so it takes" if own.is_pairwise else f"{own.kind}, so it takes those, or"
        raise InvalidInputError(
            f"{kind}: {names.ref} was trained on {origin} dissimilarities to its prototypes. "
            f"GET /models/{names.ref}/prototypes lists them."
        )
    return found
