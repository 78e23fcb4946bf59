"""Reports on other cohorts, and versions derived from a model."""

from dataclasses import replace

from protolvq.errors import InvalidInputError
from protolvq.evaluation.report import validation_report
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.model.bundle import Bundle
from protolvq.workflows import evaluating

from protolvq_service.intake.payload import Payload, open_payload, split
from protolvq_service.schemas.evidence import CompareRequest, RecalibrateRequest
from protolvq_service.schemas.requests import DeriveRequest, EvaluateRequest
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def evaluate(payload: Payload, ref: Ref) -> tuple[Report, str | None, list[str]]:
    """Report on a labelled cohort. Gives the report, the name to keep it under, and the names of its files."""
    target, payload = load_target(ref), split(payload)[0]
    request, files = open_payload(EvaluateRequest, payload)
    report = evaluating.evaluate(
        request, files, target, own_store().settings.batch_limits
    )
    return report, request.save_as, list(payload.names.values())


def compare(payload: Payload) -> Comparison:
    """Report on several versions with one cohort, and on their differences."""
    request, files = open_payload(CompareRequest, payload)
    targets = [load_target(Ref.parse(ref)) for ref in request.models]
    return evaluating.compare(
        request, files, targets, own_store().settings.batch_limits
    )


def _published(
    bundle: Bundle, request: DeriveRequest | RecalibrateRequest, *, choose_again: bool
) -> Artefact:
    """Apply the request's changes. What it leaves out stays, or with `choose_again` is met on the new evidence."""
    given, sets = request.model_fields_set, bundle.evidence.sets
    if choose_again or "operating_point" in given:
        bundle = bundle.at(
            request.operating_point
            if "operating_point" in given
            else bundle.operating_point
        )
    if choose_again or "coverage" in given:
        coverage = (
            request.coverage if "coverage" in given else sets.coverage if sets else None
        )
        bundle = replace(
            bundle, evidence=bundle.evidence.covering(coverage, bundle.model.positive)
        )
    if request.unclassified_below is not None:
        bundle = replace(
            bundle,
            model=replace(bundle.model, unclassified_below=request.unclassified_below),
        )
    return pack(bundle, validation_report(bundle))


def derive(request: DeriveRequest, ref: Ref) -> Artefact:
    """Give the same prototypes with another cut."""
    bundle, source, *_ = load_target(ref)
    if (
        request.unclassified_below is None
        and not {"operating_point", "coverage"} & request.model_fields_set
    ):
        raise InvalidInputError(
            "Give operating_point, unclassified_below or coverage, or several of them."
        )
    bundle = replace(bundle, provenance=bundle.provenance | {"derived_from": source})
    return _published(bundle, request, choose_again=False)


def recalibrate(payload: Payload, ref: Ref) -> tuple[Artefact, bool]:
    """Give the same prototypes fitted to another site's cohort, and whether the request may redefine the name."""
    target = load_target(ref)
    request, files = open_payload(RecalibrateRequest, payload)
    bundle = evaluating.recalibrate(
        request, files, target, own_store().settings.batch_limits
    )
    return _published(bundle, request, choose_again=True), request.redefine
