"""A batch's result in storage, and how objects are erased from it.

The folder holds the answers in numbered parts, and the rest of the reply as its
outline. An erased answer leaves a null in its part, so that the others keep their
places.
"""

from collections.abc import Container, Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson
from protolvq.answering.reply import Plain

from protolvq_service.errors import NotFoundError
from protolvq_service.store.job_records import result_folder
from protolvq_service.store.mentions import without_mentions
from protolvq_service.store.storage import Storage

# What stands for the id of a model's case, once that patient is forgotten.
_FORGOTTEN_CASE = "forgotten"
_FIELDS_THAT_NAME_A_CASE = ("nearest_prototype", "next_prototype")
# The lists of an explanation that only name cases, and those that show their data.
_LISTS_THAT_NAME_CASES = ("cases", "prototypes")
_LISTS_THAT_SHOW_CASES = ("traces", "differences")


class Unwanted(NamedTuple):
    """Who must leave a result.

    Attributes
    ----------
    ids : container of str
        The objects and groups whose answers go.
    cases : frozenset of str
        The model's cases, whom the other answers may no longer name.
    """

    ids: Container[str]
    cases: frozenset[str]


def _without_cases(answer: Plain, cases: frozenset[str]) -> Plain:
    """Give an answer that neither names nor shows these cases. Its figures stay."""
    answer = dict(answer)
    for field in _FIELDS_THAT_NAME_A_CASE:
        if answer.get(field) in cases:
            answer[field] = _FORGOTTEN_CASE
    if "explanation" not in answer:
        return answer

    explanation = dict(answer["explanation"])
    for field in explanation.keys() & _LISTS_THAT_NAME_CASES:
        explanation[field] = [
            term | {"id": _FORGOTTEN_CASE} if term.get("id") in cases else term
            for term in explanation[field]
        ]
    for field in explanation.keys() & _LISTS_THAT_SHOW_CASES:
        explanation[field] = [
            term for term in explanation[field] if term.get("id") not in cases
        ]
    return answer | {"explanation": explanation}


def part_without(
    part: Sequence[Plain | None], unwanted: Unwanted, *, has_ids: bool
) -> list[Plain | None]:
    """Give a part with a null for each unwanted answer.

    Without `has_ids` the answers' ids are positions, which name no patient.
    """
    kept: list[Plain | None] = []
    for answer in part:
        if answer is None or (has_ids and answer["id"] in unwanted.ids):
            kept.append(None)
        elif unwanted.cases:
            kept.append(_without_cases(answer, unwanted.cases))
        else:
            kept.append(answer)
    return kept


def outline_without(outline: Plain, ids: Container[str]) -> Plain:
    """Give an outline without these groups' answers, and without mention of the ids."""
    kept = outline | {"warnings": without_mentions(outline["warnings"], ids)}
    if "groups" in outline:
        groups = outline["groups"]
        kept["groups"] = [group for group in groups if group["id"] not in ids]
    return kept


class StoredResult:
    """The files of one batch's result. Each is replaced whole or not at all."""

    def __init__(self, storage: Storage, job_id: str) -> None:
        self._storage = storage
        self._folder = result_folder(job_id)

    def part(self, number: int) -> bytes:
        """Give a part, as a JSON array."""
        return self._storage.get(f"{self._folder}/{number}.json")

    def put_part(self, number: int, content: bytes) -> None:
        """Store a part."""
        self._storage.put(f"{self._folder}/{number}.json", content)

    def outline(self) -> Plain:
        """Give the reply, less its predictions."""
        outline: Plain = orjson.loads(self._storage.get(f"{self._folder}/reply.json"))
        return outline

    def put_outline(self, outline: Plain) -> None:
        """Store the reply, less its predictions."""
        self._storage.put(f"{self._folder}/reply.json", orjson.dumps(outline))

    def put_has_ids(self, has_ids: bool) -> None:
        """Note whether the sender named the objects. This precedes the first part."""
        self._storage.put(f"{self._folder}/has_ids.json", orjson.dumps(has_ids))

    def _has_ids(self) -> bool:
        with suppress(NotFoundError):
            return bool(orjson.loads(self._storage.get(f"{self._folder}/has_ids.json")))
        # Earlier releases did not note it. It is noted now, while no answer is erased.
        first_part = orjson.loads(self.part(0))
        has_ids = any(
            answer["id"] != str(position) for position, answer in enumerate(first_part)
        )
        self.put_has_ids(has_ids)
        return has_ids

    def delete_partial_files(self) -> None:
        """Delete what a killed process was writing here."""
        self._storage.delete_partial_files(self._folder)

    def _erase_from_part(self, number: int, unwanted: Unwanted, has_ids: bool) -> int:
        part = orjson.loads(self.part(number))
        kept = part_without(part, unwanted, has_ids=has_ids)
        if kept != part:
            self.put_part(number, orjson.dumps(kept))
        return kept.count(None) - int(part.count(None))

    def _erase_from_outline(self, ids: Container[str]) -> int:
        outline = self.outline()
        kept = outline_without(outline, ids)
        if kept != outline:
            self.put_outline(kept)
        return len(outline.get("groups", ())) - len(kept.get("groups", ()))

    def erase(self, n_parts: int, unwanted: Unwanted) -> int:
        """Erase from the first `n_parts` parts and the outline, and count the answers.

        A file may be missing: a running batch has no outline yet, and a restored
        database may name files that are gone.
        """
        n_erased = 0
        has_ids = True
        if n_parts:
            with suppress(NotFoundError):
                has_ids = self._has_ids()
        for number in range(n_parts):
            with suppress(NotFoundError):
                n_erased += self._erase_from_part(number, unwanted, has_ids)
        with suppress(NotFoundError):
            n_erased += self._erase_from_outline(unwanted.ids)
        return n_erased
