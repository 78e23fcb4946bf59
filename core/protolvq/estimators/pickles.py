"""An estimator's model is pickled as its versioned document. Earlier releases pickled it field by field."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from protolvq.kinds.inputs import find_kind
from protolvq.model.document import check_version
from protolvq.model.legacy.migrations import model_from_fields
from protolvq.model.rule import Model
from protolvq.stored import Stored

# The classes that those pickles name. A part whose class is one of several also has its type.
_RELEASED: dict[str, dict[str, str | None]] = {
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


class _Fields:
    """Receives the fields of a released class."""

    tag: str | None = None


def _offer_released_classes() -> None:
    for path, classes in _RELEASED.items():
        name = f"protolvq.{path}"
        module = (
            import_module(name)
            if path.startswith("model")
            else sys.modules.setdefault(name, ModuleType(name))
        )
        for title, tag in classes.items():
            setattr(module, title, type(title, (_Fields,), {"tag": tag}))


def _as_fields(value: Any) -> Any:
    if isinstance(value, _Fields | Stored):
        found = {name: _as_fields(each) for name, each in vars(value).items()}
        return found if value.tag is None else found | {"type": value.tag}
    return (
        [_as_fields(each) for each in value]
        if isinstance(value, list | tuple)
        else value
    )


def unpickled(model: object) -> Model:
    """Give the model that a pickle holds."""
    if isinstance(model, dict):
        document = model
        check_version(document)
    else:
        document = model_from_fields(fields := _as_fields(model))
        document["kind"] = (fields["space"] or {"type": "matrix"})["type"]
    # A kind's classes become known with the kind.
    find_kind(
        {
            "matrix": "dissimilarities",
            "projected": "vectors",
            "function": "objects",
        }.get(document["kind"], document["kind"])
    )
    return Model.read(document)


_offer_released_classes()
