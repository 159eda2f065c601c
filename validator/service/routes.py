"""What the routes of both interfaces share: their description, reading a body, and waiting for a check."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from validator.errors import UsageError
from validator.quantities import format_size
from validator.service.check_store import StoredCheck
from validator.service.checks import Checks, Unavailable

T = TypeVar("T")
_LOOK_S = 0.5


class Endpoint(NamedTuple):
    """The handler's docstring and these types are its entry in `/openapi.json`."""

    method: str
    path: str
    handler: Callable[[Request], Awaitable[Response]]
    takes: type | None = None
    gives: type | None = None
    status: int = 200
    query: tuple[tuple[str, str], ...] = ()
    """Each parameter's name and JSON type."""


class Routes:
    def __init__(self, checks: Checks, body_bytes: int) -> None:
        self.checks, self._body_bytes = checks, body_bytes

    async def body(self, request: Request, kind: type[T]) -> T:
        data = await _read_body(request, self._body_bytes)
        try:
            return msgspec.json.decode(data.decode("utf-8-sig"), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise UsageError(f"The request is not valid: {str(error)[:500]}.") from None

    async def find(self, id: str) -> StoredCheck:
        if check := await run_in_threadpool(self.checks.find, id):
            return check
        raise HTTPException(404, "There is no such check, or its result has expired.")

    async def wait(self, request: Request, id: str, seconds: float = math.inf) -> StoredCheck:
        """The check, once it has ended or the time is up. It goes on if the client hangs up."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        deadline = loop.time() + seconds

        def wake() -> None:
            loop.call_soon_threadsafe(ended.set)

        with self.checks.watching(id, wake):
            while (left := deadline - loop.time()) > 0 and not await request.is_disconnected():
                try:
                    await asyncio.wait_for(ended.wait(), min(left, _LOOK_S))
                    break
                except TimeoutError:
                    if self.checks.stopped.is_set():
                        raise Unavailable("The server is stopping.") from None
        return await self.find(id)


async def _read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The request is larger than {format_size(limit)}, the most that the server takes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The request is cut short.") from None
    return bytes(body)


def reply(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")
