"""Keeps the module paths of earlier releases importable, for programs and pickles that name them."""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType


class _OldPaths(MetaPathFinder, Loader):
    """It stands last among the finders, so it is asked only for modules that no longer exist."""

    def __init__(self, moves: Mapping[str, Sequence[str]]) -> None:
        self._moves = moves

    def _homes(self, path: str) -> Sequence[str]:
        package, _, leaf = path.rpartition(".")
        inside = (f"{home}.{leaf}" for home in self._moves.get(package, ()) if hasattr(import_module(home), "__path__"))
        return self._moves.get(path) or [each for each in inside if find_spec(each)]

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self, is_package=True) if self._homes(fullname) else None

    def exec_module(self, module: ModuleType) -> None:
        for home in reversed(self._homes(module.__name__)):
            names = vars(import_module(home)).items()
            vars(module).update((name, value) for name, value in names if not name.startswith("__"))


def keep_importable(package: str, moves: Mapping[str, Sequence[str]]) -> None:
    """Make each old module of a package offer the names of the modules that took its place."""
    sys.meta_path.append(
        _OldPaths({f"{package}.{old}": [f"{package}.{new}" for new in homes] for old, homes in moves.items()})
    )
