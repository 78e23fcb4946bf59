"""The client's methods for new objects."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar, Unpack

from protolvq_service.client.bodies import build_request
from protolvq_service.client.errors import ServiceError
from protolvq_service.client.models import ModelCalls
from protolvq_service.client.options import PredictOptions, PredictWithOptions
from protolvq_service.schemas.replies import Predictions

Object = TypeVar("Object")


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
        return Predictions.model_validate_json(self._call("POST", "/predict", body).content)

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
            raise ServiceError(f"early_stop: {listed.model} was trained by an earlier release. Train it again.", 422)
        barred = [str(name) for name in options.get("unavailable") or ()]
        openers = [name for name in dict.fromkeys([listed.first_prototype, *ids]) if name not in barred]
        rows = [{} for _ in objects]
        for item, row in zip(objects, rows, strict=True):
            for name in openers:
                row[name] = measure(item, name)
                if row[name] is not None:
                    break
        while True:
            reply = self.predict(listed.model, dissimilarities=rows, partial=True, **options)
            asked = [self._next_prototype(reply, place, rows, options) for place in range(len(rows))]
            if not any(asked):
                return reply
            for item, row, name_asked in zip(objects, rows, asked, strict=True):
                if name_asked is not None:
                    row[name_asked] = measure(item, name_asked)

    def _next_prototype(
        self, reply: Predictions, place: int, rows: list[dict[str, float | None]], options: PredictWithOptions
    ) -> str | None:
        """A measurement that failed is unavailable for its own object only, so that object is asked about again."""
        if reply.predictions[place].next_prototype in rows[place]:
            failed = [name for name, value in rows[place].items() if value is None]
            again: PredictWithOptions = {**options, "unavailable": [*(options.get("unavailable") or ()), *failed]}
            asked = self.predict(reply.model, dissimilarities=rows, partial=True, **again)
            reply.predictions[place] = asked.predictions[place]
        return reply.predictions[place].next_prototype
