"""Which learners a kind of table blends into its class scores."""

from typing import NamedTuple


class TreeStyle(NamedTuple):
    """How a forest's trees grow. Each split tries `tried_share` of the features, or else the root of their number."""

    smallest_leaf: int = 1
    tried_share: float | None = None
    random_cuts: bool = False


class Plan(NamedTuple):
    """Forests, and logistic regressions by the inverse of their penalty."""

    forests: tuple[TreeStyle, ...]
    freedoms: tuple[float, ...]
