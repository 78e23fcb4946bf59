"""The service's branch of the exception tree. `api.problems` maps each to HTTP."""

import errno
from typing import Self

from protolvq.errors import ProtoLVQError

# The disk is full or read-only, or a quota or a limit on file size is reached.
DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class NotFoundError(ProtoLVQError):
    """There is no such job, model or key."""


class ConflictError(ProtoLVQError):
    """The present state forbids the request."""


class StalledError(ProtoLVQError):
    """The caller stopped sending the body."""


class RefusalError(ProtoLVQError):
    """The request is sound, but cannot be served now.

    Attributes
    ----------
    retry_after : int or None
        The seconds after which to try again, or None if waiting cannot help.
    """

    retry_after: int | None = None


class QueueFullError(RefusalError):
    """Too many jobs are waiting."""

    retry_after = 10


class UnavailableError(RefusalError):
    """The database, the storage or the disk is failing, or the service is too busy."""

    retry_after: int | None = 2

    @classmethod
    def of(cls, part: str, reason: str, *, is_lasting: bool) -> Self:
        """Say why a part of the service fails, and whether waiting can help."""
        if is_lasting:
            advice = "The service's operator must correct this."
        else:
            advice = "Try again shortly."
        error = cls(f"The {part} is unavailable ({reason}). {advice}")
        error.retry_after = None if is_lasting else cls.retry_after
        return error


class StorageError(UnavailableError):
    """The folder or bucket of models is failing."""


class UnauthorizedError(ProtoLVQError):
    """The key is missing or unknown."""


class ForbiddenError(ProtoLVQError):
    """The caller is known, and may not do this."""


class ConfigurationError(ProtoLVQError):
    """The service cannot start with these settings."""


class GoneError(ProtoLVQError):
    """A result has expired."""


class UnreachableError(ProtoLVQError):
    """A receiver of events gave no reply, or may not be called."""
