"""The client's methods for new objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar, Unpack

from protolvq_service.client.bodies import build_request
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
        dissimilarity: Callable[[Object, str], float],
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
            Takes an object and a prototype's id.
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
        rows = [{each.id: float(dissimilarity(item, each.id)) for each in listed.prototypes} for item in objects]
        return self.predict(listed.model, dissimilarities=rows, **options)
