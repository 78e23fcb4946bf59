"""Reads the model of a pickled estimator.

An estimator pickles its model as the versioned document. Earlier releases pickled it
field by field, as instances of classes that are gone. Importing this module puts
stand-ins under those classes' names, so that such pickles still load.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from protolvq.kinds.inputs import find_kind
from protolvq.model.document import check_version
from protolvq.model.legacy.migrations import model_from_fields
from protolvq.model.rule import Model
from protolvq.stored import Stored

# The classes that those pickles name, by module. Where a part of a model could be of
# several classes, each has the tag that a document gives as its "type".
_RELEASED_CLASSES: dict[str, dict[str, str | None]] = {
    "model": {
        "Assignment": "nearest",
        "Vote": "vote",
        "Calibration": None,
        "Model": None,
    },
    "model.rule": {"Assignment": "nearest"},
    "space": {"Scaling": None, "VectorSpace": "vectors"},
    "spaces": {},
    "spaces.abundances": {"AbundanceSpace": "abundances"},
    "spaces.embedding": {"Embedding": None},
    "spaces.functions": {"FunctionSpace": "function"},
    "spaces.projected": {"ProjectedSpace": "projected"},
    "spaces.ranges": {"Ranges": None},
    "spaces.records": {"RecordSpace": "records"},
    "spaces.scaling": {"Scaling": None},
    "spaces.sequences": {"SequenceSpace": "sequences"},
    "spaces.sequences.measures": {
        "Edit": "edit",
        "Hamming": "hamming",
        "Kmers": "kmer",
    },
    "spaces.sequences.plausibility": {"Alphabet": None},
    "spaces.series": {"SeriesSpace": "series"},
    "spaces.series.convolutions": {"Convolutions": None, "Filters": None},
    "spaces.series.measures": {"Convolved": "convolution", "Warping": "dtw"},
    "spaces.series.posture": {"Posture": None},
    "spaces.tabular.embedding": {"Embedding": None},
    "spaces.tabular.fields": {"Fields": None},
    "spaces.tabular.forest": {"Forest": None},
    "spaces.tabular.measure": {"Measure": None},
    "spaces.tabular.schema": {"Schema": None},
    "spaces.tabular.scorer": {"Scorer": None},
    "spaces.tabular.taxa": {"Taxa": None},
    "spaces.traits": {"Ranges": None},
    "spaces.vectors": {"VectorSpace": "vectors"},
}

# The kind of input behind a space's tag, where the two are spelled differently.
_KIND_OF_TAG = {
    "matrix": "dissimilarities",
    "projected": "vectors",
    "function": "objects",
}


class _StandIn:
    """Receives the fields of a released class."""

    tag: str | None = None


def model_from_pickle(pickled: object) -> Model:
    """Give the model from what a pickle holds: a document, or a released class."""
    if isinstance(pickled, dict):
        document = pickled
        check_version(document)
    else:
        fields = _as_fields(pickled)
        document = model_from_fields(fields)
        space = fields["space"]
        document["kind"] = space["type"] if space else "matrix"
    # A kind's classes become known with the kind.
    kind = document["kind"]
    find_kind(_KIND_OF_TAG.get(kind, kind))
    return Model.read(document)


def is_old_model(pickled: object) -> bool:
    """Tell whether what a pickle holds is from before format version 4."""
    return not isinstance(pickled, dict) or pickled["format_version"] < 4


def _as_fields(value: Any) -> Any:
    """Turn a model's parts into dictionaries of their fields, at every depth."""
    if isinstance(value, _StandIn | Stored):
        fields = {name: _as_fields(field) for name, field in vars(value).items()}
        if value.tag is not None:
            fields["type"] = value.tag
        return fields
    if isinstance(value, list | tuple):
        return [_as_fields(item) for item in value]
    return value


def _install_stand_ins() -> None:
    """Put a stand-in wherever pickle will look for a released class."""
    for path, tags in _RELEASED_CLASSES.items():
        module_name = f"protolvq.{path}"
        # Of the released modules, only those under `model` exist.
        if path.startswith("model"):
            module = import_module(module_name)
        else:
            module = sys.modules.setdefault(module_name, ModuleType(module_name))
        for class_name, tag in tags.items():
            stand_in = type(class_name, (_StandIn,), {"tag": tag})
            setattr(module, class_name, stand_in)


_install_stand_ins()
