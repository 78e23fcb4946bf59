"""The service's branch of the exception tree. `api.problems` maps each to HTTP."""

import errno

from protolvq.errors import ProtoLVQError

DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class NotFoundError(ProtoLVQError):
    """There is no such job, model or key."""


class ConflictError(ProtoLVQError):
    """The present state forbids the request."""


class QueueFullError(ProtoLVQError):
    """Too many jobs are waiting."""


class UnavailableError(ProtoLVQError):
    """The database, the storage or the disk is failing. Trying again later may work."""


class UnauthorizedError(ProtoLVQError):
    """The key is missing or unknown."""


class ForbiddenError(ProtoLVQError):
    """The caller is known, and may not do this."""


class ConfigurationError(ProtoLVQError):
    """The service cannot start with these settings."""
