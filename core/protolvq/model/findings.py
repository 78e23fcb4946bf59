"""What matters to a model, as seen on its training objects. The field names are part of the stored format."""

from pydantic import BaseModel, ConfigDict, Field


class Finding(BaseModel):
    """One marker: a feature, taxon, peak, stretch, word, locus or covariate."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    relevance: float = Field(description="Its share of what speaks for the training objects' own classes")
    higher_in: str | None = Field(description="The class in which it is highest or commonest among those objects")
    level: str | None = Field(None, description="The category or allele that `higher_in` is about")
    chosen: float | None = Field(None, description="The share of the folds whose panel held it too")


class PanelSize(BaseModel):
    """How a panel of one size did on the inner folds."""

    model_config = ConfigDict(allow_inf_nan=False)

    features: int
    prototypes: int
    auroc: float
    accuracy: float
    is_chosen: bool


class Findings(BaseModel):
    """The markers that matter most come first."""

    markers: list[Finding]
    covariates: list[Finding] = []
    panel_sizes: list[PanelSize] = []
