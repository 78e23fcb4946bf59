"""Requests and replies about a trained model's evidence."""

from datetime import datetime
from typing import Annotated

from protolvq.evaluation.overlap_warnings import Verdict
from protolvq.evaluation.report_types import Figure
from protolvq.io.csv_text import Cell, as_csv
from protolvq.kinds.inputs import Ids
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.workflows.requests import Body, Coverage, Prevalence
from pydantic import BaseModel, ConfigDict, Field

from protolvq_service.schemas.csv_text import answer_cell
from protolvq_service.schemas.requests import (
    EXAMPLE_ROWS,
    REF_PATTERN,
    CohortRequest,
    Redefine,
)

MOST_COMPARED = 10


def _example(**fields: object) -> ConfigDict:
    """Give a request the example of a labelled cohort, with further `fields`."""
    cohort = {"dissimilarities": EXAMPLE_ROWS * 2, "labels": ["target", "clutter"] * 2}
    return ConfigDict(
        json_schema_extra=lambda schema: schema.update(examples=[cohort | fields])
    )


class CompareRequest(CohortRequest):
    """A labelled cohort with what each of the models needs."""

    model_config = _example(models=["example:1", "example:2"])

    models: list[Annotated[str, Field(pattern=f"^{REF_PATTERN}$")]] = Field(
        min_length=2, max_length=MOST_COMPARED
    )


class RecalibrateRequest(CohortRequest):
    """A labelled cohort from the new site.

    A field that is left out stays as it is, and is met on this cohort.
    """

    model_config = _example()

    operating_point: OperatingPoint | None = None
    coverage: Coverage | None = None
    prevalence: Prevalence | None = Field(
        None, description="The site's, where the cohort holds more cases or fewer"
    )
    redefine: Redefine = False


class SearchRequest(Body):
    """The ids to look for, as they were given in training."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": ["s1", "s3"]}]})

    ids: Ids = Field(min_length=1, max_length=10_000)


class Holding(BaseModel):
    """A version, and which of the ids it holds."""

    model: str
    aliases: list[str]
    ids: list[str]


class SearchResult(BaseModel):
    """Where the ids were found."""

    models: list[Holding] = Field(
        description="The versions that hold them as prototypes"
    )
    kept_ids: list[Holding] | None = Field(
        description="The versions that hold them through keep_ids; null below the "
        "train role"
    )
    searched: int
    warnings: list[str] = Field(
        description="Names the versions that could not be searched"
    )


class SavedEvaluation(BaseModel):
    """A kept report, in brief."""

    name: str
    model: str
    n: int
    auroc: Figure
    sensitivity: Figure
    specificity: Figure
    accuracy: Figure
    actor: str
    created_at: datetime
    files: list[str] = Field(
        default_factory=list, description="The names of the files that held the cohort"
    )
    training_overlap: Verdict | None = Field(
        default=None,
        description="Set where the figures count, or may count, objects that the model "
        "was trained or recalibrated on",
    )


class SavedEvaluations(BaseModel):
    """A version's kept reports, newest first."""

    model: str
    evaluations: list[SavedEvaluation]


class HeldOutPrediction(BaseModel):
    """One training object, predicted by the fold that left it out."""

    id: str
    true_label: str | None = Field(
        description="Null for a patient who was censored before the horizon"
    )
    label: str
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    fold: int = Field(description="Counted from 1")
    site: str | None
    wrong_in: float | None = Field(
        description="The share of the repeats in which the label was wrong"
    )

    @property
    def answer(self) -> str:
        """The label, or `unclassified`."""
        return answer_cell(self.label, is_withheld=self.unclassified)


class HeldOutPredictions(BaseModel):
    """In the order of the training data."""

    model: str
    classes: list[str]
    predictions: list[HeldOutPrediction]

    def csv(self) -> str:
        """Give a table with one row per object, and a column `p_` for each class.

        An outlier keeps its probabilities here, since the report's figures count them.
        """
        names = [
            name
            for name in HeldOutPrediction.model_fields
            if name != "responsibilities"
        ]
        names.insert(names.index("label"), "answer")
        header = [*names, *(f"p_{name}" for name in self.classes)]

        def cells(prediction: HeldOutPrediction) -> list[Cell]:
            fields = [getattr(prediction, name) for name in names]
            return [*fields, *prediction.responsibilities.values()]

        return as_csv(header, map(cells, self.predictions))
