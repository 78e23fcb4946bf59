"""Describes the bodies that routes parse themselves, which FastAPI therefore cannot see."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from protolvq.kinds.arguments import FILE_FIELDS
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from protolvq_service.api.problems import media_type
from protolvq_service.pages.wording import FILES
from protolvq_service.schemas.replies import Problem

_REF = "#/components/schemas/{model}"
_described: list[type[BaseModel]] = [Problem]


def takes(kind: type[BaseModel], *, files: bool = False) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    _described.append(kind)
    content: dict[str, Any] = {
        "application/json": {"schema": {"$ref": _REF.format(model=kind.__name__)}}
    }
    if files:
        parts = {
            name: {"type": "string", "format": "binary", "description": FILES[name]}
            for name in FILE_FIELDS
            if name in kind.model_fields
        }
        parts["options"] = {
            "type": "string",
            "description": "The other fields, as JSON",
        }
        content["multipart/form-data"] = {
            "schema": {"type": "object", "properties": parts}
        }
    return {"requestBody": {"required": True, "content": content}}


def _fill_boxes(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Make "Try it out" work as it stands. Swagger UI ignores a schema's `examples`, and types "string" for a text."""
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "path" and (
            examples := parameter["schema"].get("examples")
        ):
            parameter["example"] = examples[0]
    content = operation.get("requestBody", {}).get("content", {})
    if upload := content.get("multipart/form-data"):
        body = schemas[content["application/json"]["schema"]["$ref"].rpartition("/")[2]]
        required = {
            name: body["examples"][0][name] for name in body.get("required", ())
        }
        upload["schema"]["properties"]["options"]["default"] = json.dumps(required)


def describe(app: FastAPI) -> dict[str, Any]:
    """Give the API's description."""
    description = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
    )
    _, bodies = models_json_schema(
        [(kind, "validation") for kind in _described], ref_template=_REF
    )
    components = description["components"]
    components["schemas"] |= bodies["$defs"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"key": []}, {}]
    for path, operations in description["paths"].items():
        problem = {media_type(path): {"schema": {"$ref": _REF.format(model="Problem")}}}
        for operation in operations.values():
            _fill_boxes(operation, components["schemas"])
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {
                "description": "Refused; `detail` gives the cause and the remedy",
                "content": problem,
            }
            operation["responses"]["503"] = {
                "description": "The database, storage or model file is unavailable",
                "content": problem,
            }
    return description
