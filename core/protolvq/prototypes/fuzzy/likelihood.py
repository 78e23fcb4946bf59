"""SNPC's model with one prototype per class, fitted by penalised likelihood rather than by descent on lc.

With a shared metric, softmax(-d / width) is a multinomial logistic model, so that is fitted and its planes are
turned into prototypes. `auto` offers it because nothing steadier exists for many features and few patients.
"""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.kinds.vectors.space import VectorCohort
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.prototypes.descents import Frame
from protolvq.prototypes.fuzzy.codebook import freeze
from protolvq.prototypes.fuzzy.kernels import Codebook
from protolvq.prototypes.logistic import planes
from protolvq.runtime.context import Runtime

_PENALTIES = (3.0, 30.0, 0.3)


def candidates() -> Candidates:
    return Candidates(fit, _PENALTIES)


def _codebook(
    data: Floats, cohort: MeasuredCohort, slopes: Floats, intercepts: Floats
) -> tuple[Codebook, float]:
    """Prototypes as far apart along the slopes as the class means are, with mu = 0 on the planes' boundary."""
    means = np.array([data[members].mean(axis=0) for members in cohort.members])
    means -= means.mean(axis=0)
    stretch = float((means.T * slopes).sum() / max((slopes**2).sum(), 1e-12))
    stretch = stretch if stretch > 1e-9 else 1.0
    # Nearer together they give the same planes, so they need never lie farther apart than the data reach.
    (low, high), reach = (data.min(axis=0), data.max(axis=0)), np.ptp(slopes, axis=1)
    stretch = min(
        stretch,
        np.divide(
            high - low,
            reach,
            out=np.full(len(reach), np.inf),
            where=(high > low) & (reach > 0),
        ).min(),
    )
    # -|x - w|^2 / (2 stretch) must equal slope . x + intercept, up to a term that all classes share.
    wanted = -intercepts - stretch / 2 * (slopes**2).sum(axis=0)
    anchor = np.linalg.lstsq(slopes.T, wanted - wanted.mean(), rcond=1e-3)[0]
    # Moving all together shifts each class's logit by a constant, which calibration takes back.
    anchor = anchor.clip(
        low - stretch * slopes.min(axis=1), high - stretch * slopes.max(axis=1)
    )
    n_features = data.shape[1]
    book = Codebook(
        anchor + stretch * slopes.T,
        np.eye(len(means)),
        np.full((1, n_features), 1 / n_features),
    )
    return book, 2 * stretch / n_features


def fit(
    cohort: MeasuredCohort, penalties: Sequence[float], runtime: Runtime
) -> list[FittedModel]:
    assert isinstance(cohort, VectorCohort)
    frame = Frame(cohort)
    data = frame.data.astype(np.float64)
    # The slopes lie in the span of the objects, which is smaller where features outnumber them.
    span = np.linalg.qr(data.T)[0] if data.shape[1] > len(data) else None
    drafts = []
    for penalty in penalties:
        slopes, intercepts = planes(
            data if span is None else data @ span, cohort.masses, penalty
        )
        book, width = _codebook(
            data, cohort, slopes if span is None else span @ slopes, intercepts
        )
        params = {
            "prototypes_per_class": 1,
            "fitted_by": "likelihood",
            "penalty": penalty,
        }
        drafts.append(freeze(frame, book, width, "snpc", params))
    return drafts
