"""Every public estimator, function and client method has an example, and the examples
run.
"""

import doctest
import inspect
import json
import pkgutil
from importlib import import_module

import protolvq
import protolvq.estimators
import protolvq.formats
from protolvq_service import Client


def public_names():
    for module in (protolvq, protolvq.formats):
        yield from filter(
            inspect.isfunction, (getattr(module, name) for name in module.__all__)
        )
    for kind in (
        Client,
        protolvq.LoadedModel,
        *(getattr(protolvq, name) for name in protolvq.estimators.__all__),
    ):
        yield from [kind] * (kind is not protolvq.LoadedModel)
        methods = inspect.getmembers(kind, inspect.isfunction)
        own = (
            each
            for name, each in methods
            if name[0] != "_" and each.__module__.startswith("protolvq")
        )
        yield from own


def test_public_names_have_an_example_and_describe_each_parameter():
    lacking = set()
    for item in public_names():
        text = inspect.getdoc(item) or ""
        described = {
            word.strip("*,")
            for line in text.splitlines()
            for word in line.partition(" : ")[0].split()
        }
        if (
            ">>>" not in text
            or not set(inspect.signature(item).parameters) - {"self"} <= described
        ):
            lacking.add(item.__qualname__)
    assert lacking == set()


def test_the_examples_run(local_site, tmp_path, monkeypatch):
    # A service of their own, since the examples show version numbers.
    api = local_site.serve_inline()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PROTOLVQ_URL", api.url)
    runner, finder, names = (
        doctest.DocTestRunner(),
        doctest.DocTestFinder(),
        {"protolvq": protolvq, "Client": Client},
    )
    (shared,) = finder.find(
        import_module("protolvq_service.client").__doc__, "client", globs=names
    )
    runner.run(shared, clear_globs=False)
    names = shared.globs
    (tmp_path / "example.json").write_text(
        json.dumps(names["client"].export_model("example:1"))
    )
    for package in map(import_module, ("protolvq", "protolvq_service.client")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for example in finder.find(import_module(module.name), extraglobs=names):
                runner.run(example)
    names["client"].close()
    assert runner.tries > 50
    assert runner.failures == 0
