"""An exported model that answers with no service running."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from pydantic import JsonValue, ValidationError

from protolvq.dataset.frames import plain
from protolvq.dataset.problems import as_refusal
from protolvq.errors import DamagedModelError
from protolvq.kinds.arguments import as_arguments
from protolvq.model.document import EXPORT_FORMAT, from_export
from protolvq.model.listing import list_prototypes
from protolvq.model.prediction import predict
from protolvq.model.query import Query, Target
from protolvq.model.reply import Reply


class LoadedModel:
    """A model version from an export, as `load` returns it.

    Attributes
    ----------
    ref : str
        The name and version under which it was exported.
    input : str
        The kind of input that it was trained on.
    classes : list of str
        The classes, in the order of a reply.
    prototype_ids : list of str
        The prototypes, in the order of dissimilarities that come without `columns`.
    """

    def __init__(self, target: Target) -> None:
        self._target, bundle = target, target.bundle
        self.ref, self.input = target.ref, bundle.model.input_space.kind
        self.classes, self.prototype_ids = list(bundle.model.classes), list(bundle.prototype_ids)

    def __repr__(self) -> str:
        return f"<LoadedModel {self.ref!r}, on {self.input}>"

    def predict(self, **fields: object) -> Reply:
        """Score new objects, exactly as the service would.

        Parameters
        ----------
        **fields
            The fields of a `/predict` body, less `model`. The objects may also be an array, a data frame or the
            path of a file.

        Returns
        -------
        dict
            The body of the service's reply.

        Raises
        ------
        InvalidInputError
            Where the service would answer 422.

        Examples
        --------
        >>> model = protolvq.load("example.json")
        >>> reply = model.predict(dissimilarities=[[0.2, 0.3, 0.8, 0.7]], columns=["s1", "s2", "s3", "s4"])
        >>> reply["predictions"][0]["label"]
        'target'
        """
        arguments = as_arguments(fields)
        try:
            query = Query.model_validate(plain(arguments.fields))
        except ValidationError as error:
            raise as_refusal(error) from None
        return predict(query, self._target, arguments.files)

    def prototypes(self) -> dict[str, JsonValue]:
        """List what a new object must be measured against.

        Returns
        -------
        dict
            The body of the service's `/prototypes`.

        Examples
        --------
        >>> [each["label"] for each in protolvq.load("example.json").prototypes()["prototypes"]]
        ['clutter', 'target']
        """
        return list_prototypes(self._target)


def load(export: str | PathLike[str] | Mapping[str, JsonValue]) -> LoadedModel:
    """Open an exported model, to predict without a service.

    Parameters
    ----------
    export : path or dict
        A file from `protolvq models export`, or what `Client.export_model` returns. It is only read, never run.

    Returns
    -------
    LoadedModel
        One pinned version.

    Raises
    ------
    DamagedModelError
        If it is no export, was altered or cut short, or comes from a newer release.

    Examples
    --------
    >>> protolvq.load("example.json").classes
    ['clutter', 'target']
    """
    place = "The dictionary" if isinstance(export, Mapping) else f"The file {export}"
    try:
        found = export if isinstance(export, Mapping) else json.loads(Path(export).read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamagedModelError(f"{place} is not an exported model, or is cut short ({error}).") from None
    match found:
        case {"format": form, "name": str(name), "sha256": str(sha256), "content": dict(content)} if (
            form == EXPORT_FORMAT
        ):
            version = found.get("version")
            return LoadedModel(Target(from_export(content, sha256), f"{name}:{version}" if version else name, True))
    raise DamagedModelError(f"{place} is not an exported model. Write one with `protolvq models export`.")
