"""Each algorithm's parameters, typed once for the estimators and the service alike."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from protolvq.errors import InvalidInputError, quoted

Algorithm = Literal["mroc-lvq", "median-glvq", "soft-median", "snpc", "fsnpc", "fsnpc-r", "auto"]
SNPC_FAMILY = ("snpc", "fsnpc", "fsnpc-r")

Count = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(gt=0, le=1)]
Auto = Literal["auto"]


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class MedianGLVQParams(Params):
    prototypes_per_class: Count | dict[str, Count] = Field(1, description="One number, or one for each class")


class MedianROCParams(MedianGLVQParams):
    sigma: Annotated[float, Field(ge=1e-9, le=1e3)] | Auto = Field("auto", description="The sigmoid's width")
    solver: Literal["swap", "gem"] = "swap"


class BudgetParams(Params):
    max_prototypes: Count | None = Field(None, description="16, or three a class where that is more")


class SoftMedianParams(BudgetParams):
    prototypes_per_class: Count | dict[str, Count] | None = Field(
        None, description="Fixes each class's share; by default the search divides `max_prototypes`"
    )


class SNPCParams(Params):
    prototypes_per_class: Count | dict[str, Count] | Auto = "auto"
    epochs: Count | Auto = Field("auto", description="`auto` stops early, on inner folds")
    learning_rate: Rate = 0.2
    window: Annotated[float, Field(ge=0, lt=0.25)] = Field(1e-3, description="Smaller updates are skipped")


class FSNPCParams(SNPCParams):
    label_rate: Rate = 0.05


class FSNPCRParams(FSNPCParams):
    relevance: Literal["global", "local"] = "local"
    relevance_rate: Rate | Auto = "auto"


PARAMS: dict[str, type[Params]] = {
    "mroc-lvq": MedianROCParams,
    "median-glvq": MedianGLVQParams,
    "soft-median": SoftMedianParams,
    "snpc": SNPCParams,
    "fsnpc": FSNPCParams,
    "fsnpc-r": FSNPCRParams,
    "auto": BudgetParams,
}


def parse_params(algorithm: Algorithm, values: dict[str, Any]) -> Params:
    kind = PARAMS[algorithm]
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
        name = problems[0]["loc"][0]
        if problems[0]["type"] == "extra_forbidden":
            known = ", ".join(kind.model_fields)
            message = f"params: {algorithm} has no option {quoted(name)}. Its options are {known}."
        else:
            reasons = dict.fromkeys(each["msg"] for each in problems if each["loc"][0] == name)
            message = f"params.{name}: {quoted(values[str(name)])} is not allowed. {', or: '.join(reasons)}."
        raise InvalidInputError(message) from None
