"""The families of models that `auto` can try. A kind declares some for its cohort.

Each input's families, in order of preference:

a matrix, the caller's function, or any standard metric not named below
    SOFT_VOTE, JOINT_VOTE, NEAREST. This is the default of `MeasuredCohort`.
vectors under a Euclidean metric
    LIKELIHOOD, SOFT_VOTE, FSNPC_R, JOINT_VOTE, NEAREST; and with over five features,
    PANEL. See `kinds/vectors/`.
spectra; abundances and records unless the request names a `metric`
    PANEL.
series and sequences under a learned embedding, with plain labels
    SEVERAL_NEAREST. See `measures/learning.py`.
"""

from enum import Enum, auto


class FamilyName(Enum):
    """A family of models. `prototypes/auto.py` gives each one's settings."""

    LIKELIHOOD = auto()
    """One free prototype for each class, placed by maximum likelihood."""
    SOFT_VOTE = auto()
    """Training objects as prototypes, each with a weighted vote: soft-median."""
    FSNPC_R = auto()
    """The fuzzy paper's free prototypes, with learned relevances."""
    JOINT_VOTE = auto()
    """soft-median's joint style, whose prototypes vote together."""
    NEAREST = auto()
    """Median ROC-LVQ, usually with one prototype for each class."""
    SEVERAL_NEAREST = auto()
    """Median ROC-LVQ with up to three prototypes for each class."""
    PANEL = auto()
    """A few real cases with relevances over a short list of markers, or a card."""


Families = tuple[FamilyName, ...]
"""In order of preference: a later one must do better, as `learn/choice.py` says."""

MEDIAN_FAMILIES: Families = (
    FamilyName.SOFT_VOTE,
    FamilyName.JOINT_VOTE,
    FamilyName.NEAREST,
)
"""These need only dissimilarities, so they suit any measure."""
PANEL_ONLY: Families = (FamilyName.PANEL,)


def panel_unless(metric: str | None) -> Families:
    """Give a panel, which learns its own measure, unless a request names a `metric`."""
    return PANEL_ONLY if metric is None else MEDIAN_FAMILIES
