"""The client's methods for new objects."""

import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, Literal, TypeVar, Unpack

from protolvq.answering.reply import Predictions

from protolvq_service.client.bodies import prediction_request
from protolvq_service.client.connection import segment
from protolvq_service.client.errors import ServiceError
from protolvq_service.client.models import ModelCalls
from protolvq_service.client.options import (
    FhirSystems,
    PredictOptions,
    PredictWithOptions,
)
from protolvq_service.schemas.replies import Job, Prototypes

Object = TypeVar("Object")
_Row = dict[str, float | None]
"""An object's dissimilarities so far, by prototype. None is a failed measurement."""


def _result_path(job: Job | str) -> str:
    job_id = job if isinstance(job, str) else job.id
    return f"/jobs/{segment(job_id)}/result"


class PredictionCalls(ModelCalls):
    """Scoring new objects."""

    def predict(self, model: str, **options: Unpack[PredictOptions]) -> Predictions:
        """Score new objects.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``.
        **options
            The fields of `/predict`. Data may be arrays, data frames, series, paths or
            lists.

        Returns
        -------
        Predictions

        Examples
        --------
        >>> row = {"s1": 0.2, "s2": 0.3, "s3": 0.8, "s4": 0.7}
        >>> client.predict("example:1", dissimilarities=[row]).predictions[0].label
        'target'
        """
        body = prediction_request(model, options)
        response = self._call("POST", "/predict", body)
        return Predictions.model_validate_json(response.content)

    def predict_fhir(
        self,
        model: str,
        *,
        fhir: FhirSystems | None = None,
        **options: Unpack[PredictOptions],
    ) -> dict[str, Any]:
        """Score new objects, for a hospital's system.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``.
        fhir : dict, optional
            ``patient_system`` and ``specimen_system``: the URIs under which the server
            knows the patients' ids, and with `groups` the samples'.
        **options
            The fields of `/predict`.

        Returns
        -------
        dict
            A FHIR R4 transaction, with one RiskAssessment for each patient.

        Examples
        --------
        >>> new = {"dissimilarities": matrix[:1], "columns": ids, "ids": ["P7"]}
        >>> systems = {"patient_system": "urn:oid:1.2.3"}
        >>> bundle = client.predict_fhir("example:1", fhir=systems, **new)
        >>> bundle["entry"][0]["resource"]["subject"]["identifier"]
        {'system': 'urn:oid:1.2.3', 'value': 'P7'}
        """
        body = prediction_request(model, {**options, "fhir": fhir})
        response = self._call("POST", "/predict", body, accept="application/fhir+json")
        return dict(response.json())

    def submit_batch(
        self,
        model: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> Job:
        """Have the workers score new objects.

        However often the request is retried, there is one job.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``. The version is pinned now.
        idempotency_key : str, optional
            A repeat with the same key gives the first job. By default each call makes
            its own.
        **options
            The fields of `/predict`.

        Returns
        -------
        Job
            To `wait` for, or to `cancel`.

        Examples
        --------
        >>> client.submit_batch("example:1", dissimilarities=matrix, columns=ids).model
        'example:1'
        """
        body = prediction_request(model, options)
        key = idempotency_key or uuid.uuid4().hex
        response = self._call("POST", "/batches", body, key=key)
        return Job.model_validate_json(response.content)

    def result(self, job: Job | str) -> Predictions:
        """Fetch a finished batch's answers.

        Parameters
        ----------
        job : Job or str
            The batch, or its id.

        Returns
        -------
        Predictions

        Examples
        --------
        >>> new = {"dissimilarities": matrix, "columns": ids}
        >>> batch = client.wait(client.submit_batch("example:1", **new))
        >>> client.result(batch).predictions[0].label
        'target'
        """
        response = self._call("GET", _result_path(job))
        return Predictions.model_validate_json(response.content)

    def save_result(
        self, job: Job | str, file: IO[bytes], *, format: Literal["csv", "json"] = "csv"
    ) -> None:
        """Write a finished batch's answers as they arrive, however many there are.

        Parameters
        ----------
        job : Job or str
            The batch, or its id.
        file : file
            Open for writing bytes.
        format : {"csv", "json"}, default="csv"
            A table, or the reply of `/predict`.

        Examples
        --------
        >>> new = {"dissimilarities": matrix, "columns": ids}
        >>> batch = client.wait(client.submit_batch("example:1", **new))
        >>> with open("answers.csv", "wb") as file:
        ...     client.save_result(batch, file)
        """
        self._download(_result_path(job), file, format=format)

    def predict_with(
        self,
        model: str,
        objects: Sequence[Object] | Mapping[str, Object],
        dissimilarity: Callable[[Object, str], float | None],
        *,
        early_stop: bool = False,
        **options: Unpack[PredictWithOptions],
    ) -> Predictions:
        """Measure new objects against the model's prototypes only, and score them.

        The version is pinned first, so retraining meanwhile cannot change what the
        measurements mean.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``.
        objects : sequence or mapping
            Whatever `dissimilarity` compares. A mapping's keys are the ids.
        dissimilarity : callable
            Takes an object and a prototype's id. With `early_stop` it may return None
            or NaN for a measurement that failed.
        early_stop : bool, default=False
            Measures one prototype at a time, and only until each object's label is
            settled.
        **options
            Further fields of `/predict`.

        Returns
        -------
        Predictions

        Examples
        --------
        >>> places = {"s1": 0.0, "s2": 0.2, "s3": 0.8, "s4": 0.9}
        >>> def distance(place, prototype):
        ...     return abs(place - places[prototype])
        >>> reply = client.predict_with("example:1", {"new": 0.7}, distance)
        >>> reply.predictions[0].label
        'clutter'
        """
        listed = self.prototypes(model)
        if isinstance(objects, Mapping):
            options["ids"] = list(objects)
            objects = list(objects.values())

        def measure(item: Object, prototype: str) -> float | None:
            value = dissimilarity(item, prototype)
            return None if value is None or math.isnan(value) else float(value)

        if early_stop:
            return self._predict_until_settled(listed, objects, measure, options)
        ids = [prototype.id for prototype in listed.prototypes]
        rows = [{name: measure(item, name) for name in ids} for item in objects]
        return self.predict(listed.model, dissimilarities=rows, **options)

    def _predict_until_settled(
        self,
        listed: Prototypes,
        objects: Sequence[Object],
        measure: Callable[[Object, str], float | None],
        options: PredictWithOptions,
    ) -> Predictions:
        """Measure what the service asks for next, until it asks for nothing more."""
        order = _starting_order(listed, options)
        rows = [_first_measurement(item, order, measure) for item in objects]
        while True:
            reply = self.predict(
                listed.model, dissimilarities=rows, partial=True, **options
            )
            asked_for = [
                self._next_prototype(reply, place, rows, options)
                for place in range(len(rows))
            ]
            if not any(asked_for):
                return reply
            for item, row, prototype in zip(objects, rows, asked_for, strict=True):
                if prototype is not None:
                    row[prototype] = measure(item, prototype)

    def _next_prototype(
        self,
        reply: Predictions,
        place: int,
        rows: list[_Row],
        options: PredictWithOptions,
    ) -> str | None:
        """Give the prototype to measure next for one object, if any.

        A measurement that failed is unavailable for its own object only. So where the
        service asks for such a one, that object's answer in `reply` is replaced by one
        for which it is ruled out.
        """
        row = rows[place]
        if reply.predictions[place].next_prototype in row:
            failed = [name for name, value in row.items() if value is None]
            unavailable = [*(options.get("unavailable") or ()), *failed]
            narrowed: PredictWithOptions = {**options, "unavailable": unavailable}
            second_reply = self.predict(
                reply.model, dissimilarities=rows, partial=True, **narrowed
            )
            reply.predictions[place] = second_reply.predictions[place]
        return reply.predictions[place].next_prototype


def _starting_order(listed: Prototypes, options: PredictWithOptions) -> list[str]:
    """List the available prototypes, with the best one to start with first."""
    if listed.first_prototype is None:
        raise ServiceError(
            f"early_stop: {listed.model} was trained by an earlier release. "
            "Train it again.",
            status=422,
        )
    unavailable = [str(name) for name in options.get("unavailable") or ()]
    ids = [prototype.id for prototype in listed.prototypes]
    order = dict.fromkeys([listed.first_prototype, *ids])
    return [name for name in order if name not in unavailable]


def _first_measurement(
    item: Object, order: list[str], measure: Callable[[Object, str], float | None]
) -> _Row:
    """Measure an object against prototypes in turn, until one measurement succeeds."""
    row: _Row = {}
    for prototype in order:
        row[prototype] = measure(item, prototype)
        if row[prototype] is not None:
            break
    return row
