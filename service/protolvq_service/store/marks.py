"""How a job that has not ended knows whom to leave out, without keeping their ids."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

_MARK_BYTES = 8


@dataclass(frozen=True)
class Marks:
    """Hashes of the ids that were forgotten since a job was accepted.

    `object_id in marks` tells such an id. The job's id is the salt.
    """

    job_id: str
    hashes: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, job_id: str, text: str | None) -> Self:
        """Read what `str` gave."""
        return cls(job_id, frozenset((text or "").split()))

    def __str__(self) -> str:
        return " ".join(sorted(self.hashes))

    def _hash(self, object_id: str) -> str:
        salted = f"{self.job_id}\n{object_id}".encode(errors="replace")
        return hashlib.blake2b(salted, digest_size=_MARK_BYTES).hexdigest()

    def __contains__(self, object_id: object) -> bool:
        if not self.hashes or not isinstance(object_id, str):
            return False
        return self._hash(object_id) in self.hashes

    def with_ids(self, ids: Iterable[str]) -> Self:
        """Give the marks of these ids too."""
        return replace(self, hashes=self.hashes.union(map(self._hash, ids)))
