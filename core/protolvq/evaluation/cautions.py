"""What a reader of a report should be told in plain words."""

from collections.abc import Iterator

from protolvq.errors import listing, quoted
from protolvq.evaluation.plain import tallies, weaknesses
from protolvq.evaluation.report_types import Report
from protolvq.model.evidence.operating_point import OperatingPoint

_FEW_CASES = 30
_MANY_REFUSED = 0.2
_SITE_GAP = 0.05


def _few_cases(report: Report, units: list[int]) -> Iterator[str]:
    if few := [
        (name, count)
        for name, count in zip(report.classes, units, strict=True)
        if count < _FEW_CASES
    ]:
        noun = "sample" if report.groups is None else "group"
        counts = ", ".join(
            f"{quoted(name)} has {count} {noun}{'s' * (count != 1)}"
            for name, count in few[:5]
        )
        more = (
            f", and {len(few) - 5} more classes have under {_FEW_CASES}"
            if len(few) > 5
            else ""
        )
        yield f"Few cases: {counts}{more}. Rely on the intervals, not on the single figures."


def _probabilities(report: Report) -> Iterator[str]:
    if (
        (report.auroc.low or 0) > 0.5
        and report.calibration.slope is not None
        and report.calibration.slope < 0.6
    ):
        yield "The probabilities are overconfident here: they lie nearer 0 and 1 than the outcomes warrant."
    if (
        report.source == "external"
        and report.mean_risk is not None
        and report.positive_class is not None
    ):
        cases, size = (
            report.per_class[report.positive_class].n,
            report.groups or report.n,
        )
        share, risk = cases / report.n, report.mean_risk
        if 0 < share < 1 and abs(share - risk) > max(
            3 * (risk * (1 - risk) / size) ** 0.5, 0.25 * min(risk, 1 - risk)
        ):
            yield (
                f"The mean predicted risk is {risk:.1%}, but {share:.1%} of these objects are cases. "
                "If this cohort is typical of its site, recalibrate the model on it."
            )


def _refusals(report: Report) -> Iterator[str]:
    if report.outlier_rate > 0.05:
        yield (
            f"{report.outlier_rate:.0%} of these objects are outliers, unlike the training objects. "
            "Check that they were measured in the same way."
        )
    if report.unclassified_rate > 0.5:
        yield f"{report.unclassified_rate:.0%} of the objects are too doubtful to classify, so few get a usable answer."
    if report.positive_class is not None:
        cases = tallies(report.confusion)[report.positive_class]
        if cases.unclassified > _MANY_REFUSED * sum(cases):
            yield (
                f"Of {sum(cases)} positive cases, the model found {cases.right}, missed {cases.wrong} and left "
                f"{cases.unclassified} unclassified. The sensitivity counts the unclassified by their label too."
            )


def _targets(report: Report, point: OperatingPoint | None) -> Iterator[str]:
    if (
        report.positive_class is not None
        and point is None
        and (report.sensitivity.high or 1) < 0.5
    ):
        yield "The model has no operating point. Consider setting a minimum sensitivity."
    if point and (aim := point.aim):
        reached = getattr(report, aim.figure)
        if reached.high is not None and reached.high < aim.target:
            yield f"The {aim.figure} of {reached.value:.0%} falls short of the {aim.target:.0%} that was asked for."
    if sets := report.prediction_sets:
        short = [
            name
            for name, held in sets.per_class.items()
            if held.high is not None and held.high < sets.target
        ]
        if short:
            yield f"The prediction sets hold {listing(short)} less often than the {sets.target:.0%} that was asked for."


def _sites(report: Report) -> Iterator[str]:
    sites, pooled = report.sites or {}, report.auroc
    if known := [
        (site.n, site.auroc.value)
        for site in sites.values()
        if site.auroc.value is not None
    ]:
        within = sum(size * area for size, area in known) / sum(
            size for size, _ in known
        )
        if pooled.value is not None and abs(within - pooled.value) > _SITE_GAP:
            yield (
                f"Within sites the AUROC averages {within:.2f}, against {pooled.value:.2f} over all objects. The "
                "latter also ranks objects of different sites against each other, so it reflects how the sites "
                "differ, as in their share of cases. Read the figures per site."
            )
    if worse := [
        name
        for name, site in sites.items()
        if site.auroc.high is not None and site.auroc.high < (pooled.low or 0)
    ]:
        yield f"The model ranks clearly worse at {listing(worse)} than over all sites."


def _study(report: Report) -> Iterator[str]:
    own, peer = report.auroc, report.baseline and report.baseline.auroc
    if (
        peer
        and (peer.value or 0) > (own.high or 1)
        and (peer.low or 0) > (own.value or 1)
    ):
        yield (
            "Nearest neighbours, which need every dissimilarity, rank clearly better. "
            "Try the algorithm auto, or more prototypes."
        )
    if report.covariates and (report.covariates.added_auroc.low or 0) <= 0:
        yield (
            "The samples are not shown to add to the covariates, which alone reach an AUROC of "
            f"{report.covariates.alone.auroc.value:.2f}."
        )
    if report.groups is not None and (
        mixed := report.patients.mixed if report.patients else report.groups
    ):
        yield (
            f"{mixed} of the {report.groups} groups hold samples of several classes. "
            "They have no one true class, so figures per patient leave them out."
        )


def cautions(
    report: Report, units: list[int], point: OperatingPoint | None
) -> list[str]:
    """Give the warnings, the gravest first. `units` counts each class's groups, or else its objects."""
    return [
        *weaknesses(report),
        *_sites(report),
        *_few_cases(report, units),
        *_probabilities(report),
        *_refusals(report),
        *_targets(report, point),
        *_study(report),
    ]


def twins_caution(twins: int) -> str:
    return (
        f"{twins} objects have a duplicate (dissimilarity 0) in another fold. If duplicates are repeats of one "
        "patient, these figures are too good: give groups to keep them together."
    )
