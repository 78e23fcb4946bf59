"""The API's heavy work. It runs in a helper process, so that it can neither stall nor crash /predict."""

import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import orjson
from protolvq import labels
from protolvq.document import from_export, to_export
from protolvq.errors import DamagedModelError, InvalidInputError
from protolvq.evaluation.report import external_report, validation_report
from protolvq.evaluation.report_types import Report

from protolvq_service.api import tensors
from protolvq_service.api.answers import Answer, answer
from protolvq_service.intake.objects import Objects, checked_names, kind_of
from protolvq_service.intake.payload import Files, Payload, open_payload
from protolvq_service.intake.queries import Target, inline_objects, measure
from protolvq_service.intake.training import prepare_order
from protolvq_service.intake.uploads import attach_text, read_objects
from protolvq_service.jobs.order import save_order
from protolvq_service.schemas.requests import (
    DeriveRequest,
    EvaluateRequest,
    ExportedModel,
    NewObjects,
    PredictRequest,
    TrainRequest,
)
from protolvq_service.settings import Settings
from protolvq_service.store import Store
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.job_records import Submission
from protolvq_service.store.registry import Ref

_MOST_SUBGROUPS = 100


@cache
def _store() -> Store:
    return Store(Settings())


def prepare() -> None:
    """Importing this module is all that a helper needs."""


def _target(ref: Ref) -> Target:
    version = _store().registry.resolve(ref)
    return Target(_store().registry.load(version)[0], version.ref, ref.version is not None)


def _new_objects(request: NewObjects, files: Files, target: Target) -> Objects:
    settings, kind = _store().settings, kind_of(request.dissimilarities, request.vectors, files)
    if kind not in files:
        settings.check_limit("max_batch_rows", len(getattr(request, kind)), "rows")
        return inline_objects(request, kind, target)
    objects = read_objects(kind, request, files, settings, settings.max_batch_rows, request.ids, target.wanted(kind))
    given = checked_names(request.columns, objects.values.shape[1], "columns", "values a row")
    if given and objects.columns and given != objects.columns:
        raise InvalidInputError(f"columns: the {kind} file names its own columns, and differently. Leave one out.")
    objects.columns = objects.columns or given
    return objects


def submit(payload: Payload, job_id: str) -> Submission:
    request, files = open_payload(TrainRequest, payload)
    order, values = prepare_order(request, files, _store().settings)
    save_order(_store().storage, job_id, order, values)
    asked = [request.name, order.data_sha256, order.positive, order.options.model_dump()]
    fingerprint = hashlib.sha256(orjson.dumps(asked, option=orjson.OPT_SORT_KEYS)).hexdigest()
    return Submission(job_id, request.name or f"model-{job_id[:12]}", fingerprint, order.warnings)


def predict(payload: Payload) -> Answer:
    request, files = open_payload(PredictRequest, payload)
    target = _target(Ref.parse(request.model))
    return answer(request, _new_objects(request, files, target), target)


def infer(body: Path, header_length: int | None, ref: Ref) -> Answer:
    return tensors.infer(body.read_bytes(), header_length, _target(ref), _store().settings)


def evaluate(payload: Payload, ref: Ref) -> Report:
    target = _target(ref)
    request, files = open_payload(EvaluateRequest, payload)
    objects = _new_objects(request, files, target)
    attach_text(objects, request, files, _store().settings)
    ids, text = objects.names, objects.text
    labels.check_present(text["label"], ids, "labels")
    if "subgroup" in text and len(labels.encode(text["subgroup"], ids, "subgroups")[0]) > _MOST_SUBGROUPS:
        raise InvalidInputError(f"subgroups: there are more than {_MOST_SUBGROUPS}. Patients belong in `groups`.")
    report = external_report(
        target.bundle,
        measure(objects, target).dissimilarities,
        labels.encode_as(text["label"], target.bundle.model.classes, "labels"),
        labels.encode(text["group"], ids, "groups")[1] if "group" in text else None,
        text.get("subgroup"),
        request.prevalence,
        request.unclassified_below,
    )
    return report.model_copy(update={"model": target.ref, "warnings": report.warnings + objects.warnings})


def derive(request: DeriveRequest, ref: Ref) -> Artefact:
    bundle, source, _ = _target(ref)
    if "operating_point" in request.model_fields_set:
        bundle = bundle.at(request.operating_point)
    elif request.unclassified_below is None:
        raise InvalidInputError("Give operating_point, unclassified_below or both.")
    if request.unclassified_below is not None:
        bundle = replace(bundle, model=replace(bundle.model, unclassified_below=request.unclassified_below))
    bundle = replace(bundle, provenance=bundle.provenance | {"derived_from": source})
    return pack(bundle, validation_report(bundle))


def export(ref: Ref) -> tuple[str, bytes]:
    target = _target(ref)
    return target.ref, orjson.dumps(to_export(target.bundle, ref.name))


def import_(payload: Payload) -> tuple[str, Artefact]:
    exported, _ = open_payload(ExportedModel, payload)
    try:
        bundle = from_export(exported.content, exported.sha256)
    except DamagedModelError as error:
        raise InvalidInputError(str(error)) from None
    return exported.name, pack(bundle, validation_report(bundle))


def report_page(ref: Ref, report: Report | None) -> str:
    # Imported here, so that the first upload does not wait for matplotlib.
    from protolvq_service.pages.report import render_report

    target = _target(ref)
    return render_report(_store().registry.info(Ref.parse(target.ref)), target.bundle, report)
