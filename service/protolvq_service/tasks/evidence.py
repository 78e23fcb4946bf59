"""Reports on other cohorts, and versions derived from a model."""

from dataclasses import replace

from protolvq.data import labels
from protolvq.errors import InvalidInputError
from protolvq.evaluation.report import external_report, validation_report
from protolvq.evaluation.report_types import Report

from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.intake.queries import answered
from protolvq_service.schemas.requests import DeriveRequest, EvaluateRequest
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store

_MOST_SUBGROUPS = 100


def evaluate(payload: Payload, ref: Ref) -> Report:
    """Report on a labelled cohort."""
    target = load_target(ref)
    request, files = open_payload(EvaluateRequest, payload)
    answers = answered(request, files, target, own_store().settings)
    ids, text = answers.objects.names, answers.objects.text
    labels.check_present(text["label"], ids, "labels")
    if "subgroup" in text and len(labels.encode(text["subgroup"], ids, "subgroups")[0]) > _MOST_SUBGROUPS:
        raise InvalidInputError(f"subgroups: there are more than {_MOST_SUBGROUPS}. Patients belong in `groups`.")
    report = external_report(
        target.bundle,
        answers.dissimilarities,
        labels.encode_as(text["label"], target.bundle.model.classes, "labels"),
        labels.encode(text["group"], ids, "groups")[1] if "group" in text else None,
        text.get("subgroup"),
        request.prevalence,
        request.unclassified_below,
        found=answers.arrays,
    )
    return report.model_copy(update={"model": target.ref, "warnings": report.warnings + answers.warnings})


def derive(request: DeriveRequest, ref: Ref) -> Artefact:
    """Give the same prototypes with another cut."""
    bundle, source, _ = load_target(ref)
    if "operating_point" in request.model_fields_set:
        bundle = bundle.at(request.operating_point)
    elif request.unclassified_below is None:
        raise InvalidInputError("Give operating_point, unclassified_below or both.")
    if request.unclassified_below is not None:
        bundle = replace(bundle, model=replace(bundle.model, unclassified_below=request.unclassified_below))
    bundle = replace(bundle, provenance=bundle.provenance | {"derived_from": source})
    return pack(bundle, validation_report(bundle))
