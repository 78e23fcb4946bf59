"""The strict base of all options, and those that say how objects are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

UnevenTimes = Literal["interpolate", "ignore"]
ZeroAllele = Literal["missing", "allele"]


class Params(BaseModel):
    """Options that refuse unknown names, and coerce nothing from another type."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False
    )


@dataclass(frozen=True)
class MeasureOptions:
    """How training compares objects. None leaves the choice to the kind of input."""

    metric: str | None = None
    standardize: bool | None = None
    impute: Literal["median"] | None = None
    categorical: tuple[str, ...] | None = None
    mz_range: tuple[float, ...] | None = None
    uneven_times: UnevenTimes | None = None
    zero_allele: ZeroAllele | None = None
    function: Callable[[Any, Any], float] | None = None
    """A caller's own comparison, in place of `metric`. It exists in Python only."""

    @classmethod
    def for_estimator(cls, metric: object) -> Self:
        """Give the options behind an estimator's `metric`."""
        if callable(metric):
            return cls(function=metric)
        if metric in (None, "precomputed"):
            return cls()
        return cls(metric=str(metric))


DEFAULT_OPTIONS = MeasureOptions()
