"""Reports on other cohorts, and versions derived from a model."""

from dataclasses import replace
from typing import NamedTuple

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
from protolvq_service.tasks.stores import helper_store, load_target


class Evaluation(NamedTuple):
    """A report on a cohort, the name to keep it under, and the cohort's file names."""

    report: Report
    save_as: str | None
    file_names: list[str]


def evaluate(payload: Payload, ref: Ref) -> Evaluation:
    """Report on a labelled cohort."""
    target = load_target(ref)
    payload, _ = split(payload)
    request, files = open_payload(EvaluateRequest, payload)
    limits = helper_store().settings.batch_limits
    report = evaluating.evaluate(request, files, target, limits)
    return Evaluation(report, request.save_as, list(payload.names.values()))


def compare(payload: Payload) -> Comparison:
    """Report on several versions with one cohort, and on their differences."""
    request, files = open_payload(CompareRequest, payload)
    targets = [load_target(Ref.parse(ref)) for ref in request.models]
    limits = helper_store().settings.batch_limits
    return evaluating.compare(request, files, targets, limits)


def _apply_changes(
    bundle: Bundle, request: DeriveRequest | RecalibrateRequest, *, choose_again: bool
) -> Bundle:
    """Give a model the request's operating point, coverage and `unclassified_below`.

    What the request leaves out stays. With `choose_again`, the model's own operating
    point and coverage are then met anew on its evidence.
    """
    given = request.model_fields_set
    sets = bundle.evidence.sets

    if "operating_point" in given:
        bundle = bundle.with_operating_point(request.operating_point)
    elif choose_again:
        bundle = bundle.with_operating_point(bundle.operating_point)

    if "coverage" in given:
        bundle = _with_coverage(bundle, request.coverage)
    elif choose_again:
        bundle = _with_coverage(bundle, sets.coverage if sets else None)

    if request.unclassified_below is not None:
        model = replace(bundle.model, unclassified_below=request.unclassified_below)
        bundle = replace(bundle, model=model)
    return bundle


def _with_coverage(bundle: Bundle, coverage: float | None) -> Bundle:
    evidence = bundle.evidence.with_coverage(coverage, bundle.model.positive)
    return replace(bundle, evidence=evidence)


def derive(request: DeriveRequest, ref: Ref) -> Artefact:
    """Give the same prototypes with another operating point, cut-off or coverage."""
    target = load_target(ref)
    given = request.model_fields_set
    asks_for_change = (
        request.unclassified_below is not None
        or "operating_point" in given
        or "coverage" in given
    )
    if not asks_for_change:
        raise InvalidInputError(
            "Give operating_point, unclassified_below or coverage, or several of them."
        )
    provenance = target.bundle.provenance | {"derived_from": target.ref}
    bundle = replace(target.bundle, provenance=provenance)
    bundle = _apply_changes(bundle, request, choose_again=False)
    return pack(bundle, validation_report(bundle))


def recalibrate(payload: Payload, ref: Ref) -> tuple[Artefact, bool]:
    """Give the same prototypes, calibrated on another site's cohort.

    Also give whether the request may redefine the name.
    """
    target = load_target(ref)
    request, files = open_payload(RecalibrateRequest, payload)
    limits = helper_store().settings.batch_limits
    bundle = evaluating.recalibrate(request, files, target, limits)
    bundle = _apply_changes(bundle, request, choose_again=True)
    return pack(bundle, validation_report(bundle)), request.redefine
