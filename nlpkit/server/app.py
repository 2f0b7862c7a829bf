"""The ASGI application."""

import base64
import hashlib
import logging
import re
import traceback
from collections.abc import Callable, Iterable
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from nlpkit.errors import NlpkitError, UsageError
from nlpkit.inference.batching import iter_chunks
from nlpkit.inference.pipeline import Options, Pipeline
from nlpkit.records.fields import JSON_ENCODER
from nlpkit.server import requests
from nlpkit.server.batcher import MAX_BATCH_SIZE, TEXT_OVERHEAD, Batcher
from nlpkit.tasks.registry import get_task
from nlpkit.text.escaping import escape_json_controls

_logger = logging.getLogger(__name__)


def create_app(
    pipeline: Pipeline[Any], *, allowed_hosts: Iterable[str] = (), **options: Any
) -> Starlette:
    """Return the application for `pipeline`. `options` are the defaults of its requests.

    The Host header must be localhost, an IP address or one of `allowed_hosts`, unless that has "*".
    """
    metadata = pipeline.model.metadata
    # Other pipelines take arrays or paths, or generate text without a bound on their time.
    if not get_task(pipeline.task).command.reads_records or metadata.input_type == "frames":
        raise UsageError(
            f"this {pipeline.task} model cannot be served. The server takes models that tag, "
            "classify, regress, translate or encode text."
        )
    defaults = pipeline.options_type.from_mapping(options)
    pipeline.get_result_names(defaults)  # an option that the model rejects fails here
    info = {
        "task": pipeline.task,
        "labels": pipeline.labels,
        "scores": metadata.scores,
        "data": metadata.data,
        "options": requests.get_request_options(defaults),
        "limits": {"bytes": requests.MAX_BODY_BYTES, "texts": requests.MAX_TEXT_COUNT},
        "version": version("nlpkit"),
    }
    service = Service(pipeline.predict, defaults, info, allowed_hosts, pipeline.threads)
    return service.create_app()


class Service:
    """The endpoints, for any function from a list of texts and options to a list of results."""

    def __init__(
        self,
        predict: Callable[[list[str], Any], list[Any]],
        defaults: Options,
        info: dict[str, Any],
        allowed_hosts: Iterable[str] = (),
        threads: int = 1,
    ) -> None:
        def predict_json(texts: list[str], options: Options) -> list[msgspec.Raw]:
            # Results compute some fields lazily, which must not happen in the event loop.
            return [msgspec.Raw(JSON_ENCODER.encode(result)) for result in predict(texts, options)]

        self._batcher, self._defaults, self._info = Batcher(predict_json, threads), defaults, info
        self._allowed_hosts = {"localhost", *map(str.lower, allowed_hosts)}
        self._page = files(__package__).joinpath("page.html").read_text("utf-8")

    def create_app(self) -> Starlette:
        routes = [
            Route("/predict", self._post_predict, methods=["POST"]),
            Route("/health", self._get_health),
            Route("/info", self._get_info),
            Route("/", self._get_page),
        ]
        return Starlette(routes=routes, exception_handlers={HTTPException: _handle_http_error})

    async def _post_predict(self, request: Request) -> Response:
        requests.validate_host(request, self._allowed_hosts)
        texts, options = requests.parse_body(await requests.read_body(request), self._defaults)
        results: list[msgspec.Raw] = []
        # Each chunk rejoins the queue, so that a large request does not stall the others.
        for chunk in iter_chunks(texts, lambda text: TEXT_OVERHEAD + len(text), MAX_BATCH_SIZE):
            if results and await request.is_disconnected():
                raise HTTPException(400, "the client disconnected")
            results += await self._predict_chunk(chunk, options)
        return _create_json_response({"results": results})

    async def _predict_chunk(self, texts: list[str], options: Options) -> list[msgspec.Raw]:
        try:
            return await self._batcher.submit_texts(texts, options)
        except NlpkitError as error:
            raise HTTPException(400, str(error)) from None
        except Exception as error:  # its message is not logged, because it may quote a text
            frames = "".join(traceback.format_tb(error.__traceback__))
            _logger.error("Prediction failed:\n%s%s", frames, type(error).__name__)
            raise HTTPException(500, f"prediction failed with {type(error).__name__}") from None

    async def _get_health(self, request: Request) -> Response:
        requests.validate_host(request, self._allowed_hosts)
        return _create_json_response({"status": "ok"})

    async def _get_info(self, request: Request) -> Response:
        requests.validate_host(request, self._allowed_hosts)
        return _create_json_response(self._info)

    async def _get_page(self, request: Request) -> Response:
        requests.validate_host(request, self._allowed_hosts)
        script = re.findall("(?s)<script[^>]*>(.*)</script>", self._page)[0]
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        policy = (
            f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
            "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"
        )
        return HTMLResponse(self._page, headers={"Content-Security-Policy": policy})


async def _handle_http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = _create_json_response({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _create_json_response(content: Any, status: int = 200) -> Response:
    body = escape_json_controls(JSON_ENCODER.encode(content).decode())
    return Response(body, status, {"X-Content-Type-Options": "nosniff"}, "application/json")
