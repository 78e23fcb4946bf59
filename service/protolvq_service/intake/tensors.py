"""The Open Inference Protocol's tensors, to and from protolvq's objects and predictions."""

from typing import Annotated, Any, Literal

import numpy as np
from protolvq.data.objects import Objects, checked_names
from protolvq.errors import InvalidInputError, listing
from protolvq.model.bundle import Bundle
from protolvq.model.prediction import answer
from protolvq.model.query import Share, Target
from protolvq.model.reply import Answer
from protolvq.spaces.kinds import Kind, only_kind, receivers
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from protolvq_service.intake.payload import parse_json
from protolvq_service.intake.queries import Encoded
from protolvq_service.schemas.requests import Body
from protolvq_service.settings import Settings

_DTYPES = {"FP64": "<f8", "FP32": "<f4", "FP16": "<f2", "INT64": "<i8", "INT32": "<i4"}


class TensorParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0)


class InputTensor(Body):
    name: Kind | Literal["columns"]
    datatype: Literal["FP64", "FP32", "FP16", "INT64", "INT32", "BYTES"]
    shape: Annotated[list[Annotated[int, Field(ge=1, le=10**9)]], Field(min_length=1, max_length=2)]
    parameters: TensorParameters | None = None
    data: list[Any] | None = None


class RequestedOutput(Body):
    name: str
    parameters: dict[str, Any] | None = None


class InferenceParameters(BaseModel):
    """Clients add parameters of their own, so unknown ones pass here."""

    unclassified_below: Share | None = None


class InferenceRequest(Body):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"inputs": [{"name": "dissimilarities", "datatype": "FP64", "shape": [1, 2], "data": [0.2, 0.8]}]}
            ]
        }
    )

    id: str | None = None
    parameters: InferenceParameters | None = None
    inputs: Annotated[list[InputTensor], Field(max_length=2)]
    outputs: Annotated[list[RequestedOutput], Field(max_length=20)] | None = None


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Any]


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


def input_metadata(bundle: Bundle) -> list[TensorMetadata]:
    wanted = {kind: space.wanted(bundle.names()) for kind, space in receivers(bundle.model.input_space).items()}
    return [
        TensorMetadata(name=kind, datatype="FP64", shape=[-1, len(columns.names) if columns else -1])
        for kind, columns in wanted.items()
    ]


def output_metadata(bundle: Bundle) -> list[TensorMetadata]:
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
    return [TensorMetadata(name=name, datatype=datatype, shape=[-1, *shape]) for name, datatype, shape in kinds]


def _strings(raw: bytes) -> list[str]:
    """Each is preceded by its length, in four bytes."""
    strings, at = [], 0
    while at < len(raw):
        end = at + 4 + int.from_bytes(raw[at : at + 4], "little")
        strings.append(raw[at + 4 : end].decode())
        at = end
    return strings


def _array(tensor: InputTensor, raw: bytes | None) -> np.ndarray:
    try:
        if tensor.name == "columns":
            return np.array(tensor.data if raw is None else _strings(raw), object).reshape(tensor.shape).ravel()
        values = np.array(tensor.data) if raw is None else np.frombuffer(raw, _DTYPES[tensor.datatype])
        if values.dtype.kind not in "fi" or tensor.datatype == "BYTES":
            raise ValueError
        return np.atleast_2d(values.astype(np.float64).reshape(tensor.shape))
    except (ValueError, KeyError):
        raise InvalidInputError(
            f"inputs: the data of {tensor.name} does not fit its datatype and its shape {tensor.shape}."
        ) from None


def _objects(request: InferenceRequest, binary: bytes) -> Objects:
    arrays, at = {}, 0
    for tensor in request.inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if tensor.name in arrays:
            raise InvalidInputError(f"inputs: {tensor.name} is given twice.")
        arrays[tensor.name] = _array(tensor, None if size is None else binary[at : at + size])
        at += size or 0
    kind = only_kind(arrays)
    columns = arrays["columns"].tolist() if "columns" in arrays else None
    return Objects(kind, arrays[kind], None, checked_names(columns, arrays[kind].shape[1], "columns", "values a row"))


def _cells(predictions: list[Answer], name: str) -> list[JsonValue]:
    """One output tensor's data. A tensor has no null, so a missing text is empty."""
    fields: list[Any] = [dict(prediction)[name] for prediction in predictions]
    if isinstance(fields[0], dict):
        return [cell for by_class in fields for cell in by_class.values()]
    return ["" if field is None else field for field in fields]


def infer(content: bytes, header_length: int | None, target: Target, settings: Settings) -> Encoded:
    """With the binary extension, tensors follow the first `header_length` bytes. Replies are always JSON."""
    request = parse_json(InferenceRequest, content[:header_length])
    objects = _objects(request, content[header_length or len(content) :])
    settings.check_limit("max_batch_rows", len(objects.values), "rows")
    bundle, below = target.bundle, request.parameters.unclassified_below if request.parameters else None
    reply = answer(objects, target, below).reply()
    offered = {each.name: each for each in output_metadata(bundle)}
    wanted = [each.name for each in request.outputs or ()] or list(offered)
    if unknown := [name for name in wanted if name not in offered]:
        raise InvalidInputError(f"outputs: there is no {listing(unknown)}. The outputs are {listing(offered)}.")
    name, version = target.ref.split(":")
    outputs = [
        {
            "name": each,
            "datatype": offered[each].datatype,
            "shape": [len(reply["predictions"]), *offered[each].shape[1:]],
            "data": _cells(reply["predictions"], each),
        }
        for each in wanted
    ]
    body = {"model_name": name, "model_version": version, "outputs": outputs} | (
        {"id": request.id} if request.id else {}
    )
    return Encoded.of(reply, body)
