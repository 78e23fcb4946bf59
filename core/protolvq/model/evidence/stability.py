"""How far the folds' models agree with the stored one."""

from pydantic import Field

from protolvq.stored import Figures


class RelevanceRange(Figures):
    """One feature's relevance, averaged over prototypes.

    `value` is the stored model's, and `lowest` and `highest` are the folds' extremes.
    """

    name: str
    value: float
    lowest: float
    highest: float


class Stability(Figures):
    """How far the folds' models agree with the stored one.

    Each of them was trained on fewer objects.
    """

    models: int = Field(description="How many fold models were compared")
    n_prototypes: list[int] = Field(description="In each fold's model")
    regions: float = Field(
        description="Whether objects that share a nearest prototype still do in a "
        "fold's model: the mean adjusted Rand index, where 1 is always and 0 is chance"
    )
    recurrence: list[float | None] | None = Field(
        description="For each prototype, the share of the folds trained on that object "
        "that chose it too; null where prototypes are not training objects"
    )
    relevance_correlation: float | None = Field(
        description="The mean correlation of a fold's relevances with these"
    )
    relevances: list[RelevanceRange] = Field(
        description="Up to 20 features, the most relevant first"
    )
