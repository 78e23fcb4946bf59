"""A cohort by class, as a paper's first table gives it, without any patient's value."""

from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from protolvq.stored import Figures, require


class ClassSize(Figures):
    """How large one class is."""

    n: NonNegativeInt
    groups: NonNegativeInt | None = Field(description="How many groups hold this class")


class Quartiles(Figures):
    """Each is a mean of neighbouring values, and rounded."""

    lower: float
    median: float
    upper: float


class CategoryCount(Figures):
    """How many objects of a class are in one category."""

    category: str | None = Field(description="Null stands for all the rarer ones")
    n: NonNegativeInt | None = Field(
        description="Null for under 5 patients, and where `is_rest` is true"
    )
    is_rest: bool = Field(
        default=False,
        description="Whether this largest count is withheld, since it would give away "
        "a small one by subtraction",
    )


class ClassSummary(Figures):
    """One variable in one class. Under 10 patients with a value, only gaps count."""

    gaps: NonNegativeInt
    quartiles: Quartiles | None = None
    counts: list[CategoryCount] | None = None


class Variable(Figures):
    """A marker or a covariate."""

    name: str
    unit: str | None
    is_category: bool
    by_class: dict[str, ClassSummary]


class CohortTable(Figures):
    """The variables that matter most to the model come first."""

    classes: dict[str, ClassSize]
    markers: list[Variable]
    covariates: list[Variable]
    unlisted: NonNegativeInt = Field(
        description="How many further markers and covariates there are"
    )

    @model_validator(mode="after")
    def _has_every_class(self) -> Self:
        for variable in self.markers + self.covariates:
            require(variable.by_class.keys() == self.classes.keys(), "by_class")
        return self
