"""The client's methods for evidence about models."""

from typing import Unpack

from protolvq.evaluation.report_types import Report

from protolvq_service.client.bodies import Request, build_request
from protolvq_service.client.connection import Connection, segment
from protolvq_service.client.options import CohortOptions, CutOptions
from protolvq_service.schemas.replies import ModelInfo


class EvaluateOptions(CohortOptions, total=False):
    """The fields of `/evaluate`."""

    unclassified_below: float | None


class EvidenceCalls(Connection):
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
        response = self._call("GET", f"/models/{segment(ref)}/report", prevalence=prevalence)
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
            The fields of `/evaluate`.

        Returns
        -------
        Report

        Examples
        --------
        >>> client.evaluate("example:1", dissimilarities=matrix, columns=ids, labels=labels).auroc.value
        1.0
        """
        response = self._call("POST", f"/models/{segment(ref)}/evaluate", build_request(options))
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
        response = self._call("POST", f"/models/{segment(ref)}/derive", Request(changes, {}), repeatable=False)
        return ModelInfo.model_validate_json(response.content)
