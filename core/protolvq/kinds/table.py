"""The table of kinds of input.

It holds all that other modules know of a kind without loading its folder.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Annotated, Any, Literal, TypedDict, get_args

from numpy.typing import ArrayLike
from pydantic import Field, JsonValue

from protolvq.errors import InvalidInputError

# Otherwise a large matrix of text would make an error object for every cell.
FAIL_FAST = Field(fail_fast=True)
Arrays = Annotated[list[Annotated[list[float | None], FAIL_FAST]], FAIL_FAST]
KeyedRows = Annotated[list[dict[str, JsonValue]], FAIL_FAST]
_Cells = Annotated[list[str | bool | int | float | None], FAIL_FAST]
CellRows = Annotated[list[_Cells], FAIL_FAST]
_Spectrum = dict[str, Annotated[list[float], FAIL_FAST]]

Data = ArrayLike | Sequence[object] | Mapping[str, object] | PathLike[str] | None
"""An array, a frame or series, a path, or lists and dictionaries as in a JSON body."""


@dataclass(frozen=True, eq=False)
class KindEntry:
    """One kind of input.

    Attributes
    ----------
    folder : str
        Its folder here, whose `kind.py` has a `KIND`. It is named, so that a process
        loads only the kinds it meets.
    rows : type
        The JSON of its request field.
    in_json, in_files : str
        What that field holds, and what an upload holds.
    metrics : tuple of str
        The metrics that a request may name. An estimator takes the first kind that has
        its metric.
    implied_by : str or None
        A metric that means this kind to an estimator, though an earlier kind has it
        too.
    marker : str
        What a report calls one of its markers.
    tensor : {"numbers", "text", "json"}
        How an object travels in the Open Inference Protocol.
    has_panel, has_vectors : bool
        Whether its prepared cohort has an `encoding` to choose a panel from, and
        whether it is a `VectorCohort`.
    is_one_per_line : bool
        Whether each line of a file is one object, so that a batch can read a large file
        in pieces.
    has_text_columns : bool
        Whether a page offers the columns of its file as labels, groups and ids.
    has_entry_form : bool
        Whether a page has a form for one object.
    """

    folder: str
    rows: Any
    in_json: str
    in_files: str
    metrics: tuple[str, ...] = ()
    implied_by: str | None = None
    marker: str = "Feature"
    tensor: Literal["numbers", "text", "json"] = "numbers"
    has_panel: bool = False
    has_vectors: bool = False
    is_one_per_line: bool = False
    has_text_columns: bool = False
    has_entry_form: bool = False


class Objects(TypedDict, total=False):
    """The table. Each name is a request's field, and a typed keyword of the client."""

    dissimilarities: Annotated[
        Data,
        KindEntry(
            folder="matrix",
            rows=Arrays | KeyedRows,
            in_json="Row i, column j is from object i to prototype j; arrays, or "
            "objects keyed by id",
            in_files="Dissimilarities between objects: a matrix, or a list of pairs",
            is_one_per_line=True,
        ),
    ]
    vectors: Annotated[
        Data,
        KindEntry(
            folder="vectors",
            rows=Arrays | KeyedRows,
            in_json="Arrays, or objects keyed by feature name; null is a missing value",
            in_files="A table of numbers, with a row for each object",
            metrics=(
                "euclidean",
                "sqeuclidean",
                "manhattan",
                "cosine",
                "correlation",
                "braycurtis",
                "jaccard",
            ),
            has_panel=True,
            has_vectors=True,
            is_one_per_line=True,
            has_text_columns=True,
            has_entry_form=True,
        ),
    ]
    abundances: Annotated[
        Data,
        KindEntry(
            folder="abundances",
            rows=Arrays | KeyedRows,
            in_json="Counts or shares; arrays, or objects keyed by taxon",
            in_files="Counts or shares of taxa: a table, BIOM, or a QIIME 2 artifact",
            metrics=("braycurtis", "jaccard", "aitchison"),
            implied_by="braycurtis",
            marker="Taxon",
            has_panel=True,
        ),
    ]
    records: Annotated[
        Data,
        KindEntry(
            folder="records",
            rows=KeyedRows | CellRows,
            in_json="Objects of numbers, text, booleans and nulls",
            in_files="Patient records: a table of numbers and categories, which may "
            "have gaps",
            metrics=("gower",),
            marker="Field",
            tensor="json",
            has_panel=True,
            is_one_per_line=True,
            has_text_columns=True,
            has_entry_form=True,
        ),
    ]
    series: Annotated[
        Data,
        KindEntry(
            folder="series",
            rows=Arrays | Annotated[list[Arrays], FAIL_FAST],
            in_json="For each object a list of numbers, or a list of channels",
            in_files="Signals over time, such as ECGs",
            metrics=("dtw", "convolution"),
            marker="Part",
            has_text_columns=True,
        ),
    ]
    sequences: Annotated[
        Data,
        KindEntry(
            folder="sequences",
            rows=Annotated[list[str], FAIL_FAST] | CellRows | KeyedRows,
            in_json="Strings; or allele profiles, one entry per locus",
            in_files="Sequences as FASTA, or a table of allele profiles",
            metrics=("edit", "kmer", "hamming"),
            marker="Word",
            tensor="text",
            has_text_columns=True,
        ),
    ]
    spectra: Annotated[
        Data,
        KindEntry(
            folder="spectra",
            rows=Annotated[list[_Spectrum], FAIL_FAST] | Arrays,
            in_json='For each object {"mz": [...], "intensity": [...]}; or arrays, '
            "with the m/z in columns",
            in_files="Mass spectra: mzML, mzXML, text, or a zip or tar of those or of "
            "Bruker folders",
            marker="Peak",
            tensor="json",
            has_panel=True,
            has_vectors=True,
        ),
    ]


KINDS: dict[str, KindEntry] = {
    name: get_args(hint)[1] for name, hint in Objects.__annotations__.items()
}


def check_suits(metric: str | None, kind: str) -> None:
    """Refuse a metric that is not meant for this kind of input."""
    if metric is None:
        return
    suited = KINDS[kind].metrics
    if metric not in suited:
        others = f", or use {', '.join(suited)}" if suited else ""
        raise InvalidInputError(
            f"metric: {metric} does not suit {kind}. Leave it out{others}."
        )
