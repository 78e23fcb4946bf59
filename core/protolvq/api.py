"""The whole job with no service running: train a model or load one, and use it."""

import json
import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson
from pydantic import BaseModel, JsonValue, ValidationError

from protolvq.answering.dictionary import list_dictionary
from protolvq.answering.listing import list_prototypes
from protolvq.answering.prediction import predict
from protolvq.answering.query import Query
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.dataset.frames import plain
from protolvq.dataset.ids import NAME_PATTERN, NAME_RULE
from protolvq.dataset.problems import as_refusal
from protolvq.errors import DamagedModelError, InvalidInputError
from protolvq.io.source import Files
from protolvq.kinds.arguments import as_arguments, is_large_table
from protolvq.kinds.table import KINDS
from protolvq.model.document import (
    EXPORT_FORMAT,
    from_document,
    from_export,
    to_document,
    to_export,
)
from protolvq.runtime.context import Progress, Runtime, ignore_progress
from protolvq.runtime.threads import thread_count, threads

Request = TypeVar("Request", bound=BaseModel)


def _as_request(
    request_type: type[Request], given: Mapping[str, object], *, training: bool = False
) -> tuple[Request, Files]:
    """Turn a caller's keywords into a checked request and its files."""
    fields, files = as_arguments(given, training=training)
    # A large array would take many times its size as a list. Saved, it is read as an
    # upload is.
    large_arrays = {}
    for kind in KINDS:
        if is_large_table(kind, fields.get(kind)):
            large_arrays[kind] = fields.pop(kind)
    try:
        request = request_type.model_validate(plain(fields))
    except ValidationError as error:
        raise as_refusal(error) from None
    if large_arrays:
        return request, _FilesWithArrays(files, large_arrays)
    return request, files


class _FilesWithArrays(dict[str, Path]):
    """A request's files, and arrays in .npy files that last as long as this mapping."""

    def __init__(self, files: Files, arrays: Mapping[str, np.ndarray]) -> None:
        folder = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        super().__init__(files)
        for name, values in arrays.items():
            self[name] = Path(folder, f"{name}.npy")
            np.save(self[name], values, allow_pickle=False)


class LoadedModel:
    """A trained model, as `train` and `load` return it.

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
    warnings : list of str
        What to check in the training data and the figures.
    reading : dict or None
        What was read in training.
    target : Target
        The model's own parts, whose form may change in any release.
    """

    def __init__(self, target: Target) -> None:
        bundle = target.bundle
        self.target = target
        self.ref = target.ref
        self.input = bundle.model.input_space.kind
        self.classes = list(bundle.model.classes)
        self.prototype_ids = list(bundle.prototype_ids)
        self.reading = None if bundle.reading is None else bundle.reading.model_dump()

    def __repr__(self) -> str:
        return f"<LoadedModel {self.ref!r}, on {self.input}>"

    def predict(self, **fields: object) -> Plain:
        """Score new objects, exactly as the service would.

        Parameters
        ----------
        **fields
            The fields of a `/predict` body, less `model`. The objects may also be an
            array, a data frame or the path of a file.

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
        >>> rows, columns = [[0.2, 0.3, 0.8, 0.7]], ["s1", "s2", "s3", "s4"]
        >>> reply = model.predict(dissimilarities=rows, columns=columns)
        >>> reply["predictions"][0]["label"]
        'target'
        """
        query, files = _as_request(Query, fields)
        return predict(query, self.target, files)

    def prototypes(self) -> dict[str, JsonValue]:
        """List what a new object must be measured against.

        Returns
        -------
        dict
            The body of the service's `/prototypes`.

        Examples
        --------
        >>> listed = protolvq.load("example.json").prototypes()
        >>> sorted({prototype["label"] for prototype in listed["prototypes"]})
        ['clutter', 'target']
        """
        return list_prototypes(self.target)

    def dictionary(self) -> dict[str, JsonValue]:
        """List the columns that the model uses, and how it reads them.

        Returns
        -------
        dict
            The body of the service's `/dictionary`.

        Examples
        --------
        >>> protolvq.load("example.json").dictionary()["model"]
        'example:1'
        """
        return list_dictionary(self.target.bundle, self.ref)

    @cached_property
    def report(self) -> dict[str, Any] | None:
        """The cross-validated figures, as the service's `/report` gives them.

        None for a model that was trained without validation.
        """
        from protolvq.evaluation.report import validation_report

        report = validation_report(self.target.bundle)
        if not report:
            return None
        return report.model_copy(update={"model": self.ref}).model_dump()

    @property
    def warnings(self) -> list[str]:
        """What to check in the training data and the figures."""
        if self.report:
            return list(self.report["warnings"])
        return list(self.target.bundle.warnings)

    def evaluate(self, **fields: object) -> dict[str, Any]:
        """Measure the model on another labelled cohort.

        Parameters
        ----------
        **fields
            The fields of `/evaluate`. Data may be arrays, data frames, lists or paths.

        Returns
        -------
        dict
            The body of the service's reply.

        Examples
        --------
        >>> model = protolvq.load("example.json")
        >>> figures = model.evaluate(
        ...     dissimilarities=[[0.2, 0.3, 0.8, 0.7], [0.9, 0.7, 0.1, 0.2]],
        ...     columns=["s1", "s2", "s3", "s4"],
        ...     labels=["target", "clutter"],
        ... )
        >>> figures["auroc"]["value"]
        1.0
        """
        from protolvq.workflows.evaluating import evaluate
        from protolvq.workflows.requests import Evaluation

        request, files = _as_request(Evaluation, fields)
        return evaluate(request, files, self.target).model_dump()

    def save(self, path: str | PathLike[str]) -> None:
        """Write an export, which `load` and the service's `/models/import` open.

        Parameters
        ----------
        path : path
            The file holds its prototypes' data, so only its owner may read it.

        Examples
        --------
        >>> protolvq.load("example.json").save("copy.json")
        >>> protolvq.load("copy.json").ref
        'example:1'
        """
        name, _, version = self.ref.partition(":")
        number = int(version) if version else None
        content = orjson.dumps(to_export(self.target.bundle, name, number))
        Path(path).touch(0o600)
        Path(path).write_bytes(content + b"\n")


