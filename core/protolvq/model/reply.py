"""The shape of an answer. It travels as plain values, and the service's schema follows from these declarations."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from protolvq.measures.description import FeatureTerm

Reason = Literal["ambiguous", "outlier", "incomplete"]


class Case(TypedDict):
    """A prototype, and how far the object is from it."""

    id: str
    label: str
    dissimilarity: Annotated[float | None, Field(description="Null where a partial row lacks it")]


class PrototypeTerm(Case):
    """One prototype's part in an answer."""

    share: Annotated[float, Field(description="This prototype's part of the whole vote")]
    contribution: Annotated[float, Field(description="Positive speaks for the label, negative for the runner-up")]


class Explanation(TypedDict):
    """Why an object got its label rather than the runner-up. A kind of input may add fields of its own."""

    against: Annotated[str, Field(description="The runner-up class")]
    log_odds: Annotated[float, Field(description="The logarithm of the label's responsibility over the runner-up's")]
    cases: Annotated[list[Case], Field(description="The nearest prototypes, nearest first")]
    features: list[FeatureTerm] | None
    features_are: Annotated[str | None, Field(description="What the features' contributions are")]
    prototypes: list[PrototypeTerm]
    covariates: NotRequired[list[FeatureTerm]]
    baseline: NotRequired[Annotated[float, Field(description="With the contributions and `rest`, it makes `log_odds`")]]
    rest: NotRequired[Annotated[float, Field(description="The contributions that are not listed")]]


class Answer(TypedDict):
    """The answer for one object."""

    id: str
    label: str
    score: Annotated[float | None, Field(description="mu(+|x); null where there is no positive class")]
    scores: dict[str, float]
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None
    reason_detail: Annotated[str | None, Field(description="For an outlier, the check that it failed")]
    nearest_prototype: str
    prediction_set: NotRequired[Annotated[list[str], Field(description="Only from a model with `coverage`")]]
    settled: NotRequired[Annotated[bool, Field(description="With `partial`: measuring more is unlikely to change it")]]
    next_prototype: NotRequired[Annotated[str | None, Field(description="With `partial`: the one to measure next")]]
    measured: NotRequired[Annotated[int, Field(description="With `partial`: how many dissimilarities were given")]]
    explanation: NotRequired[Explanation]


class GroupAnswer(TypedDict):
    """The answer for one patient, from all of that patient's samples."""

    id: str
    n: int
    label: str
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None


class Reply(TypedDict):
    """The answers to one request."""

    model: str
    classes: list[str]
    positive_class: str | None
    threshold: float | None
    predictions: list[Answer]
    warnings: list[str]
    groups: NotRequired[list[GroupAnswer]]
