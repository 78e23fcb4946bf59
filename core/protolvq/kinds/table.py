"""The table of kinds of input. It holds all that other modules know of a kind without loading its folder."""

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
CellRows = Annotated[
    list[Annotated[list[str | bool | int | float | None], FAIL_FAST]], FAIL_FAST
]

Data = ArrayLike | Sequence[object] | Mapping[str, object] | PathLike[str] | None
"""An array, a data frame or series, a path, or lists and dictionaries as in the JSON body."""


@dataclass(frozen=True, eq=False)
class KindEntry:
    """One kind of input.

    Attributes
    ----------
    folder : str
        Its folder here, whose `kind.py` has a `KIND`. It is named, so that a process loads only the kinds it meets.
    rows : type
        The JSON of its request field.
    in_json, in_files : str
        What that field holds, and what an upload holds.
    metrics : tuple of str
        The metrics that a request may name. An estimator takes the first kind that has its metric.
    implied_by : str or None
        A metric that means this kind to an estimator, though an earlier kind has it too.
    marker : str
        What a report calls one of its markers.
    tensor : {"numbers", "text", "json"}
        How an object travels in the Open Inference Protocol.
    has_panel, has_vectors : bool
        Whether its prepared cohort has an `encoding` to choose a panel from, and whether it is a `VectorCohort`.
    is_one_per_line : bool
        Whether each line of a file is one object, so that a batch can read a large file in pieces.
    has_text_columns : bool
        Whether a page offers the columns of its file as labels, groups and ids.
    can_be_typed : bool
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
    can_be_typed: bool = False


class Objects(TypedDict, total=False):
    """The table. Each name is a request's field, and a typed keyword of the client."""

    dissimilarities: Annotated[
        Data,
        KindEntry(
            "matrix",
            Arrays | KeyedRows,
            "Row i, column j is from object i to prototype j; arrays, or objects keyed by id",
            "Dissimilarities between objects: a matrix, or a list of pairs",
            is_one_per_line=True,
        ),
    ]
    vectors: Annotated[
        Data,
        KindEntry(
            "vectors",
            Arrays | KeyedRows,
            "Arrays, or objects keyed by feature name; null is a missing value",
            "A table of numbers, with a row for each object",
            (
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
            can_be_typed=True,
        ),
    ]
    abundances: Annotated[
        Data,
        KindEntry(
            "abundances",
            Arrays | KeyedRows,
            "Counts or shares; arrays, or objects keyed by taxon",
            "Counts or shares of taxa: a table, BIOM, or a QIIME 2 artifact",
            ("braycurtis", "jaccard", "aitchison"),
            implied_by="braycurtis",
            marker="Taxon",
            has_panel=True,
        ),
    ]
    records: Annotated[
        Data,
        KindEntry(
            "records",
            KeyedRows | CellRows,
            "Objects of numbers, text, booleans and nulls",
            "Patient records: a table of numbers and categories, which may have gaps",
            ("gower",),
            marker="Field",
            tensor="json",
            has_panel=True,
            is_one_per_line=True,
            has_text_columns=True,
            can_be_typed=True,
        ),
    ]
    series: Annotated[
        Data,
        KindEntry(
            "series",
            Arrays | Annotated[list[Arrays], FAIL_FAST],
            "For each object a list of numbers, or a list of channels",
            "Signals over time, such as ECGs",
            ("dtw", "convolution"),
            marker="Part",
            has_text_columns=True,
        ),
    ]
    sequences: Annotated[
        Data,
        KindEntry(
            "sequences",
            Annotated[list[str], FAIL_FAST] | CellRows | KeyedRows,
            "Strings; or allele profiles, one entry per locus",
            "Sequences as FASTA, or a table of allele profiles",
            ("edit", "kmer", "hamming"),
            marker="Word",
            tensor="text",
            has_text_columns=True,
        ),
    ]
    spectra: Annotated[
        Data,
        KindEntry(
            "spectra",
            Annotated[list[dict[str, Annotated[list[float], FAIL_FAST]]], FAIL_FAST]
            | Arrays,
            'For each object {"mz": [...], "intensity": [...]}; or arrays, with the m/z in columns',
            "Mass spectra: mzML, mzXML, text, or a zip or tar of those or of Bruker folders",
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
    if metric is not None and metric not in (suited := KINDS[kind].metrics):
        others = f", or use {', '.join(suited)}" if suited else ""
        raise InvalidInputError(
            f"metric: {metric} does not suit {kind}. Leave it out{others}."
        )
