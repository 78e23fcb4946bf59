"""The table of algorithms.

Each one's parameters are typed once here, for the estimators and the service alike.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, ValidationError

from protolvq.dataset.options import MeasureOptions, Params
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.table import KINDS
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import ModelFamily

Count = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(gt=0, le=1)]
Auto = Literal["auto"]
RequiredFeatures = Annotated[
    list[str] | None,
    Field(max_length=1000, description="Markers that a panel or a card must hold"),
]

CARD_MARKERS = 16
# No more fit on one sheet.
_MOST_CARD_MARKERS = 32


class MedianGLVQParams(Params):
    """The parameters of `median-glvq`."""

    prototypes_per_class: Count | dict[str, Count] = Field(
        1, description="One number, or one for each class"
    )


class MedianROCParams(MedianGLVQParams):
    """The parameters of `mroc-lvq`."""

    sigma: Annotated[float, Field(ge=1e-9, le=1e3)] | Auto = Field(
        "auto", description="The sigmoid's width"
    )
    solver: Literal["swap", "gem"] = "swap"


class BudgetParams(Params):
    """The parameters of algorithms that have a budget of prototypes."""

    max_prototypes: Count | None = Field(
        None,
        description="16; 12 for a panel, and 32 for abundances, records, "
        "series and sequences; "
        "or three per class where that is more",
    )


class SoftMedianParams(BudgetParams):
    """The parameters of `soft-median`."""

    prototypes_per_class: Count | dict[str, Count] | None = Field(
        None,
        description="Fixes each class's share; by default the search "
        "divides `max_prototypes`",
    )


class PanelParams(SoftMedianParams):
    """The parameters of `panel` and `auto`."""

    max_features: Count | None = Field(
        None, description="Of a panel: 64, or eight per class where that is more"
    )
    required_features: RequiredFeatures = None


class CardParams(Params):
    """The parameters of `card`."""

    max_features: int = Field(CARD_MARKERS, ge=1, le=_MOST_CARD_MARKERS)
    required_features: RequiredFeatures = None


class SNPCParams(Params):
    """The parameters of `snpc`."""

    prototypes_per_class: Count | dict[str, Count] | Auto = "auto"
    epochs: Count | Auto = Field(
        "auto", description="`auto` stops early, on inner folds"
    )
    learning_rate: Rate = 0.2
    window: Annotated[float, Field(ge=0, lt=0.25)] = Field(
        1e-3, description="Smaller updates are skipped"
    )


class FSNPCParams(SNPCParams):
    """The parameters of `fsnpc`."""

    label_rate: Rate = 0.05


class FSNPCRParams(FSNPCParams):
    """The parameters of `fsnpc-r`."""

    relevance: Literal["global", "local"] = "local"
    relevance_rate: Rate | Auto = "auto"


class DescentParams(Params):
    """The parameters of every GLVQ with free prototypes."""

    prototypes_per_class: Count | dict[str, Count] | Auto = Field(
        1, description="`auto` chooses on inner folds"
    )
    epochs: Count | Auto = Field(20, description="`auto` chooses on inner folds")
    learning_rate: Rate = Field(
        0.15, description="The prototypes' first step, as a share of their spread"
    )


class GLVQParams(DescentParams):
    """The parameters of `glvq`."""

    relevance: Literal["global", "local"] | None = Field(
        None, description="Learns a weight for each feature"
    )
    relevance_rate: Rate = 0.05


class SNGParams(GLVQParams):
    """The parameters of `sng`."""

    prototypes_per_class: Count | dict[str, Count] | Auto = Field(
        "auto", description="`auto` chooses on inner folds"
    )


class GMLVQParams(DescentParams):
    """The parameters of `gmlvq`."""

    rank: Count | Auto = Field(
        "auto", description="The projection's number of dimensions"
    )
    relevance_rate: Rate = 0.07


class RelationalGLVQParams(BudgetParams):
    """The parameters of `relational-glvq`."""

    prototypes_per_class: Count | dict[str, Count] = Field(
        1,
        description="Mixtures, which draw on at most `max_prototypes` "
        "training objects in all",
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
        Its function, as "module:name" within this package. That takes those parameters
        and a cohort, and returns the `ModelFamily` to try. It is named rather than
        imported, so that checking a request does not import numba.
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

    def candidates(self, params: Params, cohort: MeasuredCohort) -> list[ModelFamily]:
        """List the families to try on this cohort, the preferred one first."""
        find: Callable[[Params, MeasuredCohort], ModelFamily | list[ModelFamily]]
        find = resolve_name(f"protolvq.prototypes.{self.function}")
        families = find(params, cohort)
        return families if isinstance(families, list) else [families]


_NUMERIC = tuple(name for name, entry in KINDS.items() if entry.has_vectors)
_WITH_MARKERS = tuple(name for name, entry in KINDS.items() if entry.has_panel)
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
        SNPCParams,
        "fuzzy.snpc:candidates",
        kinds=_NUMERIC,
        metric="sqeuclidean",
        takes_votes=True,
    ),
    "fsnpc": AlgorithmEntry(
        FSNPCParams,
        "fuzzy.snpc:candidates",
        kinds=_NUMERIC,
        metric="sqeuclidean",
        takes_votes=True,
    ),
    "fsnpc-r": AlgorithmEntry(
        FSNPCRParams,
        "fuzzy.snpc:candidates",
        kinds=_NUMERIC,
        metric="sqeuclidean",
        takes_votes=True,
    ),
    "sng": AlgorithmEntry(
        SNGParams, "glvq.free:candidates", kinds=_NUMERIC, metric="sqeuclidean"
    ),
    "glvq": AlgorithmEntry(
        GLVQParams, "glvq.free:candidates", kinds=_NUMERIC, metric="sqeuclidean"
    ),
    "gmlvq": AlgorithmEntry(
        GMLVQParams, "glvq.free:candidates", kinds=_NUMERIC, metric="sqeuclidean"
    ),
    "relational-glvq": AlgorithmEntry(
        RelationalGLVQParams, "glvq.relational:candidates"
    ),
    "panel": AlgorithmEntry(
        PanelParams,
        "distilled:panels",
        kinds=_WITH_MARKERS,
        scored_by="responsibility",
        takes_votes=True,
    ),
    "card": AlgorithmEntry(
        CardParams,
        "distilled:cards",
        kinds=_WITH_MARKERS,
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
    needed = ALGORITHMS[algorithm].kinds
    if kind not in needed:
        others = [name for name, entry in ALGORITHMS.items() if kind in entry.kinds]
        raise InvalidInputError(
            f"algorithm: {algorithm} needs {' or '.join(needed)}. "
            f"For {kind} leave it to the default, or use {', '.join(others)}."
        )


def check_panel_metric(params: Mapping[str, object], metric: object) -> None:
    """Refuse a metric beside those parameters of `auto` that ask for markers."""
    for name in ("max_features", "required_features"):
        if params.get(name) and metric is not None:
            raise InvalidInputError(
                f"metric: {name} asks for a panel, which learns its own measure. "
                "Leave out one of the two."
            )


def with_own_metric(algorithm: Algorithm, options: MeasureOptions) -> MeasureOptions:
    """Put in the measure that an algorithm brings, and refuse a request for another."""
    if algorithm in ("panel", "card") and options.metric is not None:
        raise InvalidInputError(
            f"metric: a {algorithm} learns its own measure. Leave metric out, or "
            "choose the algorithm auto."
        )
    own_metric = ALGORITHMS[algorithm].metric
    if own_metric is None:
        return options
    if options.metric not in (None, own_metric):
        every_kind = tuple(KINDS)
        others = [
            name for name, entry in ALGORITHMS.items() if entry.kinds == every_kind
        ]
        raise InvalidInputError(
            f"metric: {algorithm} uses its own weighted squared distance. "
            f"Leave metric out, or choose {', '.join(others)}."
        )
    return replace(options, metric=own_metric)


def parse_params(algorithm: Algorithm, values: Mapping[str, object]) -> Params:
    """Check an algorithm's parameters, and fill in its defaults."""
    try:
        return PARAMS[algorithm].model_validate(values)
    except ValidationError as error:
        problems = error.errors()
    name = problems[0]["loc"][0]
    if problems[0]["type"] == "extra_forbidden":
        raise InvalidInputError(_unknown_option(algorithm, name))
    # A parameter of several types fails once for each.
    reasons = [problem["msg"] for problem in problems if problem["loc"][0] == name]
    either = ", or: ".join(dict.fromkeys(reasons))
    value = quoted(values[str(name)])
    raise InvalidInputError(f"params.{name}: {value} is not allowed. {either}.")


def _unknown_option(algorithm: Algorithm, name: object) -> str:
    """Say what options an algorithm has, and which algorithms have this one."""
    known = ", ".join(PARAMS[algorithm].model_fields)
    message = (
        f"params: {algorithm} has no option {quoted(name)}. Its options are {known}."
    )
    owners = [other for other, params in PARAMS.items() if name in params.model_fields]
    if owners:
        message += (
            f" It is an option of {', '.join(owners)}: name one of those in "
            "algorithm (--algorithm)."
        )
    return message
