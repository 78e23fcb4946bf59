"""The shape of a reply.

A reply travels as plain values, since validating them would triple the cost. These
classes describe it.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Reason = Literal["ambiguous", "outlier", "incomplete"]
# One of the classes below, as built-in values. A field that does not apply is left out.
Plain = dict[str, Any]


class Case(BaseModel):
    """A prototype, and how far the object is from it."""

    id: str
    label: str
    dissimilarity: float | None = Field(
        None,
        description="Null where a partial row lacks it. Like `share` and "
        "`contribution`, it needs the train role where the model holds the case",
    )


class PrototypeContribution(Case):
    """One prototype's part in an answer."""

    share: float | None = Field(
        None, description="This prototype's part of the whole vote"
    )
    contribution: float | None = Field(
        None, description="Positive speaks for the label, negative for the runner-up"
    )


class FeatureContribution(BaseModel):
    """One feature's part in an answer. A positive contribution speaks for the label."""

    name: str
    relevance: float
    contribution: float | None = Field(
        description="Null unless the request held the object itself"
    )
    value: JsonValue = Field(
        None,
        description="The object's own, where the contribution is part of the log odds",
    )
    points: int | None = Field(None, description="From a card: what this marker gives")


class Explanation(BaseModel):
    """Why an object got its label rather than the runner-up.

    A kind of input may add fields of its own.
    """

    model_config = ConfigDict(extra="allow")

    against: str = Field(description="The runner-up class")
    log_odds: float = Field(
        description="The logarithm of the label's responsibility over the runner-up's"
    )
    cases: list[Case] = Field(description="The nearest prototypes, nearest first")
    features: list[FeatureContribution] | None
    features_are: str | None = Field(description="What the features' contributions are")
    prototypes: list[PrototypeContribution]
    covariates: list[FeatureContribution] | None = None
    baseline: float | None = Field(
        None, description="With the contributions and `rest`, it makes `log_odds`"
    )
    rest: float | None = Field(
        None, description="The contributions that are not listed"
    )


class Prediction(BaseModel):
    """The answer for one object."""

    id: str
    label: str
    score: float | None = Field(
        description="mu(+|x); null where there is no positive class"
    )
    scores: dict[str, float]
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None
    reason_detail: str | None = Field(
        None, description="For an outlier, the check that it failed"
    )
    nearest_prototype: str
    points: int | float | None = Field(None, description="From a card: the total")
    prediction_set: list[str] | None = Field(
        None, description="Only from a model with `coverage`"
    )
    settled: bool | None = Field(
        None,
        description="With `partial`: measuring more is unlikely to change the label",
    )
    next_prototype: str | None = Field(
        None, description="With `partial`: the one most worth measuring next"
    )
    measured: int | None = Field(
        None, description="With `partial`: how many dissimilarities were given"
    )
    explanation: Explanation | None = None


class GroupPrediction(BaseModel):
    """One answer for a patient, from all of that patient's samples."""

    id: str
    n: int
    label: str
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None


class Predictions(BaseModel):
    """The answers to one request."""

    model: str
    classes: list[str]
    positive_class: str | None
    threshold: float | None
    horizon: float | None = Field(
        None,
        description="Only for a model that was trained with times. The positive "
        "class's responsibility is the risk by this time",
    )
    time_unit: str | None = Field(None, description="The horizon's, if it is known")
    predictions: list[Prediction]
    warnings: list[str] = Field(default_factory=list)
    groups: list[GroupPrediction] | None = Field(
        None, description="Only where the request had groups"
    )
