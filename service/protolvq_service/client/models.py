"""The client's methods for the registry."""

from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from protolvq_service.client.bodies import Request
from protolvq_service.client.connection import Connection, segment
from protolvq_service.schemas.replies import (
    Alias,
    ModelDictionary,
    ModelInfo,
    ModelPage,
    Prototypes,
)


class ModelCalls(Connection):
    """Versions, prototypes, aliases, export and import."""

    def models(self, name: str | None = None) -> Iterator[ModelInfo]:
        """List the model versions, newest first.

        Parameters
        ----------
        name : str, optional
            Only this model's versions.

        Returns
        -------
        iterator of ModelInfo

        Examples
        --------
        >>> [each.model for each in client.models("example")][-1]
        'example:1'
        """
        pages = self._pages(ModelPage, "/models", name=name)
        return (model for page in pages for model in page.models)

    def model(self, ref: str) -> ModelInfo:
        """Describe one version, with every value that training used.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        ModelInfo

        Examples
        --------
        >>> client.model("example:1").classes
        ['clutter', 'target']
        """
        response = self._call("GET", f"/models/{segment(ref)}")
        return ModelInfo.model_validate_json(response.content)

    def prototypes(self, ref: str) -> Prototypes:
        """List what a new object must be measured against.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        Prototypes
            Its `model` is the pinned ref to predict with.

        Examples
        --------
        >>> sorted({each.label for each in client.prototypes("example:1").prototypes})
        ['clutter', 'target']
        """
        response = self._call("GET", f"/models/{segment(ref)}/prototypes")
        return Prototypes.model_validate_json(response.content)

    def dictionary(self, ref: str) -> ModelDictionary:
        """List the columns that a model uses, and how it reads them.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        ModelDictionary
            Each column with its type, unit, codes and typical range.

        Examples
        --------
        >>> client.dictionary("example:1").model
        'example:1'
        """
        response = self._call("GET", f"/models/{segment(ref)}/dictionary")
        return ModelDictionary.model_validate_json(response.content)

    def card(self, ref: str) -> str:
        """Fetch a card as one self-contained page, which prints on one sheet.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``, of a model that is a card.

        Returns
        -------
        str
            HTML.

        Examples
        --------
        >>> job = client.train(
        ...     name="score",
        ...     records=[{"crp": 1.2**n} for n in range(40)],
        ...     labels=["well"] * 20 + ["ill"] * 20,
        ...     positive_class="ill",
        ...     algorithm="card",
        ...     validation={"folds": 0},
        ... )
        >>> "score:1" in client.card("score:1")
        True
        """
        path = f"/models/{segment(ref)}/card.html"
        return self._call("GET", path, standalone=True).text

    def calculator(self, ref: str) -> bytes:
        """Fetch a workbook whose formulas give the answer of a card or a panel.

        A panel's holds its cases, and needs the train role.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        bytes
            The content of an xlsx file.

        Examples
        --------
        >>> from pathlib import Path
        >>> job = client.train(
        ...     name="workbook",
        ...     records=[{"crp": 1.2**n} for n in range(40)],
        ...     labels=["well"] * 20 + ["ill"] * 20,
        ...     positive_class="ill",
        ...     algorithm="card",
        ...     validation={"folds": 0},
        ... )
        >>> _ = Path("calculator.xlsx").write_bytes(client.calculator(job.model))
        """
        return self._call("GET", f"/models/{segment(ref)}/calculator.xlsx").content

    def set_alias(self, name: str, alias: str, version: int) -> Alias:
        """Point ``name@alias`` at a version.

        Parameters
        ----------
        name : str
            The model's name.
        alias : str
            Such as production.
        version : int
            The version's number.

        Returns
        -------
        Alias

        Examples
        --------
        >>> client.set_alias("example", "production", 1).model
        'example:1'
        """
        path = f"/models/{segment(name)}/aliases/{segment(alias)}"
        body = Request({"version": version}, files={})
        response = self._call("PUT", path, body)
        return Alias.model_validate_json(response.content)

    def delete_alias(self, name: str, alias: str) -> None:
        """Remove an alias. Its version stays.

        Parameters
        ----------
        name : str
            The model's name.
        alias : str
            Such as production.

        Examples
        --------
        >>> _ = client.set_alias("example", "trial", 1)
        >>> client.delete_alias("example", "trial")
        """
        path = f"/models/{segment(name)}/aliases/{segment(alias)}"
        self._call("DELETE", path, repeatable=False)

    def delete(self, ref: str) -> None:
        """Delete a version that no alias points to.

        Parameters
        ----------
        ref : str
            A pinned ref, such as ``name:3``.

        Examples
        --------
        >>> copy = client.import_model(client.export_model("example:1"), name="spare")
        >>> client.delete(copy.model)
        """
        self._call("DELETE", f"/models/{segment(ref)}", repeatable=False)

    def export_model(self, ref: str) -> dict[str, JsonValue]:
        """Fetch a whole model, for `import_model` or `protolvq.load`.

        It holds its prototypes' data.

        Parameters
        ----------
        ref : str
            ``name``, ``name:3`` or ``name@alias``.

        Returns
        -------
        dict
            JSON values only.

        Examples
        --------
        >>> protolvq.load(client.export_model("example:1")).ref
        'example:1'
        """
        response = self._call("GET", f"/models/{segment(ref)}/export")
        exported: dict[str, JsonValue] = response.json()
        return exported

    def import_model(
        self,
        exported: Mapping[str, object],
        *,
        name: str | None = None,
        redefine: bool = False,
    ) -> ModelInfo:
        """Add an exported model as a new version.

        Parameters
        ----------
        exported : dict
            What `export_model` returned.
        name : str, optional
            Instead of the exported name.
        redefine : bool, default=False
            Allows other classes or another kind of input than the name had so far.

        Returns
        -------
        ModelInfo

        Examples
        --------
        >>> client.import_model(client.export_model("example:1"), name="copy").model
        'copy:1'
        """
        response = self._call(
            "POST",
            "/models/import",
            Request(exported, files={}),
            repeatable=False,
            name=name,
            redefine=redefine or None,
        )
        return ModelInfo.model_validate_json(response.content)
