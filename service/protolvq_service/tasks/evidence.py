"""Reports on other cohorts, and versions derived from a model."""

from dataclasses import replace

from protolvq.errors import InvalidInputError
from protolvq.evaluation.paired import paired_differences
from protolvq.evaluation.report import external_outcomes, external_report, validation_report
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.model.bundle import Bundle
from pydantic import JsonValue

from protolvq_service.errors import ForbiddenError
from protolvq_service.intake.cohorts import Labelled, labelled, labelled_for_each
from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.schemas.evidence import CompareRequest, RecalibrateRequest
from protolvq_service.schemas.requests import CohortRequest, DeriveRequest, EvaluateRequest
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def _report(cohort: Labelled, request: CohortRequest) -> Report:
    answers, truth, groups, subgroups = cohort
    report = external_report(
        answers.target.bundle,
        answers.dissimilarities,
        truth,
        groups,
        subgroups,
        request.prevalence,
        request.unclassified_below,
        found=answers.arrays,
    )
    warnings = cohort.overlap() + report.warnings + answers.warnings
    return report.model_copy(update={"model": answers.target.ref, "warnings": warnings})


def evaluate(payload: Payload, ref: Ref, may_save: bool = False) -> tuple[Report, str | None]:
    """Report on a labelled cohort. Gives the report, and the name to keep it under."""
    target = load_target(ref)
    request, files = open_payload(EvaluateRequest, payload)
    if request.save_as is not None and not may_save:
        raise ForbiddenError("save_as: keeping a report needs a key with the role train.")
    return _report(labelled(request, files, target, own_store().settings), request), request.save_as


def compare(payload: Payload) -> Comparison:
    """Report on several versions with one cohort, and on their differences."""
    request, files = open_payload(CompareRequest, payload)
    targets = [load_target(Ref.parse(ref)) for ref in request.models]
    refs = [each.ref for each in targets]
    if repeated := next((ref for ref in refs if refs.count(ref) > 1), None):
        raise InvalidInputError(f"models: it names {repeated} more than once. List each version once.")
    cohorts = dict(zip(refs, labelled_for_each(request, files, targets, own_store().settings), strict=True))
    outcomes = {
        ref: external_outcomes(each.answers.target.bundle, each.answers.arrays, each.truth, each.groups)
        for ref, each in cohorts.items()
    }
    differences = paired_differences(outcomes)
    warnings = [f"{ref}: {warning}" for ref, each in cohorts.items() for warning in each.overlap()]
    if len(differences) > 1:
        warnings.append(f"The p values are not adjusted for there being {len(differences)} pairs of models.")
    reports = [_report(each, request) for each in cohorts.values()]
    return Comparison(models=reports, differences=differences, warnings=warnings)


def _published(bundle: Bundle, request: DeriveRequest | RecalibrateRequest, *, choose_again: bool) -> Artefact:
    """Apply the request's changes. What it leaves out stays, or with `choose_again` is met on the new evidence."""
    given, sets = request.model_fields_set, bundle.evidence.sets
    if choose_again or "operating_point" in given:
        bundle = bundle.at(request.operating_point if "operating_point" in given else bundle.operating_point)
    if choose_again or "coverage" in given:
        coverage = request.coverage if "coverage" in given else sets.coverage if sets else None
        bundle = replace(bundle, evidence=bundle.evidence.covering(coverage, bundle.model.positive))
    if request.unclassified_below is not None:
        bundle = replace(bundle, model=replace(bundle.model, unclassified_below=request.unclassified_below))
    return pack(bundle, validation_report(bundle))


def derive(request: DeriveRequest, ref: Ref) -> Artefact:
    """Give the same prototypes with another cut."""
    bundle, source, _ = load_target(ref)
    if request.unclassified_below is None and not {"operating_point", "coverage"} & request.model_fields_set:
        raise InvalidInputError("Give operating_point, unclassified_below or coverage, or several of them.")
    bundle = replace(bundle, provenance=bundle.provenance | {"derived_from": source})
    return _published(bundle, request, choose_again=False)


def recalibrate(payload: Payload, ref: Ref) -> Artefact:
    """Give the same prototypes with probabilities, a cut and sets that were fitted to another site's cohort."""
    from protolvq.evaluation.recalibration import recalibrated

    target = load_target(ref)
    request, files = open_payload(RecalibrateRequest, payload)
    cohort = labelled(request, files, target, own_store().settings)
    bundle = recalibrated(*cohort, prevalence=request.prevalence, overlap=cohort.training_overlap())
    origin: dict[str, JsonValue] = {"derived_from": target.ref, "recalibrated_on": len(cohort.truth)}
    return _published(replace(bundle, provenance=bundle.provenance | origin), request, choose_again=True)
