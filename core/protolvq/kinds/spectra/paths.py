"""From the paths of spectra in a collection to their ids."""

from collections.abc import Collection

from protolvq.dataset.ids import enclosing_ids
from protolvq.io.source import Source
from protolvq.kinds.spectra import driams
from protolvq.kinds.spectra.scans import Scans


def as_the_sender_calls_them(scans: Scans, stem: str, source: Source) -> Scans:
    """Drop the spots' names where the sender expects numbers, such as plate#2.

    Earlier releases gave only those, so their models and old files of labels have them.
    """
    numbered = scans._replace(names=None)
    if not source.known_ids:
        return numbered if source.is_for_old_model else scans
    shortenings = _shortenings(list(numbered.by_id(stem)))
    is_known = any(name in source.known_ids for ids in shortenings for name in ids)
    return numbered if is_known else scans


def ids_of_paths(paths: list[str], source: Source) -> list[str]:
    """Give the spectra's ids: their paths, less the folders that the known ids lack.

    Zipping a folder puts its name in front of every path, and DRIAMS has a folder for
    each form and year. Ids stay distinct.
    """
    best = max(_shortenings(paths), key=lambda ids: _fit(ids, source.known_ids))
    is_known = any(_fit(best, source.known_ids))
    if not is_known and not source.is_for_old_model:
        best = [driams.code_of(path) for path in paths]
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
