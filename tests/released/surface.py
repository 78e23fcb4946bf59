"""The names that the user docs show: imports, the client's methods, commands, flags,
routes and fields.
"""

import inspect
import re
from importlib import import_module
from pkgutil import resolve_name
from typing import Unpack, get_args, get_origin

import protolvq
import typer.main

from tests.support.data import ROOT

IMPORTS = {
    "protolvq": protolvq.__all__,
    "protolvq.formats": ("read_matrix", "read_metadata", "read_vectors"),
    "protolvq_service": ("Client", "JobFailedError", "ServiceError"),
}


def parameters(item):
    """Each parameter's name, whether it can be given by position, and whether it must
    be given.
    """
    try:
        found = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return []
    variable = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
    named = [
        [p.name, p.kind != p.KEYWORD_ONLY, p.default is p.empty]
        for p in found
        if p.kind not in variable
    ]
    unpacked = [
        get_args(p.annotation)[0] for p in found if get_origin(p.annotation) is Unpack
    ]
    return named + [
        [name, False, False]
        for options in unpacked
        for name in options.__optional_keys__
    ]


def imports(words):
    """`help(Client)` is part of the docs, so all of its methods count."""
    found = {}
    for path in (
        f"{module}:{name}" for module, names in IMPORTS.items() for name in names
    ):
        item = resolve_name(path)
        found[path] = parameters(item)
        for name, method in inspect.getmembers(item, inspect.isfunction):
            is_shown = name in words or path.endswith(":Client")
            if is_shown and name[0] != "_" and method.__module__.startswith("protolvq"):
                found[f"{path}.{name}"] = parameters(method)
    return found


def commands(command=None, path="protolvq"):
    """Each command's arguments in order, and its flags."""
    command = command or typer.main.get_command(
        import_module("protolvq_service.cli").app
    )
    found = {path: {"arguments": [], "flags": []}}
    for each in command.params:
        if each.param_type_name == "argument":
            found[path]["arguments"].append(each.name)
        else:
            found[path]["flags"] += [*each.opts, *each.secondary_opts]
    for name, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{path} {name}")
    return found


def _fields(schema, schemas, path, seen=()):
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name not in seen:
            yield from _fields(schemas[name], schemas, path, (*seen, name))
        return
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(field, schemas, f"{path}.{name}", seen)
    yield from (
        f"{path}={value}"
        for value in schema.get("enum", [schema["const"]] if "const" in schema else [])
    )
    for part in [
        *schema.get("anyOf", ()),
        schema.get("items"),
        schema.get("additionalProperties"),
    ]:
        if isinstance(part, dict):
            yield from _fields(part, schemas, path, seen)


def routes(description):
    """Each route's parameters, and the fields and named values of its bodies."""
    schemas, found = description["components"]["schemas"], {}
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            entries = {
                f"{each['in']} {each['name']}"
                for each in operation.get("parameters", ())
            }
            for side, body in {
                "request": operation.get("requestBody", {}),
                **operation["responses"],
            }.items():
                entries.add(side)
                for content in body.get("content", {}).values():
                    entries.update(_fields(content.get("schema", {}), schemas, side))
            found[f"{method.upper()} {path}"] = sorted(entries)
    return found


def documented(description):
    """What to pin for this release."""
    pages = [
        ROOT / "README.md",
        *(page for page in (ROOT / "docs").glob("*.md") if page.stem != "architecture"),
    ]
    words = set(re.findall(r"[\w-]+", "".join(page.read_text() for page in pages)))
    words |= {
        "request",
        "response",
        "query",
        "path",
        "header",
        "200",
        "201",
        "202",
        "204",
    }
    return {
        "imports": imports(words),
        "commands": {
            path: each | {"flags": [flag for flag in each["flags"] if flag in words]}
            for path, each in commands().items()
        },
        "routes": {
            route: [
                entry
                for entry in entries
                if words.issuperset(re.findall(r"[\w-]+", entry))
            ]
            for route, entries in routes(description).items()
        },
    }
