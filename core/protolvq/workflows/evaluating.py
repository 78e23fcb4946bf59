"""A labelled cohort for trained models: a report, a comparison, or a recalibration."""

from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from protolvq.answering.target import Target
from protolvq.errors import InvalidInputError
from protolvq.evaluation.cohort_table import Labelled, cohort_table
from protolvq.evaluation.drift import Watched, fit_reference
from protolvq.evaluation.paired import paired_differences
from protolvq.evaluation.report import external_report
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.io.source import NO_LIMITS, FileLimits, Files
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.cohort_table import CohortTable
from protolvq.workflows.cohorts import Answered, labelled, labelled_for_each
from protolvq.workflows.requests import Evaluation


def evaluate(
    request: Evaluation, files: Files, target: Target, limits: FileLimits = NO_LIMITS
) -> Report:
    """Report on a model's answers for a labelled cohort."""
    (cohort,) = labelled_for_each(request, files, [target], limits)
    return _report(cohort, request)


def compare(
    request: Evaluation,
    files: Files,
    targets: list[Target],
    limits: FileLimits = NO_LIMITS,
) -> Comparison:
    """Report on several versions with one cohort, and on their differences."""
    refs = [target.ref for target in targets]
    for ref in refs:
        if refs.count(ref) > 1:
            raise InvalidInputError(
                f"models: it names {ref} more than once. List each version once."
            )
    cohorts = labelled_for_each(request, files, targets, limits)
    outcomes = {ref: cohort.outcomes for ref, cohort in zip(refs, cohorts, strict=True)}
    differences = paired_differences(outcomes)
    warnings = _overlap_warnings(cohorts)
    if len(differences) > 1:
        warnings.append(
            f"The p values are not adjusted for there being {len(differences)} "
            "pairs of models."
        )
    reports = [_report(cohort, request) for cohort in cohorts]
    return Comparison(models=reports, differences=differences, warnings=warnings)


def _overlap_warnings(cohorts: list[Answered]) -> list[str]:
    """Gather the models' warnings. One that not all share bears its model's name."""
    warnings = []
    for cohort in cohorts:
        for warning in cohort.overlap:
            is_shared = all(warning in other.overlap for other in cohorts)
            ref = cohort.answers.target.ref
            warnings.append(warning if is_shared else f"{ref}: {warning}")
    return list(dict.fromkeys(warnings))


def _report(cohort: Answered, request: Evaluation) -> Report:
    target = cohort.answers.target
    report = external_report(
        target.bundle,
        cohort.outcomes,
        cohort.subgroups,
        request.prevalence,
        request.unclassified_below,
    )
    report.cohort = _table(cohort)
    warnings = [*cohort.overlap, *report.warnings, *cohort.answers.warnings]
    update = {"model": target.ref, "left_out": cohort.left_out, "warnings": warnings}
    return report.model_copy(update=update)


def _table(cohort: Answered) -> CohortTable:
    answers = cohort.answers
    objects = Labelled(
        cohort.truth,
        cohort.groups,
        answers.values,
        answers.covariates,
        cohort.follow_up,
    )
    return cohort_table(answers.target.bundle, objects)


def recalibrate(
    request: Evaluation, files: Files, target: Target, limits: FileLimits = NO_LIMITS
) -> Bundle:
    """Fit a model's probabilities to a cohort.

    The caller then chooses the threshold and the prediction sets again.
    """
    # Imported here, since its fit needs numba, which a report does not.
    from protolvq.evaluation.recalibration import recalibrated

    cohort = labelled(request, files, target, limits)
    seen = cohort.seen_before(in_recalibration=False)
    cohort = cohort.without(seen, keep=request.keep_overlap)
    _check_can_recalibrate(cohort)

    holds_training_objects = request.keep_overlap and np.any(seen)
    bundle = recalibrated(
        cohort.answers,
        cohort.truth,
        cohort.groups,
        cohort.subgroups,
        follow_up=cohort.follow_up,
        table=_table(cohort),
        prevalence=request.prevalence,
        overlap=list(cohort.overlap),
        is_separate=not holds_training_objects,
    )
    if not holds_training_objects:
        bundle = _with_drift_reference(bundle, cohort)
    provenance: dict[str, JsonValue] = bundle.provenance | {
        "derived_from": target.ref,
        "recalibrated_on": len(cohort.truth),
    }
    return replace(bundle, provenance=provenance)


def _check_can_recalibrate(cohort: Answered) -> None:
    if cohort.masses is not None:
        raise InvalidInputError(
            "labels: recalibration takes neither uncertain labels nor weights. "
            "Send one label for each."
        )
    auroc = cohort.outcomes.performance().auroc.value
    if auroc is not None and auroc < 0.5:
        raise InvalidInputError(
            "labels: the model ranks this cohort worse than chance, with an AUROC of "
            f"{auroc:.2f}, and no calibration mends that. "
            "Check whether the labels are swapped."
        )


def _with_drift_reference(bundle: Bundle, cohort: Answered) -> Bundle:
    """Make this cohort the one that drift is measured from."""
    answers = cohort.answers
    findings = bundle.evidence.findings
    leading = [marker.name for marker in findings.markers] if findings else []
    objects = Watched(answers.values, answers.covariates, answers.dissimilarities)
    names = answers.target.names
    reference = fit_reference(
        bundle.model, names, leading, objects, cohort.truth, cohort.groups
    )
    return replace(bundle, evidence=replace(bundle.evidence, reference=reference))
