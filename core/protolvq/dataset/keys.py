"""Refuses a key that is given twice, of which a parser would keep only the last."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel

from protolvq.errors import InvalidInputError, listing

_OBJECTS = (dict, BaseModel)
_BYTES_AT_ONCE = 1 << 18


def check_given_once(keys: Iterable[str], place: str) -> None:
    """Refuse keys that repeat. A refusal calls what holds them `place`."""
    repeated = [key for key, count in Counter(keys).items() if count > 1]
    if repeated:
        raise InvalidInputError(
            f"{place}: {listing(repeated)} is given more than once, so it is unclear "
            "which value is meant. Keep one."
        )


def check_json_keys(content: bytes, parsed: object, place: str) -> None:
    """Refuse valid JSON in which an object, at any depth, has a key twice.

    `parsed` is what a parser made of `content`. Where it has as many keys as the text
    can hold, none was lost. Only otherwise is the text parsed again.
    """
    if _has_keys(parsed, _most_keys(content)):
        return

    def check_object(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            check_given_once((key for key, _ in pairs), place)

    # No number is converted and no object is kept, which saves time and memory.
    json.loads(content, object_pairs_hook=check_object, parse_float=len, parse_int=len)


def _most_keys(content: bytes) -> int:
    """Count the colons after a quote or a space. Every key has one, and few texts."""
    characters = np.frombuffer(content, np.uint8)
    count = 0
    for start in range(0, len(content), _BYTES_AT_ONCE):
        block = characters[start : start + _BYTES_AT_ONCE + 1]
        before_colons = block[:-1][block[1:] == ord(":")]
        # All white space comes before the quote in ASCII.
        count += int(np.count_nonzero(before_colons <= ord('"')))
    return count


def _has_keys(parsed: object, wanted: int) -> bool:
    """Tell whether so many keys are found, from the top down.

    It stops once they are, and so never visits the cells of a table.
    """
    n_found = 0
    objects = list(_objects_among([parsed]))
    while objects:
        n_found += sum(map(_count_keys, objects))
        if n_found >= wanted:
            return n_found == wanted
        values = (value for each in objects for value in _values_of(each))
        objects = list(_objects_among(values))
    return not wanted


def _count_keys(parsed: dict[str, Any] | BaseModel) -> int:
    return len(parsed if isinstance(parsed, dict) else parsed.model_fields_set)


def _values_of(parsed: dict[str, Any] | BaseModel) -> Iterable[object]:
    if isinstance(parsed, dict):
        return parsed.values()
    return [getattr(parsed, name) for name in parsed.model_fields_set]


def _objects_among(values: Iterable[object]) -> Iterator[dict[str, Any] | BaseModel]:
    """Give the values that are objects, and the objects of lists that begin with one.

    To miss an object is safe: it only leads to the second parse.
    """
    for value in values:
        if isinstance(value, _OBJECTS):
            yield value
        elif isinstance(value, list) and value and isinstance(value[0], _OBJECTS):
            yield from (item for item in value if isinstance(item, _OBJECTS))
