"""The Open Inference Protocol (KServe v2) over REST."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Request, Response
from protolvq import __version__
from pydantic import BaseModel

from protolvq_service.api.context import Reader, RequestContext, allow
from protolvq_service.api.openapi import request_body
from protolvq_service.api.predictions import answer_here, answer_in_helper
from protolvq_service.api.threads import in_thread
from protolvq_service.intake import outputs, tensors
from protolvq_service.intake.answers import is_quick
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import predictions as tasks

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])
# A longer body is parsed in a helper.
_MOST_BYTES_INLINE = 64 << 10


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[outputs.TensorMetadata]
    outputs: list[outputs.TensorMetadata]


class ModelReady(BaseModel):
    name: str
    ready: bool


async def _ref_of_name(
    name: Annotated[str, Path(description="Also name@alias", examples=["example"])],
) -> Ref:
    return Ref.parse(name)


async def _ref_of_version(
    name: Annotated[str, Path(examples=["example"])],
    version: Annotated[str, Path(examples=["1"])],
) -> Ref:
    return Ref.parse(f"{name}:{version}")


@router.get("")
async def server_metadata(context: Reader) -> ServerMetadata:
    return ServerMetadata(name="protolvq", version=__version__, extensions=[])


def _add_model_routes(path: str, read_ref: Callable[..., Awaitable[Ref]]) -> None:
    """Add a model's routes under `path`, from which `read_ref` takes the model.

    The protocol has each route twice: for a model's name, and for one version.
    """
    model = Depends(read_ref)

    @router.get(path)
    async def model_metadata(
        context: Reader, ref: Annotated[Ref, model]
    ) -> ModelMetadata:
        target = await context.services.catalog.target(str(ref))
        numbers = await in_thread(context.store.registry.version_numbers, ref.name)
        return ModelMetadata(
            name=ref.name,
            versions=[str(number) for number in numbers],
            platform="protolvq",
            inputs=outputs.input_metadata(target.bundle),
            outputs=outputs.output_metadata(target.bundle),
        )

    @router.get(f"{path}/ready")
    async def model_ready(context: Reader, ref: Annotated[Ref, model]) -> ModelReady:
        await context.services.catalog.target(str(ref))
        return ModelReady(name=ref.name, ready=True)

    @router.post(
        f"{path}/infer",
        response_model=outputs.InferenceResponse,
        openapi_extra=request_body(tensors.InferenceRequest),
    )
    async def infer(
        context: Annotated[RequestContext, allow(Role.PREDICT, "predict")],
        ref: Annotated[Ref, model],
        request: Request,
        header_length: Annotated[
            int | None, Header(alias="Inference-Header-Content-Length", ge=1, lt=2**40)
        ] = None,
    ) -> Response:
        """Takes one tensor, named after its kind of input.

        It may be joined by `columns` and `covariates`.
        """
        services = context.services
        context.model = str(ref)
        start = await services.bodies.begin(request)
        if start.is_small and len(start.content) <= _MOST_BYTES_INLINE:
            target = await services.catalog.target(
                str(ref), shows_cases=context.may_train
            )
            inference = tensors.read_inference(start.content, header_length)
            if is_quick(inference.query, target):
                write = partial(outputs.write_outputs, inference, target)
                return await answer_here(context, write)
        task = partial(tasks.infer, header_length, ref)
        return await answer_in_helper(context, request, start, task)


_add_model_routes("/models/{name}", _ref_of_name)
_add_model_routes("/models/{name}/versions/{version}", _ref_of_version)
