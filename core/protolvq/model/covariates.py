"""What facts beside a sample, such as age and sex, add to the prototypes' answer."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, softmax
from protolvq.dataset.objects import Dataset
from protolvq.dataset.stored import Document
from protolvq.kinds.records.fields import Fields
from protolvq.kinds.records.schema import Schema
from protolvq.measures.description import Admitted, FeatureTerm, leading_terms
from protolvq.measures.tabular.scorer import Scorer


def log_shares(responsibilities: Floats) -> Floats:
    """Take the logarithms of responsibilities, which may have been rounded to 0."""
    return np.log(np.maximum(responsibilities, 1e-300))


@dataclass(frozen=True, eq=False)
class CovariateTerm:
    """An additive term: ln r = sample_weight * ln r_prototypes + weight * scores(covariates) + bias.

    `scorer` by itself is the model of the covariates alone. Methods take the `values` that `admit` gives.
    """

    schema: Schema
    fields: Fields
    scorer: Scorer
    sample_weight: float
    weight: float
    bias: Floats

    @property
    def names(self) -> list[str]:
        """The covariates that every new object needs."""
        return self.schema.names

    @property
    def relevances(self) -> Floats:
        """How much each covariate matters. They add up to 1."""
        return self.fields.by_column(self.scorer.relevances)

    def admit(self, covariates: Dataset) -> Admitted:
        """Code new objects' covariates, and flag unseen categories and implausible values."""
        return self.schema.admit(covariates, self.fields, self.relevances)

    def offsets(self, values: Floats) -> Floats:
        """Give objects x classes terms to add to the prototypes' weighted logits."""
        return self.weight * self.scorer.logits(self.fields.features(values)) + self.bias

    def combine(self, responsibilities: Floats, values: Floats) -> Floats:
        """Turn the prototypes' responsibilities into the whole model's."""
        return softmax(self.sample_weight * log_shares(responsibilities) + self.offsets(values))

    def alone(self, values: Floats) -> Floats:
        """Give the responsibilities of a model that has only the covariates."""
        return softmax(self.scorer.logits(self.fields.features(values)))

    def terms(self, value: Floats, label: int, rival: int) -> list[FeatureTerm]:
        """List what each covariate adds to one object's log odds of `label` against `rival`. `value` is one row."""
        terms = self.scorer.terms(self.fields.features(value)[0], label, rival)
        return leading_terms(self.names, self.relevances, self.weight * self.fields.by_column(terms))

    def rescaled(self, slope: float, shifts: Floats) -> Self:
        """Give the term whose combined responsibilities are proportional to `r ** slope * exp(shifts)`."""
        weights = self.sample_weight * slope, self.weight * slope
        return replace(self, sample_weight=weights[0], weight=weights[1], bias=self.bias * slope + shifts)

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "schema": self.schema.write(),
            "fields": self.fields.write(),
            "scorer": self.scorer.write(),
            "sample_weight": self.sample_weight,
            "weight": self.weight,
            "bias": self.bias,
        }

    @classmethod
    def read(cls, source: Document, n_classes: int) -> Self:
        """Check and open the stored form."""
        schema = Schema.read(source["schema"])
        fields = Fields.read(source["fields"], len(schema.names))
        scorer = Scorer.read(source["scorer"], len(fields.sources))
        stored.require(len(scorer.bias) == n_classes, "the covariates' classes")
        weights = (stored.number(source, name, 0, 1e12) for name in ("sample_weight", "weight"))
        return cls(schema, fields, scorer, next(weights), next(weights), stored.floats(source, "bias", (n_classes,)))
