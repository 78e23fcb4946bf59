"""The client's methods for evidence about models."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from protolvq.evaluation.report_types import Comparison, Report

from protolvq_service.client.bodies import Request, build_request, ids_request
from protolvq_service.client.connection import segment
from protolvq_service.client.evaluations import EvaluationCalls
from protolvq_service.client.options import CohortOptions, CutOptions
from protolvq_service.schemas.evidence import HeldOutPredictions, SearchResult
from protolvq_service.schemas.replies import ModelInfo


class EvaluateOptions(CohortOptions, total=False):
    """The fields of `/evaluate`."""

    unclassified_below: float | None
    save_as: str | None


class CompareOptions(CohortOptions, total=False):
    """The fields of `/compare`, less the models."""

    unclassified_below: float | None


class RecalibrateOptions(CohortOptions, CutOptions, total=False):
    """The fields of `/recalibrate`."""


class EvidenceCalls(EvaluationCalls):
    """Reports, other cohorts, and derived versions."""

    def report(self, ref: str, *, prevalence: float | None = None) -> Report:
        """Fetch a model's cross-validated figures.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        prevalence : float, optional
            Adds PPV and NPV at this prevalence.

        Returns
        -------
        Report

        Examples
        --------
        >>> client.report("example:1").n
        4
        """
        path = f"/models/{segment(ref)}/report"
        response = self._call("GET", path, prevalence=prevalence)
        return Report.model_validate_json(response.content)

    def report_url(self, ref: str) -> str:
        """Give the address of a model's report page.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        str

        Examples
        --------
        >>> client.report_url("example:1").removeprefix(client.url)
        '/models/example:1/report.html'
        """
        return f"{self.url}/models/{segment(ref)}/report.html"

    def evaluate(self, ref: str, **options: Unpack[EvaluateOptions]) -> Report:
        """Measure a stored model on another labelled cohort.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        **options
            The fields of `/evaluate`. ``save_as`` keeps the report under a name.

        Returns
        -------
        Report

        Examples
        --------
        >>> cohort = {"dissimilarities": new_rows, "columns": ids, "labels": labels}
        >>> client.evaluate("example:1", **cohort).auroc.value
        1.0
        """
        path = f"/models/{segment(ref)}/evaluate"
        body = build_request(options)
        saves_nothing = options.get("save_as") is None
        response = self._call("POST", path, body, repeatable=saves_nothing)
        return Report.model_validate_json(response.content)

    def derive(self, ref: str, **changes: Unpack[CutOptions]) -> ModelInfo:
        """Make a new version with the same prototypes and another cut.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        **changes
            The fields of `/derive`. One that is left out stays as it is.

        Returns
        -------
        ModelInfo

        Examples
        --------
        >>> client.derive("example:1", operating_point={"threshold": 0.3}).threshold
        0.3
        """
        path = f"/models/{segment(ref)}/derive"
        body = Request(changes, files={})
        response = self._call("POST", path, body, repeatable=False)
        return ModelInfo.model_validate_json(response.content)

    def recalibrate(self, ref: str, **options: Unpack[RecalibrateOptions]) -> ModelInfo:
        """Make a new version, fitted to a labelled cohort from another site.

        It has the same prototypes.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        **options
            The fields of `/evaluate`, and ``operating_point`` and ``coverage``. One of
            those two that is left out is met again on this cohort, and None removes it.

        Returns
        -------
        ModelInfo

        Examples
        --------
        >>> cohort = {"dissimilarities": new_rows, "columns": ids, "labels": labels}
        >>> client.recalibrate("example:1", **cohort).provenance["recalibrated_on"]
        4
        """
        fields, files = build_request(options)
        # `build_request` drops every None, but for these two the service must get it.
        nulls: dict[str, None] = {
            name: None for name in ("operating_point", "coverage") if name in options
        }
        body = Request({**nulls, **fields}, files)
        path = f"/models/{segment(ref)}/recalibrate"
        response = self._call("POST", path, body, repeatable=False)
        return ModelInfo.model_validate_json(response.content)

    def compare(
        self, models: Sequence[str], **options: Unpack[CompareOptions]
    ) -> Comparison:
        """Measure several versions on one labelled cohort, with paired differences.

        Parameters
        ----------
        models : list of str
            Their refs. Each is set against those before it.
        **options
            The fields of `/evaluate`.

        Returns
        -------
        Comparison

        Examples
        --------
        >>> cohort = {"dissimilarities": new_rows, "columns": ids, "labels": labels}
        >>> other = client.derive("example:1", operating_point={"threshold": 0.3}).model
        >>> client.compare(["example:1", other], **cohort).differences[0].auroc.value
        0.0
        """
        body = build_request({"models": models, **options})
        response = self._call("POST", "/compare", body)
        return Comparison.model_validate_json(response.content)

    def compare_page(
        self, models: Sequence[str], **options: Unpack[CompareOptions]
    ) -> str:
        """Give what `compare` finds as one self-contained HTML page.

        Parameters
        ----------
        models : list of str
            Their refs. Each is set against those before it.
        **options
            The fields of `/evaluate`.

        Returns
        -------
        str

        Examples
        --------
        >>> cohort = {"dissimilarities": new_rows, "columns": ids, "labels": labels}
        >>> other = client.derive("example:1", operating_point={"threshold": 0.3}).model
        >>> "AUROC" in client.compare_page(["example:1", other], **cohort)
        True
        """
        body = build_request({"models": models, **options})
        return self._call("POST", "/compare.html", body).text

    def held_out_predictions(self, ref: str) -> HeldOutPredictions:
        """Fetch each training object's out-of-fold prediction.

        The model must have been trained with ``keep_ids``.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        HeldOutPredictions
            Its method ``csv`` gives a table.

        Examples
        --------
        >>> data = {"dissimilarities": matrix, "ids": ids, "labels": labels}
        >>> kept = client.train(
        ...     name="kept", keep_ids=True, positive_class="target", **data
        ... )
        >>> [each.id for each in client.held_out_predictions(kept.model).predictions]
        ['s1', 's2', 's3', 's4']
        """
        response = self._call("GET", f"/models/{segment(ref)}/predictions")
        return HeldOutPredictions.model_validate_json(response.content)

    def search_prototypes(self, ids: Iterable[str | int]) -> SearchResult:
        """Find the versions that hold these patients as prototypes.

        Parameters
        ----------
        ids : list of str
            As they were given in training.

        Returns
        -------
        SearchResult

        Examples
        --------
        >>> "example:1" in [each.model for each in client.search_prototypes(ids).models]
        True
        """
        response = self._call("POST", "/prototypes/search", ids_request(ids))
        return SearchResult.model_validate_json(response.content)
