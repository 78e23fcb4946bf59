"""The sizes of panel that inner folds choose among."""

from dataclasses import dataclass, field

from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.budget import PerClass, prototype_counts, total_budget
from protolvq.prototypes.table import PanelParams

_DEFAULT_CASES = 12
_FEWEST_CASES = 4
_DEFAULT_MARKERS = 64
_DEFAULT_MARKERS_PER_CLASS = 8
_FEWEST_MARKERS = 4
# A column can give several markers, such as its categories and its gaps.
_MARKERS_PER_COLUMN = 3
_MOST_MARKER_COUNTS = 5


@dataclass(frozen=True)
class Limits:
    """What all sizes of one request share.

    Attributes
    ----------
    marker_counts : tuple of int
        The numbers of markers at which pruning stops to refit, the smallest first.
    max_cases : int
        The number of cases in the largest panel.
    per_class : int, mapping or None
        The request's own number of cases for each class, if it has one.
    """

    marker_counts: tuple[int, ...]
    max_cases: int
    per_class: PerClass | None = field(hash=False)

    @property
    def max_features(self) -> int:
        """The number of markers in the largest panel."""
        return self.marker_counts[-1]


@dataclass(frozen=True)
class PanelSize:
    """A panel of at most so many markers and cases.

    A table may have fewer markers than several sizes allow. Those give the same panel.
    """

    n_markers: int
    n_cases: int
    limits: Limits


def panel_sizes(params: PanelParams, cohort: MeasuredCohort) -> list[PanelSize]:
    """List the sizes to try, the smallest first. All have the same limits."""
    marker_counts = _marker_counts(params, cohort)
    case_counts = _case_counts(params, cohort)
    limits = Limits(
        marker_counts=tuple(marker_counts),
        max_cases=case_counts[-1],
        per_class=params.prototypes_per_class,
    )
    return [
        PanelSize(n_markers, n_cases, limits)
        for n_markers in marker_counts
        for n_cases in case_counts
    ]


def _marker_counts(params: PanelParams, cohort: MeasuredCohort) -> list[int]:
    """Halve the largest number again and again. 64 gives 4, 8, 16, 32 and 64."""
    assert cohort.encoding is not None
    n_classes = len(cohort.classes)
    default = max(_DEFAULT_MARKERS, _DEFAULT_MARKERS_PER_CLASS * n_classes)
    most_possible = _MARKERS_PER_COLUMN * len(cohort.encoding.names)
    n_required = len(params.required_features or ())
    default = max(default, n_required)
    counts = [min(params.max_features or default, most_possible)]
    fewest = max(_FEWEST_MARKERS, n_classes, n_required)
    while len(counts) < _MOST_MARKER_COUNTS and counts[0] // 2 >= fewest:
        counts.insert(0, counts[0] // 2)
    return counts


def _case_counts(params: PanelParams, cohort: MeasuredCohort) -> list[int]:
    """Give a small number of cases and the largest, or the one that was asked for."""
    n_classes = len(cohort.classes)
    most = total_budget(params.max_prototypes, n_classes, _DEFAULT_CASES)
    if params.prototypes_per_class is not None:
        counts = prototype_counts(params.prototypes_per_class, cohort.classes)
        return [int(counts.sum())]
    few = max(_FEWEST_CASES, n_classes)
    return [few, most] if few < most else [most]
