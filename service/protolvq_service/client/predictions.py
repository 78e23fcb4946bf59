"""The client's methods for new objects."""

import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, Literal, TypeVar, Unpack

from protolvq.answering.reply import Predictions

from protolvq_service.client.bodies import build_request
from protolvq_service.client.connection import segment
from protolvq_service.client.errors import ServiceError
from protolvq_service.client.models import ModelCalls
from protolvq_service.client.options import PredictOptions, PredictWithOptions
from protolvq_service.schemas.replies import Job

Object = TypeVar("Object")


def _result_path(job: Job | str) -> str:
    return f"/jobs/{segment(job if isinstance(job, str) else job.id)}/result"


class PredictionCalls(ModelCalls):
    """Scoring new objects."""

    def predict(self, model: str, **options: Unpack[PredictOptions]) -> Predictions:
        """Score new objects.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``.
        **options
            The fields of `/predict`. Data may be arrays, data frames, series, paths or lists.

        Returns
        -------
        Predictions

        Examples
        --------
        >>> row = {"s1": 0.2, "s2": 0.3, "s3": 0.8, "s4": 0.7}
        >>> client.predict("example:1", dissimilarities=[row]).predictions[0].label
        'target'
        """
        body = build_request({"model": model, **options})
        return Predictions.model_validate_json(
            self._call("POST", "/predict", body).content
        )

    def predict_fhir(
        self, model: str, **options: Unpack[PredictOptions]
    ) -> dict[str, Any]:
        """Score new objects, for a hospital's system.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``.
        **options
            The fields of `/predict`.

        Returns
        -------
        dict
            A FHIR R4 Bundle of one RiskAssessment for each object.

        Examples
        --------
        >>> client.predict_fhir("example:1", dissimilarities=matrix, columns=ids)["entry"][0]["resource"]["status"]
        'final'
        """
        body = build_request({"model": model, **options})
        return dict(
            self._call("POST", "/predict", body, accept="application/fhir+json").json()
        )

    def submit_batch(
        self,
        model: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> Job:
        """Have the workers score new objects. However often the request is retried, there is one job.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``. The version is pinned now.
        idempotency_key : str, optional
            A repeat with the same key gives the first job. By default each call makes its own.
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
        body, key = (
            build_request({"model": model, **options}),
            idempotency_key or uuid.uuid4().hex,
        )
        return Job.model_validate_json(
            self._call("POST", "/batches", body, key=key).content
        )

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
        >>> batch = client.wait(client.submit_batch("example:1", dissimilarities=matrix, columns=ids))
        >>> client.result(batch).predictions[0].label
        'target'
        """
        return Predictions.model_validate_json(
            self._call("GET", _result_path(job)).content
        )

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
        >>> batch = client.wait(client.submit_batch("example:1", dissimilarities=matrix, columns=ids))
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

        The version is pinned first, so retraining meanwhile cannot change what the measurements mean.

        Parameters
        ----------
        model : str
            ``name``, ``name:3`` or ``name@alias``.
        objects : sequence or mapping
            Whatever `dissimilarity` compares. A mapping's keys are the ids.
        dissimilarity : callable
            Takes an object and a prototype's id. With `early_stop` it may return None or NaN for a measurement
            that failed.
        early_stop : bool, default=False
            Measures one prototype at a time, and only until each object's label is settled.
        **options
            Further fields of `/predict`.

        Returns
        -------
        Predictions

        Examples
        --------
        >>> places = {"s1": 0.0, "s2": 0.2, "s3": 0.8, "s4": 0.9}
        >>> reply = client.predict_with("example:1", {"new": 0.7}, lambda x, name: abs(x - places[name]))
        >>> reply.predictions[0].label
        'clutter'
        """
        listed = self.prototypes(model)
        if isinstance(objects, Mapping):
            options["ids"], objects = list(objects), list(objects.values())
        ids = [each.id for each in listed.prototypes]

        def measure(item: Object, name: str) -> float | None:
            value = dissimilarity(item, name)
            return None if value is None or math.isnan(value) else float(value)

        if not early_stop:
            rows = [{name: measure(item, name) for name in ids} for item in objects]
            return self.predict(listed.model, dissimilarities=rows, **options)
        if listed.first_prototype is None:
            raise ServiceError(
                f"early_stop: {listed.model} was trained by an earlier release. Train it again.",
                422,
            )
        barred = [str(name) for name in options.get("unavailable") or ()]
        openers = [
            name
            for name in dict.fromkeys([listed.first_prototype, *ids])
            if name not in barred
        ]
        rows = [{} for _ in objects]
        for item, row in zip(objects, rows, strict=True):
            for name in openers:
                row[name] = measure(item, name)
                if row[name] is not None:
                    break
        while True:
            reply = self.predict(
                listed.model, dissimilarities=rows, partial=True, **options
            )
            asked = [
                self._next_prototype(reply, place, rows, options)
                for place in range(len(rows))
            ]
            if not any(asked):
                return reply
            for item, row, name_asked in zip(objects, rows, asked, strict=True):
                if name_asked is not None:
                    row[name_asked] = measure(item, name_asked)

    def _next_prototype(
        self,
        reply: Predictions,
        place: int,
        rows: list[dict[str, float | None]],
        options: PredictWithOptions,
    ) -> str | None:
        """A measurement that failed is unavailable for its own object only, so that object is asked about again."""
        if reply.predictions[place].next_prototype in rows[place]:
            failed = [name for name, value in rows[place].items() if value is None]
            again: PredictWithOptions = {
                **options,
                "unavailable": [*(options.get("unavailable") or ()), *failed],
            }
            asked = self.predict(
                reply.model, dissimilarities=rows, partial=True, **again
            )
            reply.predictions[place] = asked.predictions[place]
        return reply.predictions[place].next_prototype
