"""What a reader of a report should be told in plain words."""

from collections.abc import Collection, Iterator

from protolvq.errors import listing, quoted
from protolvq.evaluation.plain_words import CHANCE_AUROC, WEAK_RATE, tallies, weaknesses
from protolvq.evaluation.report_types import Figure, Report
from protolvq.model.evidence.operating_point import OperatingPoint

# A warning is given where the AUROC within sites is this far from the pooled one.
_SITE_GAP = 0.05
# A class with fewer samples or groups is warned of.
_FEW_CASES = 30
_MOST_CLASSES_NAMED = 5
# Below this calibration slope, the probabilities are called overconfident.
_OVERCONFIDENT_SLOPE = 0.6
# The mean risk is called wrong where the share of cases is farther from it than both
# this many standard errors, and this part of the risk or of its complement.
_RISK_STANDARD_ERRORS = 3
_RISK_RELATIVE_GAP = 0.25
# Above these shares of all objects, and of the positive cases, refusals are warned of.
_MANY_OUTLIERS = 0.05
_MANY_UNCLASSIFIED = 0.5
_MANY_CASES_UNCLASSIFIED = 0.2


def cautions(
    report: Report, units: list[int], point: OperatingPoint | None, *, by_auto: bool
) -> list[str]:
    """Give a report's warnings, the gravest first.

    `units` counts each class's groups, or else its objects. `by_auto` says that `auto`
    chose the model.
    """
    return [
        *weaknesses(report),
        *_pooled_sites(report),
        *_worse_sites(report),
        *_few_cases(report, units),
        *_overconfidence(report),
        *_wrong_mean_risk(report),
        *_refusals(report),
        *_missed_target(report, point),
        *_missed_coverage(report),
        *_simpler_models(report, by_auto=by_auto),
        *_mixed_groups(report),
    ]


def twins_caution(twins: int) -> str:
    """Warn that this many objects have a duplicate in another fold."""
    return (
        f"{twins} objects have a duplicate (dissimilarity 0) in another fold. If "
        "duplicates are repeats of one patient, these figures are too good: give "
        "each such patient's objects the same group."
    )


def short_follow_up(
    parts: Collection[str] | None, reported: Collection[str] | None
) -> list[str]:
    """Name the sites or subgroups that have no figures of their own."""
    lacking = sorted(set(parts or ()) - set(reported or ()))
    if not lacking:
        return []
    return [
        f"Too few patients of {listing(lacking)} were followed to the horizon for "
        "figures of their own. They count in those of the whole cohort."
    ]


def _pooled_sites(report: Report) -> Iterator[str]:
    """Warn where pooling the sites moves the AUROC."""
    pooled = report.auroc.value
    if not report.sites or pooled is None:
        return
    sizes_and_areas = [
        (site.n, site.auroc.value)
        for site in report.sites.values()
        if site.auroc.value is not None
    ]
    if not sizes_and_areas:
        return
    total_size = sum(size for size, _ in sizes_and_areas)
    within = sum(size * area for size, area in sizes_and_areas) / total_size
    if abs(within - pooled) > _SITE_GAP:
        yield (
            f"Within sites the AUROC averages {within:.2f}, against {pooled:.2f} over "
            "all objects. The latter also ranks objects of different sites against "
            "each other, so it reflects how the sites differ, as in their share of "
            "cases. Read the figures per site."
        )


def _worse_sites(report: Report) -> Iterator[str]:
    """Name the sites whose AUROC's interval lies wholly below the pooled one."""
    pooled_low = report.auroc.low
    if not report.sites or pooled_low is None:
        return
    worse = [
        name
        for name, site in report.sites.items()
        if site.auroc.high is not None and site.auroc.high < pooled_low
    ]
    if worse:
        yield f"The model ranks clearly worse at {listing(worse)} than over all sites."


def _few_cases(report: Report, units: list[int]) -> Iterator[str]:
    singular = "sample" if report.groups is None else "group"
    small_classes = []
    for name, count in zip(report.classes, units, strict=True):
        if count < _FEW_CASES:
            noun = singular if count == 1 else f"{singular}s"
            small_classes.append(f"{quoted(name)} has {count} {noun}")
    if not small_classes:
        return
    counts = ", ".join(small_classes[:_MOST_CLASSES_NAMED])
    n_unnamed = len(small_classes) - _MOST_CLASSES_NAMED
    if n_unnamed > 0:
        counts += f", and {n_unnamed} more classes have under {_FEW_CASES}"
    yield f"Few cases: {counts}. Rely on the intervals, not on the single figures."


def _overconfidence(report: Report) -> Iterator[str]:
    slope = report.calibration.slope
    beats_chance = report.auroc.low is not None and report.auroc.low > CHANCE_AUROC
    if beats_chance and slope is not None and slope < _OVERCONFIDENT_SLOPE:
        yield (
            "The probabilities are overconfident here: they lie nearer 0 and 1 than "
            "the outcomes warrant."
        )


