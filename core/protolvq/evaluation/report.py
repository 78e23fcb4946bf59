"""Assembles a report, from a model's validation or from an external cohort."""

from typing import Literal

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.folds import units_per_class
from protolvq.evaluation import curves, guarantees, intervals, study
from protolvq.evaluation.cautions import cautions, twins_caution
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import ClassFigures, Report
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut, Validation


def _class_figures(outcomes: Outcomes, code: int, classified: Bools) -> ClassFigures:
    members = outcomes.truth == code
    shown = outcomes.responsibilities[
        members, code if outcomes.positive is None else outcomes.positive
    ]
    return ClassFigures(
        n=int(members.sum()),
        groups=None
        if outcomes.groups is None
        else intervals.units_among(members, outcomes.groups),
        coverage=float(classified[members].mean()) if members.any() else None,
        roc=curves.roc_curve(outcomes.rankings[code]),
        histogram=np.histogram(shown, bins=20, range=(0, 1))[0].tolist(),
        **dict(outcomes.class_rates(code)),
    )


def _figures(
    outcomes: Outcomes,
    bundle: Bundle,
    unclassified_below: float,
    source: Literal["cross-validation", "external", "recalibration"],
    folds: int | None,
) -> Report:
    classes, positive = list(bundle.model.classes), bundle.model.positive
    classified = outcomes.classified(unclassified_below)
    return Report(
        source=source,
        folds=folds,
        groups=None if outcomes.groups is None else len(np.unique(outcomes.groups)),
        classes=classes,
        positive_class=bundle.positive_class,
        threshold=bundle.threshold,
        unclassified_below=unclassified_below,
        brier=float(np.average(outcomes.squared_errors, weights=outcomes.weights)),
        disputed=None
        if outcomes.masses is None
        else int(((outcomes.masses > 0).sum(axis=1) > 1).sum()),
        unclassified_rate=float(1 - classified.mean()),
        outlier_rate=float(outcomes.outlier.mean()),
        classified_only=outcomes.where(classified).performance(),
        per_class={
            name: _class_figures(outcomes, code, classified)
            for code, name in enumerate(classes)
        },
        calibration=curves.calibration(outcomes),
        net_benefit=curves.net_benefit(outcomes),
        confusion=outcomes.confusion(classes, unclassified_below),
        error_coverage=curves.error_coverage(outcomes),
        mean_risk=None
        if positive is None
        else float(outcomes.responsibilities[:, positive].mean()),
        guarantee=guarantees.guarantee(bundle),
        prediction_sets=guarantees.set_figures(outcomes, classes, bundle.evidence.sets),
        patients=study.patient_figures(outcomes, classes, unclassified_below),
        intended_use=bundle.intended_use,
        warnings=[],
        **dict(outcomes.performance()),
    )


def _finished(
    report: Report, outcomes: Outcomes, bundle: Bundle, prevalence: float | None
) -> Report:
    units = units_per_class(outcomes.truth, outcomes.groups, len(report.classes))
    report.warnings = cautions(report, units.tolist(), bundle.operating_point)
    return with_prevalence(report, prevalence or bundle.prevalence)


def _subgroup_reports(
    whole: Report,
    outcomes: Outcomes,
    bundle: Bundle,
    subgroups: list[str] | None,
    prevalence: float | None,
) -> dict[str, Report] | None:
    if subgroups is None:
        return None
    names = np.array(subgroups, dtype=object)
    parts = {name: outcomes.where(names == name) for name in sorted(set(subgroups))}
    return {
        name: _finished(
            _figures(part, bundle, whole.unclassified_below, whole.source, whole.folds),
            part,
            bundle,
            prevalence,
        )
        for name, part in parts.items()
    }


