"""A typed client of a running service."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from protolvq.errors import ProtoLVQError
from protolvq.evaluation.report_types import Report

from protolvq_service.client_bodies import Request, as_json, build_request
from protolvq_service.schemas.replies import (
    Alias,
    Job,
    JobPage,
    ModelInfo,
    ModelPage,
    Predictions,
    Prototypes,
)

Object = TypeVar("Object")
Data = Any
"""An array, a data frame, a path, or lists and dictionaries as in the JSON body."""

DEFAULT_URL = "http://127.0.0.1:8000"
_TRY_AGAIN = (429, 502, 503, 504)
_LONGEST_PAUSE_SECONDS = 30
_PAGE = 200


class ServiceError(ProtoLVQError):
    """The service's own message. `status` is None where the service could not be reached."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail, self.status = detail, status


class JobFailedError(ServiceError):
    def __init__(self, job: Job) -> None:
        super().__init__(job.error or f"The job was {job.status}.")
        self.job = job


def _refusal(response: httpx.Response) -> ServiceError:
    is_problem = response.headers.get("content-type", "").startswith("application/problem+json")
    detail = (
        response.json()["detail"]
        if is_problem
        else f"{response.url} answered {response.status_code} {response.reason_phrase}."
    )
    return ServiceError(detail, response.status_code)


def _segment(text: str) -> str:
    """Keeps a name from being read as more path, or as a query."""
    return quote(text, safe=":@").replace(".", "%2E") if text.strip(".") == "" else quote(text, safe=":@")


