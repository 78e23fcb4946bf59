"""A request of the Open Inference Protocol, as the query that `/predict` would get."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
import orjson
from protolvq.answering.query import Query
from protolvq.dataset.keys import check_json_keys
from protolvq.dataset.problems import as_refusal
from protolvq.errors import InvalidInputError
from protolvq.kinds.inputs import KindName
from protolvq.kinds.table import KINDS
from protolvq.stored import Share
from protolvq.workflows.requests import Body
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SkipValidation,
    ValidationError,
)

from protolvq_service.intake.payload import parse_json

Datatype = Literal[
    "FP64", "FP32", "FP16", "BF16", "INT64", "INT32", "INT16", "INT8",
    "UINT64", "UINT32", "UINT16", "UINT8", "BOOL", "BYTES",
]  # fmt: skip
# numpy's type for each of those in binary data, which is little-endian.
_DTYPES = {
    "FP64": "<f8",
    "FP32": "<f4",
    "FP16": "<f2",
    # numpy has no BF16, which is the upper half of an FP32.
    "BF16": "<u2",
    "INT64": "<i8",
    "INT32": "<i4",
    "INT16": "<i2",
    "INT8": "<i1",
    "UINT64": "<u8",
    "UINT32": "<u4",
    "UINT16": "<u2",
    "UINT8": "<u1",
    "BOOL": "?",
}
# In binary data, each string is preceded by its length in this many bytes.
_LENGTH_BYTES = 4
# A tensor cannot mix types, so each row of these travels as the text of a JSON object.
JSON_ROWS = (
    "covariates",
    *(name for name, entry in KINDS.items() if entry.tensor == "json"),
)


class TensorParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0)


class InputTensor(Body):
    name: KindName | Literal["covariates", "columns", "totals"]
    datatype: Datatype
    shape: Annotated[
        list[Annotated[int, Field(ge=1, le=10**9)]], Field(min_length=1, max_length=3)
    ]
    parameters: TensorParameters | None = None
    data: list[SkipValidation[JsonValue]] | None = None


class RequestedOutput(Body):
    name: str
    parameters: dict[str, JsonValue] | None = None


class InferenceParameters(BaseModel):
    """Clients add parameters of their own, so unknown ones pass here."""

    unclassified_below: Share | None = None
    partial: bool | None = Field(
        None, description="NaN or null stands for a dissimilarity that was not measured"
    )
    unavailable: list[str] | str | None = Field(
        None, description="Prototype ids: a list, or separated by commas"
    )

    def as_fields(self) -> dict[str, object]:
        """Give the query's fields. The protocol's own parameters cannot be lists."""
        fields = self.model_dump(exclude_none=True)
        if isinstance(self.unavailable, str):
            fields["unavailable"] = [
                name.strip() for name in self.unavailable.split(",") if name
            ]
        return fields


_EXAMPLE: list[JsonValue] = [
    {
        "name": "dissimilarities",
        "datatype": "FP64",
        "shape": [1, 4],
        "data": [0.2, 0.3, 0.8, 0.7],
    },
    {
        "name": "columns",
        "datatype": "BYTES",
        "shape": [4],
        "data": ["s1", "s2", "s3", "s4"],
    },
]


class InferenceRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": _EXAMPLE}]})

    id: str | None = None
    model_name: str | None = Field(
        None,
        description="KServe's client sends it. The URL decides which model answers",
    )
    parameters: InferenceParameters | None = None
    inputs: Annotated[list[InputTensor], Field(max_length=4)]
    outputs: Annotated[list[RequestedOutput], Field(max_length=20)] | None = None


class Inference(NamedTuple):
    """A request: its query, the outputs that it names, and its id."""

    query: Query
    outputs: list[str]
    id: str | None


def _decode_strings(raw: bytes) -> list[str]:
    """Read the strings of a binary tensor."""
    strings = []
    offset = 0
    while offset < len(raw):
        start = offset + _LENGTH_BYTES
        end = start + int.from_bytes(raw[offset:start], "little")
        if end > len(raw):
            raise ValueError
        strings.append(raw[start:end].decode())
        offset = end
    return strings


def _json_rows(texts: np.ndarray, name: str) -> np.ndarray:
    """Parse the text of each row."""
    rows = list(map(orjson.loads, texts))
    # As one list, they are checked in one pass.
    content = f"[{','.join(texts)}]".encode()
    check_json_keys(content, rows, name)
    return np.fromiter(rows, object)


def _texts(tensor: InputTensor, raw: bytes | None) -> np.ndarray:
    """Give a tensor of strings, or of the JSON objects that they spell."""
    cells = tensor.data if raw is None else _decode_strings(raw)
    texts = np.array(cells, object).reshape(tensor.shape)
    if tensor.name == "columns" or tensor.shape[1:] == [1]:
        texts = texts.ravel()
    if tensor.name in JSON_ROWS and texts.ndim == 1:
        return _json_rows(texts, tensor.name)
    return texts


def _numbers(tensor: InputTensor, raw: bytes | None) -> np.ndarray:
    """Give a tensor of numbers, with at least two dimensions."""
    if raw is not None:
        values = np.frombuffer(raw, _DTYPES[tensor.datatype])
        if tensor.datatype == "BF16":
            values = (values.astype("<u4") << 16).view("<f4")
    else:
        values = np.array(tensor.data)
        # Cells of mixed types ("O"), such as numbers and null, are checked later, as
        # the query's are.
        allowed_kinds = "b" if tensor.datatype == "BOOL" else "fiuO"
        if values.dtype.kind not in allowed_kinds:
            raise ValueError
    if values.dtype == bool:
        values = values.astype(np.uint8)
    return np.atleast_2d(values.reshape(tensor.shape))


def _rows(tensor: InputTensor, raw: bytes | None) -> object:
    """Give a tensor as nested lists, from its binary data `raw` or else its JSON."""
    try:
        if tensor.datatype == "BYTES" or tensor.name == "columns":
            return _texts(tensor, raw).tolist()
        if tensor.name == "totals":
            return _numbers(tensor, raw).ravel().tolist()
        return _numbers(tensor, raw).tolist()
    except InvalidInputError:
        raise
    except ValueError:
        hint = ""
        if tensor.name in JSON_ROWS:
            hint = " Send each row as the text of a JSON object."
        raise InvalidInputError(
            f"inputs: the data of {tensor.name} does not fit its datatype and its "
            f"shape {tensor.shape}.{hint}"
        ) from None


def read_inference(content: bytes, header_length: int | None) -> Inference:
    """Read the body of an inference request.

    With the binary extension, the first `header_length` bytes are JSON, and the
    tensors' data follows.
    """
    request = parse_json(InferenceRequest, content[:header_length])
    offset = header_length or len(content)
    fields = request.parameters.as_fields() if request.parameters else {}
    for tensor in request.inputs:
        if tensor.name in fields:
            raise InvalidInputError(f"inputs: {tensor.name} is given twice.")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            fields[tensor.name] = _rows(tensor, raw=None)
        else:
            fields[tensor.name] = _rows(tensor, raw=content[offset : offset + size])
            offset += size
    try:
        query = Query.model_validate(fields)
    except ValidationError as error:
        raise as_refusal(error) from None
    outputs = [output.name for output in request.outputs or ()]
    return Inference(query, outputs, request.id)
