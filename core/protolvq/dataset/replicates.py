"""Objects that are replicates of one sample, as the spots in a sample's folder are.

A table may have one row for the sample, which then holds for all of them.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from protolvq.dataset.ids import enclosing_ids
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError, listing, quoted

# A place on a plate, such as A1, or a replicate there. The plate's file may precede it.
_WELL = re.compile(r"(.*/)?(0_)?[A-Z]{1,2}\d{1,2}(#\d+)?")


def are_named_by_well(objects: Dataset) -> bool:
    """Tell the spots of a plate whose ids the next plate has again."""
    return objects.ids_are_places and all(map(_WELL.fullmatch, objects.names))


def possible_keys(objects: Dataset) -> set[str]:
    """Give every id under which a table could describe one of the objects."""
    if not objects.ids_are_paths:
        return set(objects.ids or ())
    return {key for name in objects.names for key in enclosing_ids(name)}


def keys_among(objects: Dataset, offered: Collection[str]) -> list[str]:
    """Give each object's id in a table: its own, or else that of its sample.

    An object that the table lacks keeps its own.
    """
    if not objects.ids_are_paths:
        return objects.names
    keys = [keys[0] for keys in _offered_keys(objects, offered)]
    if keys != objects.ids:
        _check_folders_are_meant(objects.names, keys, offered)
    return keys


def _check_folders_are_meant(
    paths: list[str], keys: list[str], offered: Collection[str]
) -> None:
    """Refuse ids that fit the files better, where plate 1 would pass for patient 1."""
    last_parts = {path.rpartition("/")[2] for path in paths}
    n_by_last_part = len(last_parts.intersection(offered))
    if n_by_last_part > len(set(keys).intersection(offered)):
        raise InvalidInputError(
            f"The ids fit more than one part of paths such as {quoted(paths[0])}. "
            "Name the id_column, or give each object's whole path as its id."
        )


def with_samples(objects: Dataset, labelled: Collection[str]) -> Dataset:
    """Note each object's sample, if some of the `labelled` ids are those of samples."""
    if not objects.ids_are_paths:
        return objects
    # A spot with a row of its own still belongs to the sample around it.
    samples = [keys[-1] for keys in _offered_keys(objects, labelled)]
    if samples == objects.ids:
        return objects
    return replace(objects, text={**objects.text, "sample": samples})


def _offered_keys(objects: Dataset, offered: Collection[str]) -> list[list[str]]:
    """Give for each object the offered ids that it lies in, or else its own alone."""
    offered = set(offered)
    return [
        [key for key in enclosing_ids(name) if key in offered] or [name]
        for name in objects.names
    ]


def check_groups_hold_samples(objects: Dataset) -> None:
    """Refuse groups that part the replicates of one sample."""
    if "sample" not in objects.text or "group" not in objects.text:
        return
    group_of: dict[str, str] = {}
    pairs = zip(objects.text["sample"], objects.text["group"], strict=True)
    for sample, group in pairs:
        first = group_of.setdefault(sample, group)
        if first != group:
            raise InvalidInputError(
                f"groups: the spectra of the sample {quoted(sample)} are in "
                f"{listing([first, group])}. They are replicates, so give them one "
                "group."
            )
