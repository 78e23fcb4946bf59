"""The shape of an answer, as plain values. The service's schemas describe the same fields to its clients."""

from typing import Literal, NotRequired, TypedDict

from protolvq.measures.description import FeatureTerm

Reason = Literal["ambiguous", "outlier", "incomplete"]


class PrototypeTerm(TypedDict):
    """One prototype's part in an answer."""

    id: str
    label: str
    dissimilarity: float | None
    share: float
    contribution: float


class Explanation(TypedDict):
    """Why an object got its label rather than the runner-up. A kind of input may add fields of its own."""

    against: str
    prototypes: list[PrototypeTerm]
    features: list[FeatureTerm] | None
    covariates: NotRequired[list[FeatureTerm]]


class Answer(TypedDict):
    """The answer for one object."""

    id: str
    label: str
    score: float | None
    scores: dict[str, float]
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None
    reason_detail: str | None
    nearest_prototype: str
    prediction_set: NotRequired[list[str]]
    settled: NotRequired[bool]
    next_prototype: NotRequired[str | None]
    measured: NotRequired[int]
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