def train(
    *,
    name: str = "model",
    n_jobs: int | None = None,
    on_progress: Progress = ignore_progress,
    **fields: object,
) -> LoadedModel:
    """Train and validate a model.

    The same request gives the same model as the service's `/train`.

    Parameters
    ----------
    name : str, default="model"
        What an export calls the model.
    n_jobs : int, optional
        Threads: all cores by default. It never changes the model.
    on_progress : callable, optional
        Receives the share that is done, and the name of the stage.
    **fields
        The fields of `/train` and of an upload. Data may be arrays, data frames, lists
        or paths.

    Returns
    -------
    LoadedModel

    Raises
    ------
    InvalidInputError
        Where the service would answer 422. Its `questions` list what can be read in
        two ways; `protolvq.errors.answered` merges a choice into the fields.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = protolvq.train(
    ...     vectors=X, labels=y, algorithm="panel", params={"max_features": 4}
    ... )
    >>> model.report["auroc"]["value"] > 0.95, len(model.prototypes()["panel"])
    (True, 4)
    """
    # Imported here, so that a process that only predicts loads neither numba nor
    # scikit-learn.
    from protolvq.workflows.intake import read_training
    from protolvq.workflows.requests import Training
    from protolvq.workflows.training import build

    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInputError(f"name: {NAME_RULE}")
    request, files = _as_request(Training, fields, training=True)
    with threads(thread_count(n_jobs)) as pool:
        runtime = Runtime(pool=pool, progress=on_progress)
        bundle = build(*read_training(request, files), runtime)
    # By way of its stored form, it answers exactly as it will once saved.
    reopened = from_document(to_document(bundle))
    return LoadedModel(Target(reopened, name, pinned=True))


def dry_run(**fields: object) -> dict[str, Any]:
    """Say what `train` would read from these fields, and train nothing.

    Parameters
    ----------
    **fields
        As for `train`.

    Returns
    -------
    dict
        The `reading`, the `warnings` and the `dictionary` that would be used.

    Examples
    --------
    >>> rows = [{"age": 61, "sex": "f"}, {"age": 48, "sex": "m"}] * 2
    >>> found = protolvq.dry_run(records=rows, labels=[1, 0, 1, 0])
    >>> [(entry["name"], entry["type"]) for entry in found["dictionary"]][1:]
    [('age', 'number'), ('sex', 'category')]
    """
    from protolvq.workflows.intake import read_training
    from protolvq.workflows.requests import Training

    request, files = _as_request(Training, fields, training=True)
    spec, _ = read_training(request, files)
    return spec.model_dump(include={"reading", "warnings", "dictionary"})


def compare(models: Sequence[LoadedModel], **fields: object) -> dict[str, Any]:
    """Measure several models on one labelled cohort, with paired differences.

    Parameters
    ----------
    models : list of LoadedModel
        Each is set against those before it. Models of one name are numbered.
    **fields
        The fields of `/evaluate`.

    Returns
    -------
    dict
        The body of the service's `/compare`.

    Examples
    --------
    >>> models = [protolvq.load("example.json"), protolvq.load("example.json")]
    >>> comparison = protolvq.compare(
    ...     models,
    ...     dissimilarities=[[0.2, 0.3, 0.8, 0.7], [0.9, 0.7, 0.1, 0.2]],
    ...     columns=["s1", "s2", "s3", "s4"],
    ...     labels=["target", "clutter"],
    ... )
    >>> comparison["differences"][0]["auroc"]["value"]
    0.0
    """
    from protolvq.workflows import evaluating
    from protolvq.workflows.requests import Evaluation

    refs = [model.ref for model in models]
    targets = []
    for number, model in enumerate(models, start=1):
        is_ambiguous = refs.count(model.ref) > 1
        ref = f"{model.ref} ({number})" if is_ambiguous else model.ref
        targets.append(model.target._replace(ref=ref))
    request, files = _as_request(Evaluation, fields)
    return evaluating.compare(request, files, targets).model_dump()


def load(export: str | PathLike[str] | Mapping[str, JsonValue]) -> LoadedModel:
    """Open an exported model, to predict without a service.

    Parameters
    ----------
    export : path or dict
        A file from `protolvq models export`, or what `Client.export_model` returns. It
        is only read, never run.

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
    if isinstance(export, Mapping):
        return _open_export(export, "The dictionary")
    origin = f"The file {export}"
    try:
        parsed = json.loads(Path(export).read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamagedModelError(
            f"{origin} is not an exported model, or is cut short ({error})."
        ) from None
    return _open_export(parsed, origin)


def _open_export(export: Any, origin: str) -> LoadedModel:
    """Open the JSON of an export. `origin` says in a refusal where it came from."""
    match export:
        case {
            "format": format_name,
            "name": str(name),
            "sha256": str(sha256),
            "content": dict(content),
        } if format_name == EXPORT_FORMAT:
            version = export.get("version")
            bundle = from_export(content, sha256)
            ref = f"{name}:{version}" if version else name
            return LoadedModel(Target(bundle, ref, pinned=True))
    raise DamagedModelError(
        f"{origin} is not an exported model. Write one with `protolvq models export`."
    )
