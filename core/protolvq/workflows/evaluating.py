"""Reports on a labelled cohort, for one model or for several."""

from dataclasses import replace

import numpy as np

from protolvq.answering.query import Target
from protolvq.errors import InvalidInputError
from protolvq.evaluation.drift import fit_reference
from protolvq.evaluation.paired import paired_differences
from protolvq.evaluation.report import external_report
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.io.source import NO_LIMITS, FileLimits, Files
from protolvq.model.bundle import Bundle
from protolvq.workflows.cohorts import Answered, labelled, labelled_for_each
from protolvq.workflows.requests import Evaluation


def _report(cohort: Answered, request: Evaluation) -> Report:
    target = cohort.answers.target
    report = external_report(
        target.bundle,
        cohort.outcomes,
        cohort.subgroups,
        request.prevalence,
        request.unclassified_below,
    )
    warnings = [*cohort.overlap, *report.warnings, *cohort.answers.warnings]
    return report.model_copy(
        update={"model": target.ref, "left_out": cohort.left_out, "warnings": warnings}
    )


def evaluate(
    request: Evaluation, files: Files, target: Target, limits: FileLimits = NO_LIMITS
) -> Report:
    """Report on a model's answers for a labelled cohort."""
    return _report(labelled_for_each(request, files, [target], limits)[0], request)


def compare(
    request: Evaluation,
    files: Files,
    targets: list[Target],
    limits: FileLimits = NO_LIMITS,
) -> Comparison:
    """Report on several versions with one cohort, and on their differences."""
    refs = [each.ref for each in targets]
    if repeated := next((ref for ref in refs if refs.count(ref) > 1), None):
        raise InvalidInputError(
            f"models: it names {repeated} more than once. List each version once."
        )
    cohorts = labelled_for_each(request, files, targets, limits)
    differences = paired_differences(
        {ref: each.outcomes for ref, each in zip(refs, cohorts, strict=True)}
    )
    warnings = list(cohorts[0].overlap)
    if len(differences) > 1:
        warnings.append(
            f"The p values are not adjusted for there being {len(differences)} pairs of models."
        )
    return Comparison(
        models=[_report(each, request) for each in cohorts],
        differences=differences,
        warnings=warnings,
    )


def recalibrate(
    request: Evaluation, files: Files, target: Target, limits: FileLimits = NO_LIMITS
) -> Bundle:
    """Fit a model's probabilities to a cohort. The caller then chooses the threshold and the sets again."""
    # Imported here, since its fit needs numba, which a report does not.
    from protolvq.evaluation.recalibration import recalibrated

    cohort = labelled(request, files, target, limits)
    seen = cohort.seen_before(in_recalibration=False)
    cohort = cohort.without(seen, keep=request.keep_overlap)
    if cohort.masses is not None:
        raise InvalidInputError(
            "labels: recalibration takes neither uncertain labels nor weights. Send one label for each."
        )
    if (area := cohort.outcomes.performance().auroc.value) is not None and area < 0.5:
        raise InvalidInputError(
            f"labels: the model ranks this cohort worse than chance, with an AUROC of {area:.2f}, and no calibration "
            "mends that. Check whether the labels are swapped."
        )
    is_separate = not (request.keep_overlap and np.any(seen))
    bundle = recalibrated(
        cohort.answers,
        cohort.truth,
        cohort.groups,
        cohort.subgroups,
        prevalence=request.prevalence,
        overlap=list(cohort.overlap),
        is_separate=is_separate,
    )
    answers, findings = cohort.answers, bundle.evidence.findings
    objects = (answers.values, answers.covariates, answers.dissimilarities)
    leading = findings.markers if findings else []
    reference = fit_reference(
        bundle.model,
        target.names,
        [each.name for each in leading],
        objects,
        cohort.truth,
        cohort.groups,
    )
    bundle = replace(
        bundle,
        evidence=replace(
            bundle.evidence,
            reference=reference if is_separate else bundle.evidence.reference,
        ),
    )
    return replace(
        bundle,
        provenance=bundle.provenance
        | {"derived_from": target.ref, "recalibrated_on": len(cohort.truth)},
    )