class Client:
    """`url` and `api_key` default to PROTOLVQ_URL and PROTOLVQ_API_KEY.

    Keyword `options` are the fields of the JSON bodies. Only what is safe to repeat is retried.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 900, retries: int = 4
    ) -> None:
        self.url = (url or os.environ.get("PROTOLVQ_URL") or DEFAULT_URL).rstrip("/")
        api_key = api_key or os.environ.get("PROTOLVQ_API_KEY")
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._http = httpx.Client(base_url=self.url, headers=headers, timeout=httpx.Timeout(timeout, connect=10))
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _send(
        self, method: str, path: str, body: Request | None, headers: dict[str, str], query: dict[str, Any]
    ) -> httpx.Response:
        content, files = None, None
        with ExitStack() as opened:
            if body is not None and body.files:
                files = {
                    name: (
                        name,
                        opened.enter_context(source.open("rb")) if isinstance(source, Path) else source,
                    )
                    for name, source in (body.files | {"options": as_json(body.fields)}).items()
                }
            elif body is not None:
                content, headers = as_json(body.fields), headers | {"Content-Type": "application/json"}
            return self._http.request(method, path, content=content, files=files, headers=headers, params=query)

    def _call(
        self,
        method: str,
        path: str,
        body: Request | None = None,
        *,
        repeatable: bool = True,
        key: str | None = None,
        **query: Any,
    ) -> httpx.Response:
        headers = {"Idempotency-Key": key} if key else {}
        query = {name: value for name, value in query.items() if value is not None}
        attempt = 0
        while True:
            pause = 0.25 * 2**attempt
            try:
                response = self._send(method, path, body, headers, query)
                if response.is_success:
                    return response
                error, may_retry = _refusal(response), repeatable and response.status_code in _TRY_AGAIN
                if (advised := response.headers.get("Retry-After", "")).isdecimal():
                    pause = float(advised)
            except httpx.TransportError as cause:
                error = ServiceError(
                    f"The service at {self.url} cannot be reached ({cause}). Is `protolvq serve` running?"
                )
                may_retry = isinstance(cause, httpx.ConnectError) or (
                    repeatable and not isinstance(cause, httpx.UnsupportedProtocol)
                )
            if not may_retry or attempt == self._retries:
                raise error
            attempt += 1
            time.sleep(min(pause, _LONGEST_PAUSE_SECONDS))

    def submit(
        self,
        *,
        dissimilarities: Data = None,
        vectors: Data = None,
        labels: Data = None,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Job:
        """Start a training job. However often the request is retried, there is one job."""
        body = build_request(
            {"dissimilarities": dissimilarities, "vectors": vectors, "labels": labels, **options},
            training=True,
        )
        return Job.model_validate_json(
            self._call("POST", "/train", body, key=idempotency_key or uuid.uuid4().hex).content
        )

    def train(self, *, dissimilarities: Data = None, vectors: Data = None, labels: Data = None, **options: Any) -> Job:
        """`submit`, then `wait`. The result's `model` is the new version's pinned ref."""
        return self.wait(self.submit(dissimilarities=dissimilarities, vectors=vectors, labels=labels, **options))

    def wait(
        self,
        job: Job | str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
    ) -> Job:
        """Raises JobFailedError unless the job succeeds, and TimeoutError after `timeout` seconds."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            seconds = max(0, min(0.3 if on_progress else 20, deadline - time.monotonic()))
            job = self.job(job if isinstance(job, str) else job.id, wait=seconds)
            if on_progress:
                on_progress(job)
            if job.status == "succeeded":
                return job
            if job.ended:
                raise JobFailedError(job)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"The job {job.id} is still {job.status}.")

    def job(self, job_id: str, *, wait: float = 0) -> Job:
        return Job.model_validate_json(self._call("GET", f"/jobs/{_segment(job_id)}", wait=wait).content)

    def cancel(self, job_id: str) -> Job:
        return Job.model_validate_json(self._call("POST", f"/jobs/{_segment(job_id)}/cancel").content)

    def _pages(self, path: str, **query: Any) -> Iterator[Any]:
        offset, total = 0, 1
        while offset < total:
            page = self._call("GET", path, limit=_PAGE, offset=offset, **query).json()
            offset, total = offset + _PAGE, page["total"]
            yield page

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        """Newest first."""
        return (job for page in self._pages("/jobs", status=status) for job in JobPage(**page).jobs)

    def models(self, name: str | None = None) -> Iterator[ModelInfo]:
        """Newest first."""
        return (model for page in self._pages("/models", name=name) for model in ModelPage(**page).models)

    def model(self, ref: str) -> ModelInfo:
        return ModelInfo.model_validate_json(self._call("GET", f"/models/{_segment(ref)}").content)

    def prototypes(self, ref: str) -> Prototypes:
        return Prototypes.model_validate_json(self._call("GET", f"/models/{_segment(ref)}/prototypes").content)

    def predict(self, model: str, *, dissimilarities: Data = None, vectors: Data = None, **options: Any) -> Predictions:
        body = build_request({"model": model, "dissimilarities": dissimilarities, "vectors": vectors, **options})
        return Predictions.model_validate_json(self._call("POST", "/predict", body).content)

    def predict_with(
        self,
        model: str,
        objects: Sequence[Object] | Mapping[str, Object],
        dissimilarity: Callable[[Object, str], float],
        **options: Any,
    ) -> Predictions:
        """Calls `dissimilarity(object, prototype_id)` for the model's prototypes only. A mapping's keys are ids.

        The version is pinned first, so retraining meanwhile cannot change what the measurements mean.
        """
        listed = self.prototypes(model)
        if isinstance(objects, Mapping):
            options["ids"], objects = list(objects), list(objects.values())
        rows = [{each.id: float(dissimilarity(item, each.id)) for each in listed.prototypes} for item in objects]
        return self.predict(listed.model, dissimilarities=rows, **options)

    def report(self, ref: str, *, prevalence: float | None = None) -> Report:
        return Report.model_validate_json(
            self._call("GET", f"/models/{_segment(ref)}/report", prevalence=prevalence).content
        )

    def report_url(self, ref: str) -> str:
        return f"{self.url}/models/{_segment(ref)}/report.html"

    def evaluate(
        self,
        ref: str,
        *,
        dissimilarities: Data = None,
        vectors: Data = None,
        labels: Data = None,
        **options: Any,
    ) -> Report:
        body = build_request({"dissimilarities": dissimilarities, "vectors": vectors, "labels": labels, **options})
        return Report.model_validate_json(self._call("POST", f"/models/{_segment(ref)}/evaluate", body).content)

    def derive(self, ref: str, **changes: Any) -> ModelInfo:
        """A new version with another `operating_point` or `unclassified_below`."""
        response = self._call("POST", f"/models/{_segment(ref)}/derive", Request(changes, {}), repeatable=False)
        return ModelInfo.model_validate_json(response.content)

    def set_alias(self, name: str, alias: str, version: int) -> Alias:
        path = f"/models/{_segment(name)}/aliases/{_segment(alias)}"
        return Alias.model_validate_json(self._call("PUT", path, Request({"version": version}, {})).content)

    def delete_alias(self, name: str, alias: str) -> None:
        self._call("DELETE", f"/models/{_segment(name)}/aliases/{_segment(alias)}", repeatable=False)

    def delete(self, ref: str) -> None:
        self._call("DELETE", f"/models/{_segment(ref)}", repeatable=False)

    def export_model(self, ref: str) -> dict[str, Any]:
        exported: dict[str, Any] = self._call("GET", f"/models/{_segment(ref)}/export").json()
        return exported

    def import_model(self, exported: Mapping[str, Any], *, name: str | None = None) -> ModelInfo:
        response = self._call("POST", "/models/import", Request(dict(exported), {}), repeatable=False, name=name)
        return ModelInfo.model_validate_json(response.content)
