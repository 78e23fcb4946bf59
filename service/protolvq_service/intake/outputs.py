"""A model's tensors in the Open Inference Protocol, and its answers as output tensors."""

from collections.abc import Iterator, Mapping
from typing import IO

import orjson
from protolvq.answering.query import Target
from protolvq.answering.reply import Plain
from protolvq.errors import InvalidInputError, listing
from protolvq.kinds.inputs import receivers
from protolvq.kinds.table import KINDS
from protolvq.measures.space import Space
from protolvq.model.bundle import Bundle
from pydantic import BaseModel, JsonValue

from protolvq_service.intake.answers import Asker, Stretches, Tally
from protolvq_service.intake.tensors import JSON_ROWS, Inference


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[JsonValue]


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


def _input(kind: str, space: Space, bundle: Bundle) -> TensorMetadata:
    wanted = space.wanted(bundle.names())
    width = [len(wanted.names)] if wanted else []
    if kind in JSON_ROWS:
        return TensorMetadata(name=kind, datatype="BYTES", shape=[-1])
    if KINDS[kind].tensor == "text":
        return TensorMetadata(name=kind, datatype="BYTES", shape=[-1, *width])
    if traces := space.describe().traces:
        width = [len(traces[0]), -1] if len(traces[0]) > 1 else [-1]
    return TensorMetadata(name=kind, datatype="FP64", shape=[-1, *(width or [-1])])


def input_metadata(bundle: Bundle) -> list[TensorMetadata]:
    """List the tensors that a model takes, its own kind first."""
    own = [
        _input(kind, space, bundle)
        for kind, space in receivers(bundle.model.input_space).items()
    ]
    return own + (
        [TensorMetadata(name="covariates", datatype="BYTES", shape=[-1])]
        if bundle.model.covariates
        else []
    )


def output_metadata(bundle: Bundle, *, partial: bool = False) -> list[TensorMetadata]:
    """List the tensors that a model gives, to a partial request or to another."""
    width = [len(bundle.model.classes)]
    kinds: list[tuple[str, str, list[int]]] = [
        ("label", "BYTES", []),
        *([] if bundle.positive_class is None else [("score", "FP64", [])]),
        ("scores", "FP64", width),
        ("responsibilities", "FP64", width),
        ("confidence", "FP64", []),
        ("unclassified", "BOOL", []),
        ("reason", "BYTES", []),
        ("nearest_prototype", "BYTES", []),
        ("reason_detail", "BYTES", []),
    ]
    if bundle.evidence.sets:
        kinds.append(("prediction_set", "BOOL", width))
    if partial:
        kinds += [
            ("settled", "BOOL", []),
            ("next_prototype", "BYTES", []),
            ("measured", "INT64", []),
        ]
    return [
        TensorMetadata(name=name, datatype=datatype, shape=[-1, *shape])
        for name, datatype, shape in kinds
    ]


def _cells(answers: list[Plain], name: str) -> Iterator[object]:
    """One output tensor's data. A tensor has no null, so a missing text is empty; a set is a flag per class."""
    for answer in answers:
        fields: Mapping[str, object] = answer
        if isinstance(field := fields[name], dict):
            yield from field.values()
        elif isinstance(field, list):
            yield from (label in field for label in answer["responsibilities"])
        else:
            yield "" if field is None else field


def write_outputs(
    inference: Inference, target: Target, asker: Asker, out: IO[bytes]
) -> Tally:
    """Write the reply, which is always JSON."""
    offered = {
        each.name: each
        for each in output_metadata(target.bundle, partial=inference.query.partial)
    }
    if unknown := [name for name in inference.outputs if name not in offered]:
        raise InvalidInputError(
            f"outputs: there is no {listing(unknown)}. The outputs are {listing(offered, 20)}."
        )
    stretches = Stretches(inference.query, {}, target, asker)
    pieces: dict[str, list[bytes]] = {name: [] for name in inference.outputs or offered}
    for stretch in stretches:
        for name, encoded in pieces.items():
            encoded.append(
                (b"," if encoded else b"")
                + orjson.dumps(list(_cells(stretch, name)))[1:-1]
            )
    model, version = target.ref.split(":")
    head = {"model_name": model, "model_version": version} | (
        {"id": inference.id} if inference.id else {}
    )
    out.write(orjson.dumps(head)[:-1] + b',"outputs":[')
    for number, (name, encoded) in enumerate(pieces.items()):
        tensor = offered[name].model_dump() | {
            "shape": [stretches.tally.rows, *offered[name].shape[1:]]
        }
        out.writelines(
            [
                b"," if number else b"",
                orjson.dumps(tensor)[:-1],
                b',"data":[',
                *encoded,
                b"]}",
            ]
        )
    out.write(b"]}")
    return stretches.tally
