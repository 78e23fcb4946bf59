"""Every setting, each also a PROTOLVQ_* environment variable."""

import os
import ssl
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from protolvq.io.source import FileLimits
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from protolvq_service.errors import ConfigurationError

_PREFIX = "PROTOLVQ_"


def _cgroup_memory_limits() -> Iterator[int]:
    """Give the limits on this process's control group, and on those above it."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # Version 2 of cgroups names no controllers here, and version 1 does.
            if controllers not in ("", "memory"):
                continue
            file_name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                limit_file = Path("/sys/fs/cgroup", controllers, folder, file_name)
                # No limit is written as "max".
                with suppress(OSError, ValueError):
                    yield int(limit_file.read_text())


def _memory() -> int:
    """Give the bytes of memory that the machine and its control groups allow."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *_cgroup_memory_limits()])


def _default_cache_bytes() -> int:
    """Give an eighth of the memory, but at most 512 MiB."""
    return min(512 << 20, _memory() // 8)


def _cores_but_one() -> int:
    # joblib's count heeds cgroups and CPU affinity. It is imported here, so that the
    # client's commands do not wait for it.
    from joblib import cpu_count

    return max(1, int(cpu_count()) - 1)


def _without_last_slash(path: str) -> str:
    return path.rstrip("/")


def _holding_certificates(path: Path) -> Path:
    """Refuse a file from which no certificate authority can be loaded."""
    try:
        ssl.create_default_context(cafile=path)
    except ssl.SSLError:
        raise ValueError(
            f"{path} must hold certificates in PEM format, each of which begins with "
            "-----BEGIN CERTIFICATE-----"
        ) from None
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}") from None
    return path


class Settings(BaseSettings):
    """Where the service listens and keeps its data, and the limits that it sets."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    workers: NonNegativeInt = 1
    demo: bool = False
    log_level: Literal["info", "warning"] | None = None
    data_dir: Path = Path("protolvq-data")
    database_url: str | None = Field(None, repr=False)
    storage_url: str | None = None
    allow_unauthenticated: bool = False
    allowed_hosts: str = ""
    root_path: Annotated[
        str,
        Field(pattern=r"^(/[A-Za-z0-9._~-]+)*/?$"),
        AfterValidator(_without_last_slash),
    ] = ""
    webhook_ca_file: Annotated[Path, AfterValidator(_holding_certificates)] | None = (
        None
    )

    max_upload_bytes: PositiveInt = 2 << 30
    max_objects: PositiveInt = 1_000_000
    max_features: PositiveInt = 100_000
    max_classes: PositiveInt = 200
    max_batch_rows: PositiveInt = 200_000
    max_queued_jobs: PositiveInt = 1000
    max_waiting_requests: PositiveInt = 64
    max_job_seconds: PositiveFloat = 6 * 3600
    max_parse_seconds: PositiveFloat = 900
    max_stall_seconds: PositiveFloat = 60
    max_result_seconds: PositiveFloat = 7 * 86_400
    max_result_bytes: PositiveInt = 1 << 30
    max_memory_bytes: PositiveInt = Field(default_factory=lambda: _memory() * 3 // 4)
    model_cache_bytes: PositiveInt = Field(default_factory=_default_cache_bytes)

    # One core is left for answering predictions.
    job_threads: PositiveInt = Field(default_factory=_cores_but_one)
    max_job_starts: int = Field(5, ge=2)
    worker_timeout_seconds: PositiveFloat = 10

    @property
    def url(self) -> str:
        """Where this machine reaches the API."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        if ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{self.port}"

    def make_data_dir(self) -> None:
        """Create the data folder, unless it exists."""
        try:
            # It holds patient data, so it is for its owner alone.
            self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigurationError(
                f"The data folder {self.data_dir} cannot be made: {error.strerror}."
            ) from None

    def _limits(self, rows_setting: str) -> FileLimits:
        """Give the limits on a request, with rows limited by the named setting."""
        setting_of_limit = {
            "rows": rows_setting,
            "columns": "max_features",
            "classes": "max_classes",
        }
        remedies = {
            limit: f", or raise {_PREFIX}{setting.upper()}"
            for limit, setting in setting_of_limit.items()
        }
        return FileLimits(
            bytes=self.max_upload_bytes,
            rows=getattr(self, rows_setting),
            columns=self.max_features,
            classes=self.max_classes,
            remedies=remedies,
        )

    @cached_property
    def training_limits(self) -> FileLimits:
        """The limits on a request to train."""
        return self._limits("max_objects")

    @cached_property
    def batch_limits(self) -> FileLimits:
        """The limits on a request about new objects."""
        return self._limits("max_batch_rows")

    def as_environment(self) -> dict[str, str]:
        """Give the environment in which a new process has these same settings."""
        environment = dict(os.environ)
        for name, value in self.model_dump(exclude_none=True).items():
            environment[_PREFIX + name.upper()] = str(value)
        return environment
