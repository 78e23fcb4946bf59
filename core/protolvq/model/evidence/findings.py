"""What matters to a model, as seen on its training objects."""

from pydantic import BaseModel, Field

from protolvq.stored import Figures


class Finding(Figures):
    """One marker: a feature, taxon, peak, stretch, word, locus or covariate."""

    name: str
    relevance: float = Field(
        description="Its share of what speaks for the training objects' own classes"
    )
    higher_in: str | None = Field(
        description="The class in which it is highest or commonest among those objects"
    )
    level: str | None = Field(
        None, description="The category or allele that `higher_in` is about"
    )
    chosen: float | None = Field(
        None, description="The share of the folds whose panel held it too"
    )


class PanelSize(Figures):
    """How a panel of one size, or the card, did on the inner folds."""

    features: int
    prototypes: int
    auroc: float
    accuracy: float
    is_chosen: bool
    algorithm: str = "panel"
    skill: float | None = Field(
        None, description="The Brier skill with equal classes, which makes the choice"
    )
    proven_skill: float | None = Field(
        None, description="Less 2.5 standard errors of its gap to the largest panel"
    )
    needed_skill: float | None = Field(
        None, description="It can be chosen only if `proven_skill` reaches this"
    )


class Findings(BaseModel):
    """The markers that matter most come first."""

    markers: list[Finding]
    covariates: list[Finding] = []
    panel_sizes: list[PanelSize] = []
