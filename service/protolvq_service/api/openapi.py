"""The API's OpenAPI description.

It adds the bodies that routes parse themselves, which FastAPI therefore cannot see.
"""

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

_REF_TEMPLATE = "#/components/schemas/{model}"
# The models whose schemas must be added. `request_body` lists each that it is given.
_extra_models: list[type[BaseModel]] = [Problem]


def _json_of(model: type[BaseModel]) -> dict[str, Any]:
    """Describe content that follows a model's schema."""
    return {"schema": {"$ref": _REF_TEMPLATE.format(model=model.__name__)}}


def _multipart_of(model: type[BaseModel]) -> dict[str, Any]:
    """Describe an upload: a part for each file, and one for the other fields."""
    parts = {
        name: {"type": "string", "format": "binary", "description": FILES[name]}
        for name in FILE_FIELDS
        if name in model.model_fields
    }
    parts["options"] = {"type": "string", "description": "The other fields, as JSON"}
    return {"schema": {"type": "object", "properties": parts}}


def request_body(model: type[BaseModel], *, files: bool = False) -> dict[str, Any]:
    """Give a route's `openapi_extra`. With `files`, it takes uploads besides JSON."""
    _extra_models.append(model)
    content = {"application/json": _json_of(model)}
    if files:
        content["multipart/form-data"] = _multipart_of(model)
    return {"requestBody": {"required": True, "content": content}}


def _add_examples(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Make "Try it out" work as it stands.

    Swagger UI ignores a schema's `examples`, and types "string" for a text.
    """
    for parameter in operation.get("parameters", ()):
        if parameter["in"] != "path":
            continue
        examples = parameter["schema"].get("examples")
        if examples:
            parameter["example"] = examples[0]

    content = operation.get("requestBody", {}).get("content", {})
    upload = content.get("multipart/form-data")
    if upload:
        schema_name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
        schema = schemas[schema_name]
        required = {
            name: schema["examples"][0][name] for name in schema.get("required", ())
        }
        upload["schema"]["properties"]["options"]["default"] = json.dumps(required)


def _add_error_responses(operation: dict[str, Any], path: str) -> None:
    """Replace FastAPI's own 422 by the problems that the service really sends."""
    problem = {media_type(path): _json_of(Problem)}
    responses = operation["responses"]
    responses.pop("422", None)
    responses["4XX"] = {
        "description": "Refused; `detail` gives the cause and the remedy",
        "content": problem,
    }
    responses["503"] = {
        "description": "The database, storage or model file is unavailable",
        "content": problem,
    }


def describe(app: FastAPI) -> dict[str, Any]:
    """Give the API's description."""
    description = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
    )
    _, extra_schemas = models_json_schema(
        [(model, "validation") for model in _extra_models], ref_template=_REF_TEMPLATE
    )
    components = description["components"]
    components["schemas"] |= extra_schemas["$defs"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)

    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    # The empty alternative makes the key optional.
    description["security"] = [{"key": []}, {}]

    for path, operations in description["paths"].items():
        for operation in operations.values():
            _add_examples(operation, components["schemas"])
            _add_error_responses(operation, path)
    return description
