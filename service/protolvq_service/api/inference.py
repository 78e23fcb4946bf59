"""The Open Inference Protocol (KServe v2) over REST."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Request, Response
from protolvq import __version__
from pydantic import BaseModel

from protolvq_service.api.context import Reader, Visit, allow
from protolvq_service.api.openapi import takes
from protolvq_service.api.predictions import send_answer
from protolvq_service.api.threads import in_thread
from protolvq_service.intake import tensors
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import predictions as tasks

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])
_MOST_BYTES_INLINE = 64 << 10


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[tensors.TensorMetadata]
    outputs: list[tensors.TensorMetadata]


class ModelReady(BaseModel):
    name: str
    ready: bool


async def _latest(name: Annotated[str, Path(description="Also name@alias", examples=["example"])]) -> Ref:
    return Ref.parse(name)


async def _pinned(
    name: Annotated[str, Path(examples=["example"])], version: Annotated[str, Path(examples=["1"])]
) -> Ref:
    return Ref.parse(f"{name}:{version}")


@router.get("")
async def server_metadata(visit: Reader) -> ServerMetadata:
    return ServerMetadata(name="protolvq", version=__version__, extensions=[])


def _add_model_routes(path: str, reference: object) -> None:
    """The protocol has each route twice: for a model's latest version, and for a named one."""
    model = Depends(reference)  # type: ignore[arg-type]

    @router.get(path)
    async def model_metadata(visit: Reader, ref: Annotated[Ref, model]) -> ModelMetadata:
        bundle = (await visit.services.catalog.target(str(ref))).bundle
        page = await in_thread(visit.services.store.registry.page, 1000, 0, ref.name)
        return ModelMetadata(
            name=ref.name,
            versions=[str(each.version) for each in reversed(page.models)],
            platform="protolvq",
            inputs=tensors.input_metadata(bundle),
            outputs=tensors.output_metadata(bundle),
        )

    @router.get(f"{path}/ready")
    async def model_ready(visit: Reader, ref: Annotated[Ref, model]) -> ModelReady:
        await visit.services.catalog.target(str(ref))
        return ModelReady(name=ref.name, ready=True)

    @router.post(
        f"{path}/infer",
        response_model=tensors.InferenceResponse,
        openapi_extra=takes(tensors.InferenceRequest),
    )
    async def infer(
        visit: Annotated[Visit, allow(Role.PREDICT, "predict")],
        ref: Annotated[Ref, model],
        request: Request,
        header_length: Annotated[int | None, Header(alias="Inference-Header-Content-Length", ge=1, lt=2**40)] = None,
    ) -> Response:
        """Takes the tensor `vectors` or `dissimilarities`, and optionally `columns` to name its columns."""
        services, visit.model = visit.services, str(ref)
        content, is_small = await services.bodies.begin(request)
        if is_small and len(content) <= _MOST_BYTES_INLINE:
            target = await services.catalog.target(str(ref))
            return await send_answer(visit, tensors.infer(content, header_length, target, services.settings))
        async with services.bodies.spooled(request, content) as payload:
            assert not isinstance(payload.content, bytes)
            return await send_answer(
                visit, await services.helpers.run(tasks.infer, payload.content, header_length, ref)
            )


_add_model_routes("/models/{name}", _latest)
_add_model_routes("/models/{name}/versions/{version}", _pinned)
