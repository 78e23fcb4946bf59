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

from protolvq.answering.listing import list_prototypes
from protolvq.answering.prediction import predict
from protolvq.answering.query import Query, Target
from protolvq.answering.reply import Plain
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


def _parsed(
    kind: type[Request], given: Mapping[str, object], *, training: bool = False
) -> tuple[Request, Files]:
    fields, files = as_arguments(given, training=training)
    # A large array would take many times its size as a list. Saved, it is read as an upload is.
    arrays = {
        name: fields.pop(name)
        for name in KINDS
        if is_large_table(name, fields.get(name))
    }
    try:
        return kind.model_validate(plain(fields)), _SavedArrays(
            files, arrays
        ) if arrays else files
    except ValidationError as error:
        raise as_refusal(error) from None


class _SavedArrays(dict[str, Path]):
    """Files, some of which are temporary and last as long as this mapping does."""

    def __init__(self, files: Files, arrays: Mapping[str, np.ndarray]) -> None:
        self._folder = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        super().__init__(
            {**files, **{name: Path(self._folder, f"{name}.npy") for name in arrays}}
        )
        for name, values in arrays.items():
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
        self.target, bundle = target, target.bundle
        self.ref, self.input = target.ref, bundle.model.input_space.kind
        self.classes, self.prototype_ids = (
            list(bundle.model.classes),
            list(bundle.prototype_ids),
        )
        self.reading = bundle.reading and bundle.reading.model_dump()

    def __repr__(self) -> str:
        return f"<LoadedModel {self.ref!r}, on {self.input}>"

    def predict(self, **fields: object) -> Plain:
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
        query, files = _parsed(Query, fields)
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

    @cached_property
    def report(self) -> dict[str, Any] | None:
        """The cross-validated figures, as the service's `/report` gives them; None without validation."""
        from protolvq.evaluation.report import validation_report

        report = validation_report(self.target.bundle)
        return (
            report.model_copy(update={"model": self.ref}).model_dump()
            if report
            else None
        )

    @property
    def warnings(self) -> list[str]:
        """What to check in the training data and the figures."""
        return list(
            self.report["warnings"] if self.report else self.target.bundle.warnings
        )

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
        >>> rows, columns = [[0.2, 0.3, 0.8, 0.7], [0.9, 0.7, 0.1, 0.2]], ["s1", "s2", "s3", "s4"]
        >>> model = protolvq.load("example.json")
        >>> model.evaluate(dissimilarities=rows, columns=columns, labels=["target", "clutter"])["auroc"]["value"]
        1.0
        """
        from protolvq.workflows.evaluating import evaluate
        from protolvq.workflows.requests import Evaluation

        return evaluate(*_parsed(Evaluation, fields), self.target).model_dump()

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
        content = orjson.dumps(
            to_export(self.target.bundle, name, int(version) if version else None)
        )
        Path(path).touch(0o600)
        Path(path).write_bytes(content + b"\n")


def train(
    *,
    name: str = "model",
    n_jobs: int | None = None,
    on_progress: Progress = ignore_progress,
    **fields: object,
) -> LoadedModel:
    """Train and validate a model. The same request gives the same model as the service's `/train`.

    Parameters
    ----------
    name : str, default="model"
        What an export calls the model.
    n_jobs : int, optional
        Threads: all cores by default. It never changes the model.
    on_progress : callable, optional
        Receives the share that is done, and the name of the stage.
    **fields
        The fields of `/train` and of an upload. Data may be arrays, data frames, lists or paths.

    Returns
    -------
    LoadedModel

    Raises
    ------
    InvalidInputError
        Where the service would answer 422.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = protolvq.train(vectors=X, labels=y, algorithm="panel", params={"max_features": 4})
    >>> model.report["auroc"]["value"] > 0.95, len(model.prototypes()["panel"])
    (True, 4)
    """
    # Imported here, so that a process that only predicts loads neither numba nor scikit-learn.
    from protolvq.workflows.intake import read_training
    from protolvq.workflows.requests import Training
    from protolvq.workflows.training import build

    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInputError(f"name: {NAME_RULE}")
    request, files = _parsed(Training, fields, training=True)
    with threads(thread_count(n_jobs)) as pool:
        bundle = build(
            *read_training(request, files), Runtime(pool=pool, progress=on_progress)
        )
    # By way of its stored form, it answers exactly as it will once saved.
    return LoadedModel(Target(from_document(to_document(bundle)), name, True))


def dry_run(**fields: object) -> dict[str, Any]:
    """Say what `train` would read from these fields, and train nothing."""
    from protolvq.workflows.intake import read_training
    from protolvq.workflows.requests import Training

    return read_training(*_parsed(Training, fields, training=True))[0].model_dump(
        include={"reading", "warnings"}
    )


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
    >>> rows, columns = [[0.2, 0.3, 0.8, 0.7], [0.9, 0.7, 0.1, 0.2]], ["s1", "s2", "s3", "s4"]
    >>> models = [protolvq.load("example.json"), protolvq.load("example.json")]
    >>> found = protolvq.compare(models, dissimilarities=rows, columns=columns, labels=["target", "clutter"])
    >>> found["differences"][0]["auroc"]["value"]
    0.0
    """
    from protolvq.workflows import evaluating
    from protolvq.workflows.requests import Evaluation

    refs = [each.ref for each in models]
    targets = [
        each.target._replace(ref=each.ref + f" ({place})" * (refs.count(each.ref) > 1))
        for place, each in enumerate(models, 1)
    ]
    return evaluating.compare(*_parsed(Evaluation, fields), targets).model_dump()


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
        found = (
            export
            if isinstance(export, Mapping)
            else json.loads(Path(export).read_bytes())
        )
    except (ValueError, RecursionError) as error:
        raise DamagedModelError(
            f"{place} is not an exported model, or is cut short ({error})."
        ) from None
    match found:
        case {
            "format": form,
            "name": str(name),
            "sha256": str(sha256),
            "content": dict(content),
        } if form == EXPORT_FORMAT:
            version = found.get("version")
            return LoadedModel(
                Target(
                    from_export(content, sha256),
                    f"{name}:{version}" if version else name,
                    True,
                )
            )
    raise DamagedModelError(
        f"{place} is not an exported model. Write one with `protolvq models export`."
    )
