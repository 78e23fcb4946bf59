"""A program written against a release keeps working."""

import gzip
import json
import pickle
from functools import reduce
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import clone

from tests.released import surface
from tests.support.data import ROOT
from tests.support.fixtures import on_sqlite_only


def recorded(pattern):
    return sorted((ROOT / "tests/fixtures").glob(pattern))


@pytest.fixture(params=recorded("*.interfaces.json.gz"), ids=lambda path: path.name[:7])
def released(request):
    return json.loads(gzip.decompress(request.param.read_bytes()))


def takes_the_same_calls(then, now):
    positional = [[name for name, by_position, _ in each if by_position] for each in (then, now)]
    required = [{name for name, _, needed in each if needed} for each in (then, now)]
    return (
        positional[0] == positional[1][: len(positional[0])]
        and {name for name, *_ in then} <= {name for name, *_ in now}
        and required[1] <= required[0]
    )


def test_modules_import_and_their_names_take_the_same_arguments(released):
    broken = []
    for path, names in released["modules"].items():
        module = import_module(path)
        for name, then in names.items():
            try:
                item = reduce(getattr, name.split("."), module)
            except AttributeError:
                broken.append(f"{path}.{name} is gone")
                continue
            if then and not takes_the_same_calls(then, surface.parameters(item)):
                broken.append(f"{path}.{name} takes other arguments")
    assert broken == []


def test_commands_keep_their_arguments_and_flags(released):
    now = surface.commands()
    for path, then in released["commands"].items():
        assert now[path]["arguments"] == then["arguments"], path
        assert set(then["flags"]) - set(now[path]["flags"]) == set(), path


@on_sqlite_only
def test_routes_keep_their_parameters_and_fields(released, api):
    now = surface.routes(api.ok("GET", "/openapi.json"))
    for route, then in released["routes"].items():
        assert set(then) - set(now[route]) == set(), route


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", recorded("*.estimators.pickle.gz"), ids=lambda path: path.name[:7])
def test_pickled_estimators_load_and_give_the_same_answers(path):
    for estimator, new, answers in pickle.loads(gzip.decompress(path.read_bytes())):
        for loaded in (estimator, pickle.loads(pickle.dumps(estimator))):
            for method, expected in answers.items():
                np.testing.assert_allclose(getattr(loaded, method)(new), expected, atol=1e-12, rtol=0)
        assert clone(estimator).get_params() == estimator.get_params()
