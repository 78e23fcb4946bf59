"""The Open Inference Protocol: a model's tensors, and its answers as tensors."""

from collections.abc import Iterator, Mapping
from typing import IO

import orjson
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.errors import InvalidInputError, listing
from protolvq.kinds.inputs import receivers
from protolvq.kinds.table import KINDS
from protolvq.measures.space import Space
from protolvq.model.bundle import Bundle
from pydantic import BaseModel, JsonValue

from protolvq_service.intake.answers import (
    AnswerChunks,
    ReplyContext,
    Tally,
    array_items,
    open_object,
)
from protolvq_service.intake.tensors import JSON_ROWS, Inference

# In a shape, the protocol's mark for a dimension of any size.
_ANY = -1
# A message lists this many outputs, which is more than any model has.
_MOST_OUTPUTS_LISTED = 20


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


def _tensor(name: str, datatype: str, *row_shape: int) -> TensorMetadata:
    """Describe a tensor that has one row of this shape for each object."""
    return TensorMetadata(name=name, datatype=datatype, shape=[_ANY, *row_shape])


def _input_tensor(kind: str, space: Space, bundle: Bundle) -> TensorMetadata:
    """Describe the tensor in which a model takes this kind of input."""
    wanted = space.wanted(bundle.names())
    if kind in JSON_ROWS:
        return _tensor(kind, "BYTES")
    if KINDS[kind].tensor == "text":
        row_shape = [len(wanted.names)] if wanted else []
        return _tensor(kind, "BYTES", *row_shape)
    traces = space.describe().traces
    if traces:
        n_channels = len(traces[0])
        row_shape = [n_channels, _ANY] if n_channels > 1 else [_ANY]
        return _tensor(kind, "FP64", *row_shape)
    return _tensor(kind, "FP64", len(wanted.names) if wanted else _ANY)


def input_metadata(bundle: Bundle) -> list[TensorMetadata]:
    """List the tensors that a model takes, its own kind first."""
    spaces = receivers(bundle.model.input_space)
    tensors = [_input_tensor(kind, space, bundle) for kind, space in spaces.items()]
    if bundle.model.covariates:
        tensors.append(_tensor("covariates", "BYTES"))
    return tensors


def output_metadata(bundle: Bundle, *, partial: bool = False) -> list[TensorMetadata]:
    """List the tensors that a model gives, to a partial request or to another."""
    n_classes = len(bundle.model.classes)
    tensors = [_tensor("label", "BYTES")]
    if bundle.positive_class is not None:
        tensors.append(_tensor("score", "FP64"))
    tensors += [
        _tensor("scores", "FP64", n_classes),
        _tensor("responsibilities", "FP64", n_classes),
        _tensor("confidence", "FP64"),
        _tensor("unclassified", "BOOL"),
        _tensor("reason", "BYTES"),
        _tensor("nearest_prototype", "BYTES"),
        _tensor("reason_detail", "BYTES"),
    ]
    if bundle.evidence.sets:
        tensors.append(_tensor("prediction_set", "BOOL", n_classes))
    if partial:
        tensors += [
            _tensor("settled", "BOOL"),
            _tensor("next_prototype", "BYTES"),
            _tensor("measured", "INT64"),
        ]
    return tensors


def _cells(answers: list[Plain], name: str) -> Iterator[object]:
    """Give one output tensor's data, row by row.

    A tensor has no null, so a missing text is empty. A set is a flag for each class.
    """
    for answer in answers:
        fields: Mapping[str, object] = answer
        value = fields[name]
        if isinstance(value, dict):
            yield from value.values()
        elif isinstance(value, list):
            yield from (label in value for label in answer["responsibilities"])
        else:
            yield "" if value is None else value


def _encode_outputs(chunks: AnswerChunks, names: list[str]) -> dict[str, list[bytes]]:
    """Give each output's data, as pieces of a JSON array."""
    pieces_of: dict[str, list[bytes]] = {name: [] for name in names}
    for chunk in chunks:
        for name, pieces in pieces_of.items():
            array = orjson.dumps(list(_cells(chunk.answers, name)))
            pieces.append(array_items(array, is_first=not pieces))
    return pieces_of


def write_outputs(
    inference: Inference, target: Target, context: ReplyContext, out: IO[bytes]
) -> Tally:
    """Write the reply to an inference request. It is always JSON."""
    tensors = output_metadata(target.bundle, partial=inference.query.partial)
    offered = {tensor.name: tensor for tensor in tensors}
    unknown = [name for name in inference.outputs if name not in offered]
    if unknown:
        raise InvalidInputError(
            f"outputs: there is no {listing(unknown)}. "
            f"The outputs are {listing(offered, _MOST_OUTPUTS_LISTED)}."
        )
    chunks = AnswerChunks(inference.query, {}, target, context)
    pieces_of = _encode_outputs(chunks, inference.outputs or list(offered))

    model, version = target.ref.split(":")
    head = {"model_name": model, "model_version": version}
    if inference.id:
        head["id"] = inference.id
    out.write(open_object(head) + b',"outputs":[')
    for number, (name, pieces) in enumerate(pieces_of.items()):
        metadata = offered[name].model_dump()
        metadata["shape"] = [chunks.tally.rows, *offered[name].shape[1:]]
        separator = b"," if number else b""
        out.writelines([separator, open_object(metadata), b',"data":[', *pieces, b"]}"])
    out.write(b"]}")
    return chunks.tally
