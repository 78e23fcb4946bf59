"""Assembles a report, from a model's validation or from an external cohort."""

from typing import Literal

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.evaluation import curves, guarantees, intervals, study
from protolvq.evaluation.cautions import cautions, short_follow_up, twins_caution
from protolvq.evaluation.incidence import follow_up_figures
from protolvq.evaluation.outcomes import Outcomes, whole_counts
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import ClassFigures, Report
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut, Validation
from protolvq.model.evidence.operating_point import DEFAULT_THRESHOLD

_HISTOGRAM_BINS = 20


def validation_report(bundle: Bundle) -> Report | None:
    """Report on the folds of training or, after a recalibration, of its cohort.

    None where there are no folds.
    """
    model = bundle.model
    evidence = bundle.evidence
    point = bundle.operating_point
    site = evidence.recalibration
    validation = evidence.validation if site is None else site.validation
    if validation is None:
        return None

    outcomes = fold_outcomes(bundle, validation)
    report = _figures(
        outcomes,
        bundle,
        model.unclassified_below,
        source="cross-validation" if site is None else "recalibration",
        folds=validation.folds,
    )
    report.stability = evidence.stability
    report.findings = evidence.findings
    report.cohort = (site or evidence).cohort
    if point is not None and point.aim is not None:
        report.at_threshold = guarantees.at_threshold(
            outcomes, validation.fold_of, model.threshold
        )
    if site is None:
        _add_training_study(report, outcomes, bundle, validation)
    else:
        report.subgroups = _subgroup_reports(report, outcomes, bundle, site.subgroups)
    report = _finish(report, outcomes, bundle)

    if site is None:
        report.warnings += short_follow_up(evidence.sites, report.sites)
    else:
        report.warnings += short_follow_up(site.subgroups, report.subgroups)
    report.warnings += evidence.shortfalls(point, model)
    if validation.twins:
        report.warnings.append(twins_caution(validation.twins))
    if site is not None:
        report.warnings += site.warnings
    report.warnings += bundle.warnings
    return report


def external_report(
    bundle: Bundle,
    outcomes: Outcomes,
    subgroups: list[str] | None = None,
    prevalence: float | None = None,
    unclassified_below: float | None = None,
) -> Report:
    """Report on a labelled cohort.

    `subgroups` names each object's subgroup, and each of those gets a report of its
    own. `prevalence` and `unclassified_below` stand in place of the model's.
    """
    if unclassified_below is None:
        unclassified_below = bundle.model.unclassified_below
    report = _figures(
        outcomes, bundle, unclassified_below, source="external", folds=None
    )
    report.subgroups = _subgroup_reports(
        report, outcomes, bundle, subgroups, prevalence
    )
    report = _finish(report, outcomes, bundle, prevalence)
    report.warnings += short_follow_up(subgroups, report.subgroups)
    return report


def fold_outcomes(bundle: Bundle, validation: Validation) -> Outcomes:
    """Judge each fold by a threshold and by sets that were chosen without it."""
    evidence = bundle.evidence
    positive = bundle.model.positive
    is_training = evidence.recalibration is None
    cohort = evidence.recalibration or evidence
    held_out = HeldOut(
        cohort.labels,
        cohort.groups,
        validation.responsibilities,
        follow_up=cohort.follow_up,
    )

    thresholds: float | Floats = DEFAULT_THRESHOLD
    if positive is not None:
        thresholds = validation.thresholds(
            bundle.operating_point,
            is_case=held_out.labels == positive,
            groups=held_out.groups,
            follow_up=held_out.follow_up,
            cross_validated=bundle.allows_for_folds and is_training,
        )
    sets = None
    if evidence.sets is not None:
        coverage = evidence.sets.coverage
        sets = guarantees.cross_fitted_sets(coverage, held_out, validation.fold_of)
    masses = evidence.masses if is_training else None
    return Outcomes.decided(
        held_out, validation.outlier, positive, thresholds, sets=sets, masses=masses
    )


def external_outcomes(
    bundle: Bundle, known: HeldOut, outlier: Bools, masses: Floats | None = None
) -> Outcomes:
    """Judge the answers that a model gave, by its own threshold and sets."""
    model = bundle.model
    sets = None
    if bundle.evidence.sets is not None:
        sets = bundle.evidence.sets.members(known.responsibilities)
    return Outcomes.decided(
        known, outlier, model.positive, model.threshold, sets=sets, masses=masses
    )


