"""From the paths of spectra in a collection to their ids."""

from collections.abc import Collection

from protolvq.dataset.ids import enclosing_ids
from protolvq.kinds.spectra import driams


def ids_of_paths(paths: list[str], known_ids: Collection[str]) -> list[str]:
    """Give the spectra's ids: their paths, less the folders that `known_ids` lack.

    Zipping a folder puts its name in front of every path, and DRIAMS has a folder for
    each form and year. Ids stay distinct.
    """
    best = max(_shortenings(paths), key=lambda ids: _fit(ids, known_ids))
    if not any(_fit(best, known_ids)):
        codes = [driams.code_of(path) for path in paths]
        return codes if _are_distinct(codes) else paths
    return best if _are_distinct(best) else paths


def _shortenings(paths: list[str]) -> list[list[str]]:
    """Give the paths, then the paths less their first folder, and so on."""
    shortenings = [paths]
    while any("/" in path for path in paths):
        paths = [path.split("/", 1)[-1] for path in paths]
        shortenings.append(paths)
    return shortenings


def _fit(ids: list[str], known_ids: Collection[str]) -> tuple[int, int]:
    """Count the known ids that name spectra or their samples, and those of spectra."""
    keys = {key for name in ids for key in enclosing_ids(name)}
    return len(keys.intersection(known_ids)), len(set(ids).intersection(known_ids))


def _are_distinct(ids: list[str]) -> bool:
    return len(set(ids)) == len(ids)
