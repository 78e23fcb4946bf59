"""What programs can be written against: importable names, commands and routes."""

import inspect
import pkgutil
from importlib import import_module
from typing import Unpack, get_args, get_origin

import typer.main

# Only these modules' paths are promised. What is in them is a solver's, a tokeniser's or the server's own business.
INNER_WORKINGS = (
    "protolvq.median.",
    "protolvq.fuzzy.",
    "protolvq.algorithms.",
    *(
        f"protolvq.formats.{name}"
        for name in ("columns", "delimited", "headers", "layouts", "numbers", "row", "shapes")
    ),
    *(f"protolvq_service.{name}" for name in ("api", "child", "cli.", "client_bodies", "intake", "jobs", "pages")),
    *(f"protolvq_service.{name}" for name in ("processes", "store", "supervisor", "tasks")),
)


def parameters(item):
    """Each parameter's name, whether it can be given by position, and whether it must be given."""
    try:
        found = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return []
    variable = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
    named = [[p.name, p.kind != p.KEYWORD_ONLY, p.default is p.empty] for p in found if p.kind not in variable]
    unpacked = [get_args(p.annotation)[0] for p in found if get_origin(p.annotation) is Unpack]
    return named + [[name, False, False] for options in unpacked for name in options.__optional_keys__]


def _members(kind):
    own = (vars(base) for base in kind.__mro__ if base.__module__.startswith("protolvq"))
    names = {name for each in own for name in each if not name.startswith(("_", "model_"))}
    return {
        name: parameters(member) if inspect.isroutine(member := getattr(kind, name, None)) else []
        for name in sorted(names)
    }


def _names(module):
    exported = getattr(module, "__all__", ())
    found = {}
    for name in sorted({*vars(module), *exported}):
        item = getattr(module, name)
        if name.startswith("_") or inspect.ismodule(item):
            continue
        if name in exported or (callable(item) and getattr(item, "__module__", None) == module.__name__):
            found[name] = parameters(item)
            if inspect.isclass(item):
                found |= {f"{name}.{member}": given for member, given in _members(item).items()}
    return found


def modules():
    paths = []
    for package in map(import_module, ("protolvq", "protolvq_service")):
        paths += [package.__name__, *(m.name for m in pkgutil.walk_packages(package.__path__, f"{package.__name__}."))]
    return {
        path: {} if path.startswith(INNER_WORKINGS) else _names(import_module(path))
        for path in paths
        if not path.endswith("__main__")
    }


def commands(command=None, path="protolvq"):
    """Each command's arguments in order, and its flags."""
    command = command or typer.main.get_command(import_module("protolvq_service.cli").app)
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
    yield from (f"{path}={value}" for value in schema.get("enum", [schema["const"]] if "const" in schema else []))
    for part in [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]:
        if isinstance(part, dict):
            yield from _fields(part, schemas, path, seen)


def routes(description):
    """Each route's parameters, and the fields and named values of its bodies."""
    schemas, found = description["components"]["schemas"], {}
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            entries = {f"{each['in']} {each['name']}" for each in operation.get("parameters", ())}
            for side, body in {"request": operation.get("requestBody", {}), **operation["responses"]}.items():
                entries.add(side)
                for content in body.get("content", {}).values():
                    entries.update(_fields(content.get("schema", {}), schemas, side))
            found[f"{method.upper()} {path}"] = sorted(entries)
    return found