def _wrong_mean_risk(report: Report) -> Iterator[str]:
    """Warn where an external cohort has far more or fewer cases than predicted."""
    risk = report.mean_risk
    if report.source != "external" or risk is None or report.positive_class is None:
        return
    share = report.per_class[report.positive_class].n / report.n
    if not 0 < share < 1:
        return
    units = report.groups or report.n
    standard_error = (risk * (1 - risk) / units) ** 0.5
    tolerance = max(
        _RISK_STANDARD_ERRORS * standard_error, _RISK_RELATIVE_GAP * min(risk, 1 - risk)
    )
    seen = f"{share:.1%} of these objects are cases"
    if report.follow_up is not None:
        observed = report.follow_up.observed_risk
        if (observed.low or 0) <= risk <= (observed.high or 1):
            return
        seen = f"the observed risk by the horizon is {observed.value:.1%}"
    if abs(share - risk) > tolerance:
        yield (
            f"The mean predicted risk is {risk:.1%}, but {seen}. If this cohort is "
            "typical of its site, recalibrate the model on it."
        )


def _refusals(report: Report) -> Iterator[str]:
    if report.outlier_rate > _MANY_OUTLIERS:
        yield (
            f"{report.outlier_rate:.0%} of these objects are outliers, unlike the "
            "training objects. Check that they were measured in the same way."
        )
    if report.unclassified_rate > _MANY_UNCLASSIFIED:
        yield (
            f"{report.unclassified_rate:.0%} of the objects are too doubtful to "
            "classify, so few get a usable answer."
        )
    if report.positive_class is None:
        return
    cases = tallies(report.confusion)[report.positive_class]
    n_cases = sum(cases)
    if cases.unclassified > _MANY_CASES_UNCLASSIFIED * n_cases:
        about = "an estimated " if report.follow_up else ""
        yield (
            f"Of {about}{n_cases} positive cases, the model found {cases.right}, "
            f"missed {cases.wrong} and left {cases.unclassified} unclassified. The "
            "sensitivity counts the unclassified by their label too."
        )


def _missed_target(report: Report, point: OperatingPoint | None) -> Iterator[str]:
    """Warn of a target that is clearly missed, or of the lack of one."""
    if point is None:
        highest_sensitivity = report.sensitivity.high or 1
        if report.positive_class is not None and highest_sensitivity < WEAK_RATE:
            yield (
                "The model has no operating point. Consider setting a minimum "
                "sensitivity."
            )
        return
    aim = point.aim
    if aim is None:
        return
    reached = getattr(report, aim.figure)
    if reached.high is not None and reached.high < aim.target:
        yield (
            f"The {aim.figure} of {reached.value:.0%} falls short of the "
            f"{aim.target:.0%} that was asked for."
        )


def _missed_coverage(report: Report) -> Iterator[str]:
    sets = report.prediction_sets
    if sets is None:
        return
    undercovered = [
        name
        for name, coverage in sets.per_class.items()
        if coverage.high is not None and coverage.high < sets.target
    ]
    if undercovered:
        yield (
            f"The prediction sets hold {listing(undercovered)} less often than the "
            f"{sets.target:.0%} that was asked for."
        )


def _is_clearly_above(one: Figure, other: Figure) -> bool:
    """Tell whether each of two figures lies beyond the other's interval."""
    if (
        one.value is None
        or one.low is None
        or other.value is None
        or other.high is None
    ):
        return False
    return one.value > other.high and one.low > other.value


def _simpler_models(report: Report, *, by_auto: bool) -> Iterator[str]:
    """Warn where nearest neighbours do better, or the covariates alone do as well."""
    if report.baseline and _is_clearly_above(report.baseline.auroc, report.auroc):
        remedy = (
            "more prototypes" if by_auto else "the algorithm auto, or more prototypes"
        )
        yield (
            "Nearest neighbours, which need every dissimilarity, rank clearly "
            f"better. Try {remedy}."
        )
    if report.covariates is not None:
        least_added = report.covariates.added_auroc.low or 0
        if least_added <= 0:
            yield (
                "The samples are not shown to add to the covariates, which alone reach "
                f"an AUROC of {report.covariates.alone.auroc.value:.2f}."
            )


def _mixed_groups(report: Report) -> Iterator[str]:
    if report.groups is None or (report.follow_up and report.patients is None):
        return
    # There are no figures per patient where every group is mixed.
    mixed = report.groups if report.patients is None else report.patients.mixed
    unlike = "with different follow-up" if report.follow_up else "of several classes"
    if mixed:
        yield (
            f"{mixed} of the {report.groups} groups hold samples {unlike}. "
            "They have no one true class, so figures per patient leave them out."
        )
