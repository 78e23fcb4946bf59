"""A program that follows a release's docs keeps working, except where CHANGELOG.md
lists a break.
"""

import gzip
import json
from pkgutil import resolve_name

import pytest

from tests.released import surface
from tests.released.pinned import recorded

REMOVED_FLAGS = {"--vectors", "--dissimilarities"}


@pytest.fixture(params=recorded("*.names.json.gz"), ids=lambda path: path.name[:7])
def released(request):
    return json.loads(gzip.decompress(request.param.read_bytes()))


def takes_the_same_calls(then, now):
    positional = [
        [name for name, by_position, _ in each if by_position] for each in (then, now)
    ]
    required = [{name for name, _, needed in each if needed} for each in (then, now)]
    return (
        positional[0] == positional[1][: len(positional[0])]
        and {name for name, *_ in then} <= {name for name, *_ in now}
        and required[1] <= required[0]
    )


def test_imports_take_the_same_arguments(released):
    for path, then in released["imports"].items():
        assert takes_the_same_calls(then, surface.parameters(resolve_name(path))), path


def test_commands_keep_their_arguments_and_flags(released):
    now = surface.commands()
    for path, then in released["commands"].items():
        assert now[path]["arguments"] == then["arguments"], path
        assert set(then["flags"]) - set(now[path]["flags"]) <= REMOVED_FLAGS, path
        assert REMOVED_FLAGS.isdisjoint(now[path]["flags"]), path


def test_routes_keep_their_parameters_and_fields(released, api):
    now = surface.routes(api.ok("GET", "/openapi.json"))
    for route, then in released["routes"].items():
        assert set(then) - set(now[route]) == set(), route
