"""The table of algorithms, with each one's parameters, typed once for the estimators and the service alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, ValidationError

from protolvq.dataset.options import MeasureOptions, Params
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.table import KINDS
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import Candidates

Count = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(gt=0, le=1)]
Auto = Literal["auto"]


class MedianGLVQParams(Params):
    prototypes_per_class: Count | dict[str, Count] = Field(
        1, description="One number, or one for each class"
    )


class MedianROCParams(MedianGLVQParams):
    sigma: Annotated[float, Field(ge=1e-9, le=1e3)] | Auto = Field(
        "auto", description="The sigmoid's width"
    )
    solver: Literal["swap", "gem"] = "swap"


class BudgetParams(Params):
    max_prototypes: Count | None = Field(
        None,
        description="16; 12 for a panel, and 32 for series and sequences; or three per class where that is more",
    )


class SoftMedianParams(BudgetParams):
    prototypes_per_class: Count | dict[str, Count] | None = Field(
        None,
        description="Fixes each class's share; by default the search divides `max_prototypes`",
    )


class PanelParams(SoftMedianParams):
    max_features: Count | None = Field(
        None, description="Of a panel: 64, or eight per class where that is more"
    )


class SNPCParams(Params):
    prototypes_per_class: Count | dict[str, Count] | Auto = "auto"
    epochs: Count | Auto = Field(
        "auto", description="`auto` stops early, on inner folds"
    )
    learning_rate: Rate = 0.2
    window: Annotated[float, Field(ge=0, lt=0.25)] = Field(
        1e-3, description="Smaller updates are skipped"
    )


class FSNPCParams(SNPCParams):
    label_rate: Rate = 0.05


class FSNPCRParams(FSNPCParams):
    relevance: Literal["global", "local"] = "local"
    relevance_rate: Rate | Auto = "auto"


class DescentParams(Params):
    prototypes_per_class: Count | dict[str, Count] | Auto = Field(
        1, description="`auto` chooses on inner folds"
    )
    epochs: Count | Auto = Field(20, description="`auto` chooses on inner folds")
    learning_rate: Rate = Field(
        0.15, description="The prototypes' first step, as a share of their spread"
    )


class GLVQParams(DescentParams):
    relevance: Literal["global", "local"] | None = Field(
        None, description="Learns a weight for each feature"
    )
    relevance_rate: Rate = 0.05


class SNGParams(GLVQParams):
    prototypes_per_class: Count | dict[str, Count] | Auto = Field(
        "auto", description="`auto` chooses on inner folds"
    )


class GMLVQParams(DescentParams):
    rank: Count | Auto = Field(
        "auto", description="The projection's number of dimensions"
    )
    relevance_rate: Rate = 0.07


class RelationalGLVQParams(BudgetParams):
    prototypes_per_class: Count | dict[str, Count] = Field(
        1,
        description="Mixtures, which draw on at most `max_prototypes` training objects in all",
    )
    squared: bool = Field(
        False, description="Whether the dissimilarities are squared distances already"
    )


@dataclass(frozen=True)
class AlgorithmEntry:
    """One algorithm.

    Attributes
    ----------
    params : type
        Its parameters.
    function : str
        Where its function stands, which takes those parameters and a cohort, and returns the `Candidates` to try.
        It is named rather than imported, so that checking a request does not import numba.
    kinds : tuple of str
        The kinds of input that it takes.
    metric : str or None
        Set where it brings its own measure.
    scored_by : str
        What d stands for in its score.
    takes_votes : bool
        Whether it learns from uncertain labels and weights.
    """

    params: type[Params]
    function: str
    kinds: tuple[str, ...] = tuple(KINDS)
    metric: str | None = None
    scored_by: Literal["nearest", "responsibility"] = "nearest"
    takes_votes: bool = False

    def candidates(self, params: Params, cohort: MeasuredCohort) -> list[Candidates]:
        """List the settings to try on this cohort, the preferred ones first."""
        find: Callable[[Params, MeasuredCohort], Candidates | list[Candidates]]
        find = resolve_name(f"protolvq.prototypes.{self.function}")
        found = find(params, cohort)
        return found if isinstance(found, list) else [found]


_NUMERIC = tuple(name for name, entry in KINDS.items() if entry.has_vectors)
ALGORITHMS = {
    "mroc-lvq": AlgorithmEntry(MedianROCParams, "median.lvq:candidates"),
    "median-glvq": AlgorithmEntry(MedianGLVQParams, "median.lvq:candidates"),
    "soft-median": AlgorithmEntry(
        SoftMedianParams,
        "median.soft:candidates",
        scored_by="responsibility",
        takes_votes=True,
    ),
    "snpc": AlgorithmEntry(
        SNPCParams, "fuzzy.snpc:candidates", _NUMERIC, "sqeuclidean", takes_votes=True
    ),
    "fsnpc": AlgorithmEntry(
        FSNPCParams, "fuzzy.snpc:candidates", _NUMERIC, "sqeuclidean", takes_votes=True
    ),
    "fsnpc-r": AlgorithmEntry(
        FSNPCRParams, "fuzzy.snpc:candidates", _NUMERIC, "sqeuclidean", takes_votes=True
    ),
    "sng": AlgorithmEntry(SNGParams, "glvq.free:candidates", _NUMERIC, "sqeuclidean"),
    "glvq": AlgorithmEntry(GLVQParams, "glvq.free:candidates", _NUMERIC, "sqeuclidean"),
    "gmlvq": AlgorithmEntry(
        GMLVQParams, "glvq.free:candidates", _NUMERIC, "sqeuclidean"
    ),
    "relational-glvq": AlgorithmEntry(
        RelationalGLVQParams, "glvq.relational:candidates"
    ),
    "panel": AlgorithmEntry(
        PanelParams,
        "panel.search:candidates",
        tuple(name for name, entry in KINDS.items() if entry.has_panel),
        scored_by="responsibility",
        takes_votes=True,
    ),
    "auto": AlgorithmEntry(
        PanelParams, "auto:candidates", scored_by="responsibility", takes_votes=True
    ),
}
PARAMS = {name: entry.params for name, entry in ALGORITHMS.items()}

if TYPE_CHECKING:
    Algorithm = str
else:
    Algorithm = Literal[*ALGORITHMS]


def check_kind(algorithm: Algorithm, kind: str) -> None:
    """Refuse an algorithm that cannot take this kind of input."""
    if kind not in (needed := ALGORITHMS[algorithm].kinds):
        others = ", ".join(
            name for name, entry in ALGORITHMS.items() if kind in entry.kinds
        )
        raise InvalidInputError(
            f"algorithm: {algorithm} needs {' or '.join(needed)}. For {kind} use {others}."
        )


def with_own_metric(algorithm: Algorithm, options: MeasureOptions) -> MeasureOptions:
    """Put in the measure that an algorithm brings, and refuse a request for another."""
    own = ALGORITHMS[algorithm].metric
    if algorithm == "panel" and options.metric is not None:
        raise InvalidInputError(
            "metric: a panel learns its own measure. Leave metric out, or choose the algorithm auto."
        )
    if own is not None and options.metric not in (None, own):
        others = ", ".join(
            name for name, entry in ALGORITHMS.items() if entry.kinds == tuple(KINDS)
        )
        raise InvalidInputError(
            f"metric: {algorithm} uses its own weighted squared distance. Leave metric out, or choose {others}."
        )
    return replace(options, metric=own or options.metric)


def parse_params(algorithm: Algorithm, values: Mapping[str, object]) -> Params:
    """Check an algorithm's parameters, and fill in its defaults."""
    kind = PARAMS[algorithm]
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
        name = problems[0]["loc"][0]
        if problems[0]["type"] == "extra_forbidden":
            known = ", ".join(kind.model_fields)
            message = f"params: {algorithm} has no option {quoted(name)}. Its options are {known}."
            if owners := [
                other for other, params in PARAMS.items() if name in params.model_fields
            ]:
                message += f" It is an option of {', '.join(owners)}: name one of those in algorithm (--algorithm)."
        else:
            reasons = dict.fromkeys(
                each["msg"] for each in problems if each["loc"][0] == name
            )
            message = f"params.{name}: {quoted(values[str(name)])} is not allowed. {', or: '.join(reasons)}."
        raise InvalidInputError(message) from None