def _figures(
    outcomes: Outcomes,
    bundle: Bundle,
    unclassified_below: float,
    *,
    source: Literal["cross-validation", "external", "recalibration"],
    folds: int | None,
) -> Report:
    """Give the figures that every report has, as yet without warnings."""
    classes = list(bundle.model.classes)
    positive = bundle.model.positive
    classified = outcomes.classified(unclassified_below)
    per_class = {
        name: _class_figures(outcomes, code, classified)
        for code, name in enumerate(classes)
    }

    n_groups = None
    if outcomes.groups is not None:
        n_groups = len(np.unique(outcomes.groups))
    n_disputed = None
    if outcomes.masses is not None:
        classes_voted_for = (outcomes.masses > 0).sum(axis=1)
        n_disputed = int((classes_voted_for > 1).sum())
    mean_risk = None
    if positive is not None:
        mean_risk = float(outcomes.risks.mean())
    follow_up = None
    if bundle.endpoint is not None:
        follow_up = follow_up_figures(outcomes, bundle.endpoint)

    return Report(
        source=source,
        folds=folds,
        groups=n_groups,
        classes=classes,
        positive_class=bundle.positive_class,
        threshold=bundle.threshold,
        unclassified_below=unclassified_below,
        brier=outcomes.brier,
        disputed=n_disputed,
        unclassified_rate=float(1 - classified.mean()),
        outlier_rate=float(outcomes.outlier.mean()),
        classified_only=outcomes.where(classified).performance(),
        per_class=per_class,
        calibration=curves.calibration(outcomes),
        net_benefit=curves.net_benefit(outcomes),
        confusion=outcomes.confusion(classes, unclassified_below),
        error_coverage=curves.error_coverage(outcomes),
        mean_risk=mean_risk,
        follow_up=follow_up,
        guarantee=guarantees.guarantee(bundle),
        prediction_sets=guarantees.set_figures(outcomes, classes, bundle.evidence.sets),
        patients=study.patient_figures(outcomes, classes, unclassified_below),
        intended_use=bundle.intended_use,
        warnings=[],
        **dict(outcomes.performance()),
    )


def _class_figures(outcomes: Outcomes, code: int, classified: Bools) -> ClassFigures:
    """Give the figures of one class against the rest."""
    members = (outcomes.truth == code) & outcomes.is_known
    counts = outcomes.counts[members]
    n_groups = None
    if outcomes.groups is not None:
        n_groups = intervals.units_among(members, outcomes.groups)
    coverage = None
    if members.any():
        coverage = float(np.average(classified[members], weights=counts))

    shown_class = code if outcomes.positive is None else outcomes.positive
    responsibilities = outcomes.responsibilities[members, shown_class]
    histogram, _ = np.histogram(
        responsibilities, bins=_HISTOGRAM_BINS, range=(0, 1), weights=counts
    )
    return ClassFigures(
        n=int(outcomes.class_sizes()[code]),
        groups=n_groups,
        coverage=coverage,
        roc=curves.roc_curve(outcomes.rankings[code]),
        histogram=whole_counts(histogram).tolist(),
        **dict(outcomes.class_rates(code)),
    )


def _add_training_study(
    report: Report, outcomes: Outcomes, bundle: Bundle, validation: Validation
) -> None:
    """Add the figures that only the cross-validation of training gives."""
    evidence = bundle.evidence
    _add_other_models(report, outcomes, validation)
    if evidence.candidate_markers is not None:
        report.events_per_marker = study.events_per_marker(
            outcomes, report.classes, evidence.candidate_markers
        )
    if evidence.sites:
        report.sites = study.site_figures(
            outcomes, report.classes, validation.fold_of, evidence.sites
        )
    stopping = evidence.stopping
    if stopping is not None and stopping.operating_point == bundle.operating_point:
        report.by_measurements = stopping.points
        report.early_stopping = stopping.summary
    if evidence.repeats:
        later = [fold_outcomes(bundle, repeat) for repeat in evidence.repeats]
        report.repeats = study.repeat_figures([outcomes, *later])


def _add_other_models(
    report: Report, outcomes: Outcomes, validation: Validation
) -> None:
    """Add the figures of the other models that were fitted on the same folds."""

    def at_half(responsibilities: Floats) -> Outcomes:
        return outcomes.rescored(responsibilities, DEFAULT_THRESHOLD)

    if outcomes.positive is not None:
        own = at_half(outcomes.responsibilities)
        report.accuracy_at_half = own.performance().accuracy
    if validation.baseline is not None:
        neighbours = at_half(validation.baseline)
        report.baseline = study.baseline_figures("k nearest neighbours", neighbours)
    if validation.comparators:
        report.comparators = [
            study.comparator_figures(name, outcomes, at_half(responsibilities))
            for name, responsibilities in validation.comparators.items()
        ]
    if validation.covariates_alone is not None:
        alone = at_half(validation.covariates_alone)
        report.covariates = study.covariate_figures(outcomes, alone)


def _subgroup_reports(
    whole: Report,
    outcomes: Outcomes,
    bundle: Bundle,
    subgroups: list[str] | None,
    prevalence: float | None = None,
) -> dict[str, Report] | None:
    """Report on each subgroup, with the settings of the `whole` cohort's report."""
    if subgroups is None:
        return None
    subgroup_of = np.array(subgroups, dtype=object)
    reports = {}
    for name in sorted(set(subgroups)):
        subgroup = outcomes.stratum(subgroup_of == name)
        if subgroup is None:
            continue
        report = _figures(
            subgroup,
            bundle,
            whole.unclassified_below,
            source=whole.source,
            folds=whole.folds,
        )
        reports[name] = _finish(report, subgroup, bundle, prevalence)
    return reports


def _finish(
    report: Report, outcomes: Outcomes, bundle: Bundle, prevalence: float | None = None
) -> Report:
    """Add what follows from the figures: warnings, and values at a prevalence."""
    units = outcomes.class_units()
    by_auto = bundle.provenance.get("algorithm") == "auto"
    report.warnings = cautions(
        report, units.tolist(), bundle.operating_point, by_auto=by_auto
    )
    return with_prevalence(report, prevalence or bundle.prevalence)
