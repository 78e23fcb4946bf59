"""The client's methods for saved evaluations."""

from protolvq.evaluation.report_types import Report

from protolvq_service.client.connection import Connection, segment
from protolvq_service.schemas.evidence import SavedEvaluation, SavedEvaluations


def _path(ref: str, name: str) -> str:
    return f"/models/{segment(ref)}/evaluations/{segment(name)}"


class EvaluationCalls(Connection):
    """The reports that ``evaluate(..., save_as=name)`` kept."""

    def evaluations(self, ref: str) -> list[SavedEvaluation]:
        """List a version's saved evaluations, newest first.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        list of SavedEvaluation

        Examples
        --------
        >>> cohort = {"dissimilarities": new_rows, "columns": ids, "labels": labels}
        >>> _ = client.evaluate("example:1", save_as="north", **cohort)
        >>> client.evaluations("example:1")[0].name
        'north'
        """
        response = self._call("GET", f"/models/{segment(ref)}/evaluations")
        return SavedEvaluations.model_validate_json(response.content).evaluations

    def evaluation(
        self, ref: str, name: str, *, prevalence: float | None = None
    ) -> Report:
        """Fetch a saved evaluation.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        name : str
            What ``save_as`` called it.
        prevalence : float, optional
            Adds PPV and NPV at this prevalence.

        Returns
        -------
        Report

        Examples
        --------
        >>> cohort = {"dissimilarities": new_rows, "columns": ids, "labels": labels}
        >>> _ = client.evaluate("example:1", save_as="south", **cohort)
        >>> client.evaluation("example:1", "south").n
        4
        """
        response = self._call("GET", _path(ref, name), prevalence=prevalence)
        return Report.model_validate_json(response.content)

    def evaluation_url(self, ref: str, name: str) -> str:
        """Give the address of a saved evaluation's page.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        name : str
            What ``save_as`` called it.

        Returns
        -------
        str

        Examples
        --------
        >>> client.evaluation_url("example:1", "north").removeprefix(client.url)
        '/models/example:1/evaluations/north.html'
        """
        return f"{self.url}{_path(ref, name)}.html"

    def delete_evaluation(self, ref: str, name: str) -> None:
        """Remove a saved evaluation.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.
        name : str
            What ``save_as`` called it.

        Examples
        --------
        >>> cohort = {"dissimilarities": new_rows, "columns": ids, "labels": labels}
        >>> _ = client.evaluate("example:1", save_as="trial", **cohort)
        >>> client.delete_evaluation("example:1", "trial")
        """
        self._call("DELETE", _path(ref, name), repeatable=False)
