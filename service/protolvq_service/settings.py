"""Every setting, each also a PROTOLVQ_* environment variable."""

import os
from pathlib import Path

from protolvq.data.source import FileLimits
from protolvq.errors import LimitExceededError
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from protolvq_service.errors import ConfigurationError

_PREFIX = "PROTOLVQ_"


def _most_of_memory() -> int:
    return int(0.75 * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    workers: NonNegativeInt = 1
    demo: bool = False
    data_dir: Path = Path("protolvq-data")
    database_url: str | None = Field(None, repr=False)
    storage_url: str | None = None
    allow_unauthenticated: bool = False
    allowed_hosts: str = ""

    max_upload_bytes: PositiveInt = 2 << 30
    max_objects: PositiveInt = 1_000_000
    max_features: PositiveInt = 100_000
    max_classes: PositiveInt = 200
    max_batch_rows: PositiveInt = 200_000
    max_queued_jobs: PositiveInt = 1000
    max_job_seconds: PositiveFloat = 6 * 3600
    max_parse_seconds: PositiveFloat = 900
    max_memory_bytes: PositiveInt = Field(default_factory=_most_of_memory)
    model_cache_bytes: PositiveInt = 512 << 20

    # One core is left for answering predictions.
    job_threads: PositiveInt = max(1, (os.cpu_count() or 1) - 1)
    max_job_starts: int = Field(5, ge=2)
    worker_timeout_seconds: PositiveFloat = 10

    @property
    def url(self) -> str:
        """Where this machine reaches the API."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    def make_data_dir(self) -> None:
        try:
            # It holds patient data, so it is for its owner alone.
            self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigurationError(f"The data folder {self.data_dir} cannot be made: {error.strerror}.") from None

    def check_limit(self, name: str, count: int, noun: str) -> None:
        if count > (limit := getattr(self, name)):
            raise LimitExceededError(
                f"There are {count} {noun}, above the limit of {limit}. Send fewer, or raise {_PREFIX}{name.upper()}."
            )

    def file_limits(self, most_rows: int) -> FileLimits:
        """Give the limits on an uploaded file."""
        return FileLimits(self.max_upload_bytes, most_rows, self.max_features)

    def as_environment(self) -> dict[str, str]:
        """For the processes that this one starts."""
        values = self.model_dump(exclude_none=True)
        return {**os.environ, **{_PREFIX + name.upper(): str(value) for name, value in values.items()}}
