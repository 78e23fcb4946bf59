"""Assembles a report, from a model's validation or from an external cohort."""

import numpy as np

from protolvq.data.arrays import Floats, Ints
from protolvq.data.folds import units_per_class
from protolvq.evaluation import curves
from protolvq.evaluation.cautions import cautions, twins_caution
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import Baseline, ClassFigures, Confusion, Report
from protolvq.model.bundle import Bundle
from protolvq.model.rule import Predictions, decide


def _class_figures(outcomes: Outcomes, code: int, classified: np.ndarray) -> ClassFigures:
    members = outcomes.truth == code
    shown = outcomes.responsibilities[members, code if outcomes.positive is None else outcomes.positive]
    return ClassFigures(
        n=int(members.sum()),
        coverage=float(classified[members].mean()) if members.any() else None,
        roc=curves.roc_curve(outcomes.rankings[code]),
        histogram=np.histogram(shown, bins=20, range=(0, 1))[0].tolist(),
        **dict(outcomes.class_rates(code)),
    )


def _report(
    outcomes: Outcomes,
    bundle: Bundle,
    unclassified_below: float,
    folds: int | None,
    baseline: Baseline | None,
) -> Report:
    model, classes = bundle.model, list(bundle.model.classes)
    classified = (outcomes.confidence >= unclassified_below) & ~outcomes.outlier
    counts = np.zeros((len(classes), len(classes) + 1), np.int64)
    np.add.at(counts, (outcomes.truth, np.where(classified, outcomes.labels, len(classes))), 1)
    errors = outcomes.responsibilities - np.eye(len(classes))[outcomes.truth]
    report = Report(
        source="cross-validation" if folds else "external",
        folds=folds,
        groups=None if outcomes.groups is None else len(np.unique(outcomes.groups)),
        classes=classes,
        positive_class=bundle.positive_class,
        threshold=bundle.threshold,
        unclassified_below=unclassified_below,
        # With two classes the usual Brier score counts one of the two equal errors.
        brier=float((errors**2).sum(axis=1).mean()) / (1 if model.positive is None else 2),
        unclassified_rate=float(1 - classified.mean()),
        outlier_rate=float(outcomes.outlier.mean()),
        classified_only=outcomes.where(classified).performance(),
        per_class={name: _class_figures(outcomes, code, classified) for code, name in enumerate(classes)},
        calibration=curves.calibration(outcomes),
        net_benefit=curves.net_benefit(outcomes),
        confusion=Confusion(rows=classes, columns=[*classes, "unclassified"], counts=counts.tolist()),
        error_coverage=curves.error_coverage(outcomes),
        baseline=baseline,
        warnings=[],
        **dict(outcomes.performance()),
    )
    units = units_per_class(outcomes.truth, outcomes.groups, len(classes))
    report.warnings = cautions(report, units.tolist(), bundle.operating_point)
    return report


def validation_report(bundle: Bundle) -> Report | None:
    """None for a model trained without validation."""
    model, evidence, validation = bundle.model, bundle.evidence, bundle.evidence.validation
    if validation is None:
        return None

    def outcomes(responsibilities: Floats, threshold: float | Floats) -> Outcomes:
        labels, confidence = decide(responsibilities, model.positive, threshold)
        return Outcomes(
            evidence.labels,
            responsibilities,
            labels,
            confidence,
            validation.outlier,
            evidence.groups,
            model.positive,
        )

    assert validation.baseline is not None
    neighbours = outcomes(validation.baseline, 0.5).performance()
    baseline = Baseline(name="k nearest neighbours", auroc=neighbours.auroc, accuracy=neighbours.accuracy)
    thresholds: float | Floats = 0.5
    if model.positive is not None:
        thresholds = validation.thresholds(bundle.operating_point, evidence.labels == model.positive)
    own = outcomes(validation.responsibilities, thresholds)
    report = _report(own, bundle, model.unclassified_below, validation.folds, baseline)
    report.warnings += ([twins_caution(validation.twins)] if validation.twins else []) + bundle.warnings
    return with_prevalence(report, bundle.prevalence)


def external_report(
    bundle: Bundle,
    dissimilarities: Floats,
    truth: Ints,
    groups: Ints | None = None,
    subgroups: list[str] | None = None,
    prevalence: float | None = None,
    unclassified_below: float | None = None,
    *,
    found: Predictions | None = None,
) -> Report:
    """Report on a labelled cohort. `found` holds its answers, where more than dissimilarities went into them."""
    model = bundle.model
    below = model.unclassified_below if unclassified_below is None else unclassified_below
    found = found or model.predict(dissimilarities)
    outcomes = Outcomes(
        truth, found.responsibilities, found.labels, found.confidence, found.outlier, groups, model.positive
    )

    def report_on(part: Outcomes) -> Report:
        return with_prevalence(_report(part, bundle, below, None, None), prevalence or bundle.prevalence)

    report = report_on(outcomes)
    if subgroups is not None:
        names = np.array(subgroups, dtype=object)
        report.subgroups = {name: report_on(outcomes.where(names == name)) for name in sorted(set(subgroups))}
    return report
