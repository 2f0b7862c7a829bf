"""Validation of HTTP requests. A rejected request raises HTTPException with the cause."""

import asyncio
import ipaddress
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from nlpkit.errors import UsageError
from nlpkit.inference.pipeline import Options

MAX_BODY_BYTES = 2 << 20
MAX_TEXT_COUNT = 10_000
_BODY_TIMEOUT_SECONDS = 30


def validate_host(request: Request, allowed_hosts: Collection[str]) -> None:
    """Prevent DNS rebinding, where a website points its own name at this machine."""
    header = request.headers.get("host", "localhost")
    try:
        name = urlsplit(f"//{header}").hostname
        if name not in allowed_hosts and "*" not in allowed_hosts:
            ipaddress.ip_address(name or "")  # an address cannot be rebound
    except ValueError:
        message = f"the Host {header!r} is not allowed. Start the server with --allowed-host NAME."
        raise HTTPException(403, message) from None


async def read_body(request: Request) -> bytes:
    headers = request.headers
    # A page of any website can make a browser post a form, but JSON needs a CORS preflight.
    if "origin" in headers and not headers.get("content-type", "").startswith("application/json"):
        raise HTTPException(415, "a browser's request needs Content-Type: application/json")
    size_message = f"the body exceeds the limit of {MAX_BODY_BYTES:,} bytes. Split the request."
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(413, size_message)
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise HTTPException(413, size_message)
    except TimeoutError, ClientDisconnect:
        message = f"the body was incomplete after {_BODY_TIMEOUT_SECONDS} seconds"
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(body)


def parse_body(body: bytes, defaults: Options) -> tuple[list[str], Options]:
    """Return the texts, and `defaults` with the options that the body's other keys set."""
    try:
        fields = msgspec.json.decode(body, type=dict[str, Any])
        texts = msgspec.convert(fields.pop("texts", None), list[str])
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise HTTPException(400, f'the body must be {{"texts": ["...", ...]}}. {error}') from None
    if len(texts) > MAX_TEXT_COUNT:
        message = f"{len(texts):,} texts exceed the limit of {MAX_TEXT_COUNT:,}. Split the request."
        raise HTTPException(413, message)
    return texts, _override_options(defaults, fields) if fields else defaults


def get_request_options(defaults: Options) -> dict[str, Any]:
    """Return the options that a request may set, with their defaults."""
    file_names = defaults.get_file_option_names()
    return {k: v for k, v in msgspec.structs.asdict(defaults).items() if k not in file_names}


def _override_options(defaults: Options, values: Mapping[str, Any]) -> Options:
    accepted_names = list(get_request_options(defaults))
    for name in values:
        if name not in accepted_names:
            cause = "names a file" if name in defaults.__struct_fields__ else "is unknown"
            raise HTTPException(
                400, f"the option {name!r} {cause}. A request may set {accepted_names}."
            )
    try:
        return defaults.from_mapping({**msgspec.structs.asdict(defaults), **values})
    except UsageError as error:
        raise HTTPException(400, str(error)) from None
