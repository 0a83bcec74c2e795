"""Middleware that prevents the server from opening a path or URL supplied by a client.

By default, Gradio downloads a URL that is sent instead of an upload, and proxies a URL after `/file=`.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .workspace import DemoWorkspace

_API_PREFIX = "/gradio_api/"
_RUN_ROUTE = "queue/join"
# The other routes that the page needs. Gradio's remaining routes can start runs or act as a proxy.
_ALLOWED_ROUTES = re.compile(
    r"upload|upload_progress|queue/data|heartbeat/\w+|cancel|reset|info/?|app_id|startup-events"
)
_MAX_REQUEST_BYTES = 2**16


class FileAccessMiddleware:
    """ASGI middleware that lets runs read only uploads, and serves only results."""

    def __init__(self, app: ASGIApp, workspace: DemoWorkspace) -> None:
        self._app, self._workspace = app, workspace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _, in_api, route = scope.get("path", "").partition(_API_PREFIX)
        error_message = None
        if route == _RUN_ROUTE:
            body = await _read_body(Request(scope, receive))
            error_message = self._get_run_request_error(body)
            receive = _replay_body(body, receive)
        elif route.startswith("file="):
            if not self._workspace.is_result(route.removeprefix("file=")):
                error_message = "There is no such result. Results are deleted after an hour."
        elif in_api and not _ALLOWED_ROUTES.fullmatch(route):
            error_message = "The demo has no API. Use its page."
        responder = JSONResponse({"detail": error_message}, 403) if error_message else self._app
        await responder(scope, receive, send)

    def _get_run_request_error(self, body: bytes) -> str | None:
        if len(body) > _MAX_REQUEST_BYTES:
            return f"The request is over {_MAX_REQUEST_BYTES:,} bytes. Shorten the text fields."
        try:
            paths = list(_iter_paths(json.loads(body)))
        except (ValueError, RecursionError):
            return "The request is not JSON."
        if not all(isinstance(path, str) and self._workspace.is_upload(path) for path in paths):
            return "Only files uploaded in the last hour are read. Upload the file again."
        return None


def _iter_paths(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        if "path" in value:
            yield value["path"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _iter_paths(item)


async def _read_body(request: Request) -> bytes:
    """Read the request body, stopping as soon as it exceeds `_MAX_REQUEST_BYTES`."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_REQUEST_BYTES:
            break
    return body


def _replay_body(body: bytes, receive: Receive) -> Receive:
    pending_messages: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_message() -> Message:
        return pending_messages.pop() if pending_messages else await receive()

    return receive_message
