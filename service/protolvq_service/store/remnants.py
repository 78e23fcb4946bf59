"""Looks for what deleted rows have left in SQLite's file.

`secure_delete` overwrites a row where it stands. But a row that moved to another page
before then can leave a copy in the unused space of the first, as about one in 600 does.
"""

import os
from collections.abc import Collection
from functools import cache

_PIECE_BYTES = 8 << 20
# Searching for more texts takes longer than rebuilding the file.
_MOST_TEXTS_SOUGHT = 30


@cache
def _descriptor(path: str) -> int:
    """Open a file for good. Closing it would drop SQLite's locks in this process."""
    return os.open(path, os.O_RDONLY)


def may_hold(path: str, texts: Collection[str]) -> bool:
    """Give False only if none of the texts is among a database file's bytes."""
    if len(texts) > _MOST_TEXTS_SOUGHT:
        return True
    sought = [text.encode(errors="replace") for text in texts]
    overlap = max(map(len, sought))
    descriptor = _descriptor(path)
    for start in range(0, os.fstat(descriptor).st_size, _PIECE_BYTES):
        piece = os.pread(descriptor, _PIECE_BYTES + overlap, start)
        if any(text in piece for text in sought):
            return True
    return False
