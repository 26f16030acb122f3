"""Serve the packs' HTTP routes behind the server's own checks of host, origin and token."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette import routing
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from kernel.declare import Route
from kernel.errors import KernelError
from kernel.packs.registry import resolve_names
from kernel.pipeline.budget import to_json
from kernel.pipeline.calls import Call, Channel
from kernel.pipeline.host import Host
from kernel.transport.server import OPEN_TIMEOUT_SECONDS

_STATUSES = {
    "NOT_FOUND": 404,
    "READ_ONLY": 403,
    "CONFLICT": 409,
    "RATE_LIMITED": 429,
    "BUSY": 503,
    "INTERNAL": 500,
}


def pack_routes(
    host: Host, security: TransportSecuritySettings, needs_token: bool, max_bytes: int
) -> list[routing.Route]:
    """A route that two packs declare is served by neither, and is among the host's problems."""
    served, withheld = resolve_names(
        "route",
        host.registry.packs,
        lambda pack: [(f"{r.method} {r.path}", r) for r in pack.routes],
        host.config.owners,
    )
    host.problems += withheld.values()
    checks = TransportSecurityMiddleware(security)

    def endpoint(pack: str, route: Route) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            if route.public:
                return _response(await asyncio.to_thread(route.function, None, request))
            if refused := await checks.validate_request(request):
                return refused
            token = getattr(request.scope.get("user"), "access_token", None)
            if needs_token and token is None:
                return JSONResponse({"error": "invalid_token"}, 401, {"WWW-Authenticate": "Bearer"})
            request.state.body = b""
            async for chunk in request.stream():
                request.state.body += chunk
                if len(request.state.body) > max_bytes:
                    return JSONResponse({"error": f"The request is over {max_bytes:,} bytes."}, 413)

            def work(_: Call) -> Response:
                return _response(route.function(host.state(pack), request))

            channel = Channel(token.caller if token else None, open_timeout=OPEN_TIMEOUT_SECONDS)
            reply = await asyncio.to_thread(
                host.run, f"{route.method} {route.path}", route.tier, work, channel
            )
            return _refusal(reply.error) if reply.error else _response(reply.data)

        return answer

    # Those with parameters come last, so that none can take the path of a fixed one.
    ordered = sorted(served.values(), key=lambda each: "{" in each.item.path)
    return [routing.Route(e.item.path, endpoint(e.pack, e.item), methods=[e.item.method]) for e in ordered]


def _response(result: Any, status: int = 200) -> Response:
    if isinstance(result, Response):
        return result
    return Response(to_json(result).encode(errors="backslashreplace"), status, media_type="application/json")


def _refusal(error: KernelError) -> Response:
    return _response(error.to_dict(), _STATUSES.get(error.code, 400))
