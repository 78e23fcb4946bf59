"""What a reader of a report should be told in plain words."""

from protolvq.errors import quoted
from protolvq.evaluation.report_types import Report
from protolvq.model.operating_point import OperatingPoint

_FEW_CASES = 30


def cautions(report: Report, units: list[int], point: OperatingPoint | None) -> list[str]:
    """`units` counts each class's independent cases: its groups where there are groups."""
    found = []
    if few := [(name, count) for name, count in zip(report.classes, units, strict=True) if count < _FEW_CASES]:
        counts = ", ".join(f"{quoted(name)} has {count}" for name, count in few[:5])
        more = f", and {len(few) - 5} more classes have under {_FEW_CASES}" if len(few) > 5 else ""
        found.append(f"Few cases: {counts}{more}. Rely on the intervals, not on the single figures.")
    if report.auroc.low is not None and report.auroc.low <= 0.5:
        found.append("These data show the model to be no better than chance: the AUROC's interval reaches 0.5.")
    elif report.calibration.slope is not None and report.calibration.slope < 0.6:
        found.append("The probabilities are overconfident here: they lie nearer 0 and 1 than the outcomes warrant.")
    if report.baseline and (report.baseline.auroc.value or 0) > (report.auroc.high or 1):
        found.append(
            "Nearest neighbours, which need every dissimilarity, rank clearly better. "
            "Try the algorithm auto, or more prototypes."
        )
    if report.outlier_rate > 0.05:
        found.append(
            f"{report.outlier_rate:.0%} of these objects lie far from every prototype. "
            "Check that they were measured like the training objects."
        )
    if report.unclassified_rate > 0.5:
        found.append(
            f"{report.unclassified_rate:.0%} of the objects are too doubtful to classify, so few get a usable answer."
        )
    if report.positive_class is not None and point is None and (report.sensitivity.high or 1) < 0.5:
        found.append("Most positive cases are missed at this threshold. Consider setting a minimum sensitivity.")
    for name in ("sensitivity", "specificity"):
        target, reached = getattr(point, f"min_{name}", None), getattr(report, name)
        if target and reached.high is not None and reached.high < target:
            found.append(f"The {name} of {reached.value:.0%} falls short of the {target:.0%} that was asked for.")
    return found


def twins_caution(twins: int) -> str:
    return (
        f"{twins} objects have a duplicate (dissimilarity 0) in another fold. If duplicates are repeats of one "
        "patient, these figures are too good: give groups to keep them together."
    )
