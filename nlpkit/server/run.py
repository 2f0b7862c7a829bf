"""Running the application on uvicorn."""

import ipaddress
import socket
import sys
from collections.abc import Sequence
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from nlpkit.api import load
from nlpkit.errors import NlpkitError
from nlpkit.inference.pipeline import Pipeline
from nlpkit.server.app import create_app

_MAX_CONNECTION_COUNT = 1024  # beyond it, uvicorn answers 503


def serve(
    model: Any,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    allowed_hosts: Sequence[str] = (),
    threads: int = 1,
    **options: Any,
) -> None:
    """Serve a pipeline, a model file or a bundled model until SIGINT or SIGTERM.

    `options` are the defaults of its requests. Port 0 selects a free port.
    """
    pipeline = model if isinstance(model, Pipeline) else load(model, threads)
    with open_listener(host, port) as listener:
        # Clients on a network reach the server by names that it cannot know.
        is_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        names = [host, *allowed_hosts] if is_loopback or allowed_hosts else ["*"]
        run_app(create_app(pipeline, allowed_hosts=names, **options), listener)


def open_listener(host: str, port: int) -> socket.socket:
    if not host:  # which would bind to every interface, as after --host "$UNSET"
        raise NlpkitError("--host is empty. Pass an address, such as 127.0.0.1.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError, OverflowError) as error:
        raise NlpkitError(
            f"cannot listen on {host}, port {port}: {error}. Set --host or --port."
        ) from None
    # Connections inherit this. Without it, a response's body waits for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_app(app: ASGIApp, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    address = f"[{host}]" if ":" in host else host
    print(f"Serving on http://{address}:{port}", file=sys.stderr, flush=True)
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,  # a URL may contain text
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTION_COUNT,
    )
    uvicorn.Server(config).run([listener])