def fold_outcomes(bundle: Bundle, validation: Validation) -> Outcomes:
    """Judge each fold by a threshold and by sets that were chosen without it."""
    positive = bundle.model.positive
    cohort = bundle.evidence.recalibration or bundle.evidence
    sets = bundle.evidence.sets
    known = HeldOut(cohort.labels, cohort.groups, validation.responsibilities)
    thresholds: float | Floats = 0.5
    if positive is not None:
        thresholds = validation.thresholds(
            bundle.operating_point,
            known.labels == positive,
            known.groups,
            crossed=bundle.allows_for_folds and cohort is bundle.evidence,
        )
    members = (
        guarantees.crossed_sets(sets.coverage, known, validation.fold_of)
        if sets
        else None
    )
    masses = None if bundle.evidence.recalibration else bundle.evidence.masses
    return Outcomes.decided(
        known, validation.outlier, positive, thresholds, sets=members, masses=masses
    )


def _add_study(
    report: Report, own: Outcomes, bundle: Bundle, validation: Validation
) -> None:
    evidence = bundle.evidence
    if validation.baseline is not None:
        report.baseline = study.yardstick(
            "k nearest neighbours", own.rescored(validation.baseline, 0.5)
        )
    if validation.covariates_alone is not None:
        report.covariates = study.covariate_figures(
            own, own.rescored(validation.covariates_alone, 0.5)
        )
    if evidence.sites:
        report.sites = study.site_figures(
            own, report.classes, validation.fold_of, evidence.sites
        )
    if (
        evidence.stopping
        and evidence.stopping.operating_point == bundle.operating_point
    ):
        report.by_measurements, report.early_stopping = (
            evidence.stopping.points,
            evidence.stopping.summary,
        )
    if evidence.repeats:
        report.repeats = study.repeat_figures(
            [own, *(fold_outcomes(bundle, each) for each in evidence.repeats)]
        )


def validation_report(bundle: Bundle) -> Report | None:
    """Report on the folds of training or, after a recalibration, of its cohort. None where there are no folds."""
    model, evidence, point, site = (
        bundle.model,
        bundle.evidence,
        bundle.operating_point,
        bundle.evidence.recalibration,
    )
    if (validation := (site or evidence).validation) is None:
        return None
    own = fold_outcomes(bundle, validation)
    report = _figures(
        own,
        bundle,
        model.unclassified_below,
        "recalibration" if site else "cross-validation",
        validation.folds,
    )
    report.stability, report.findings = evidence.stability, evidence.findings
    if point and point.aim:
        firsts = np.unique(validation.fold_of, return_index=True)[1]
        report.at_threshold = guarantees.at_threshold(
            own, np.asarray(own.threshold)[firsts].tolist(), model.threshold
        )
    if site:
        report.subgroups = _subgroup_reports(report, own, bundle, site.subgroups, None)
    else:
        _add_study(report, own, bundle, validation)
    report = _finished(report, own, bundle, None)
    twins = [twins_caution(validation.twins)] if validation.twins else []
    report.warnings += (
        evidence.shortfalls(point, model)
        + twins
        + (site.warnings if site else [])
        + bundle.warnings
    )
    return report


def external_outcomes(
    bundle: Bundle, known: HeldOut, outlier: Bools, masses: Floats | None = None
) -> Outcomes:
    """Judge the answers that a model gave, by its own threshold and sets."""
    model, sets = bundle.model, bundle.evidence.sets
    members = sets.members(known.responsibilities) if sets else None
    return Outcomes.decided(
        known, outlier, model.positive, model.threshold, sets=members, masses=masses
    )


def external_report(
    bundle: Bundle,
    outcomes: Outcomes,
    subgroups: list[str] | None = None,
    prevalence: float | None = None,
    unclassified_below: float | None = None,
) -> Report:
    """Report on a labelled cohort."""
    below = (
        bundle.model.unclassified_below
        if unclassified_below is None
        else unclassified_below
    )
    report = _figures(outcomes, bundle, below, "external", None)
    report.subgroups = _subgroup_reports(
        report, outcomes, bundle, subgroups, prevalence
    )
    return _finished(report, outcomes, bundle, prevalence)
