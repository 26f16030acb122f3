"""Serve the packs' HTTP routes behind the server's own checks of host, origin and token."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette import routing
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from kernel.declare import Route
from kernel.errors import KernelError, NotConfigured
from kernel.packs.registry import Registered, resolve_names
from kernel.pipeline.budget import to_json
from kernel.pipeline.calls import Call, Caller, Channel
from kernel.pipeline.host import Host
from kernel.pipeline.session import Session
from kernel.transport.browser import HEADERS, Gate, notice
from kernel.transport.server import OPEN_TIMEOUT_SECONDS
from kernel.transport.team.calls import counted_once
from kernel.transport.tokens import caller_of

MAX_REQUEST_BYTES = 4 * 1024 * 1024
_STATUSES = {
    "NOT_FOUND": 404,
    "READ_ONLY": 403,
    "CONFLICT": 409,
    "RATE_LIMITED": 429,
    "BUSY": 503,
    "INTERNAL": 500,
}


@dataclass(frozen=True)
class PackRoutes:
    """Without a `gate`, the routes for browsers are not served."""

    host: Host
    security: TransportSecuritySettings
    needs_token: bool
    gate: Gate | None

    def served(self, *own: Route, browser_only: bool = False) -> list[routing.Route]:
        """A route that two packs declare is served by neither, and is among the host's problems.

        The server's `own` routes have no pack, and so no state.
        """

        def is_wanted(route: Route) -> bool:
            return bool(self.gate) if route.browser else not browser_only

        served, withheld = resolve_names(
            "route",
            self.host.registry.packs,
            lambda pack: [(f"{r.method} {r.path}", r) for r in pack.routes if is_wanted(r)],
            self.host.config.owners,
        )
        self.host.problems += withheld.values()
        for route in own:
            if lost := served.get(name := f"{route.method} {route.path}"):
                reason = f"The route {name} is the server's own, so that of {lost.pack} is not served."
                self.host.problems.append(NotConfigured(reason, suggestion="Give it another path."))
            served[name] = Registered("", route)
        # Those with parameters come last, so that none can take the path of a fixed one.
        return [
            routing.Route(e.item.path, partial(self._answer, e.pack, e.item), methods=[e.item.method])
            for e in sorted(served.values(), key=lambda each: "{" in each.item.path)
        ]

    async def _answer(self, pack: str, route: Route, request: Request) -> Response:
        if route.public:
            response = _response(await asyncio.to_thread(route.function, None, request))
        elif isinstance(caller := await self._admit(route, request), Response):
            response = caller
        else:
            response = await asyncio.to_thread(self._run, pack, route, request, caller)
        for name, value in HEADERS.items() if route.browser else ():
            response.headers.setdefault(name, value)
        return response

    async def _admit(self, route: Route, request: Request) -> Response | Caller | None:
        if refused := await TransportSecurityMiddleware(self.security).validate_request(request):
            return refused
        caller = caller_of(request.scope)
        if self.needs_token and caller is None and not route.browser:
            return JSONResponse({"error": "invalid_token"}, 401, {"WWW-Authenticate": "Bearer"})
        request.state.body = b""
        async for chunk in request.stream():
            request.state.body += chunk
            if len(request.state.body) > MAX_REQUEST_BYTES:
                text = f"The request is over {MAX_REQUEST_BYTES:,} bytes."
                return notice(413, "Too large", text) if route.browser else JSONResponse({"error": text}, 413)
        if route.browser and self.gate:
            return await self.gate.admit(request)
        return caller

    def _run(self, pack: str, route: Route, request: Request, caller: Caller | None) -> Response:
        channel = Channel(caller, open_timeout=OPEN_TIMEOUT_SECONDS, client="browser" * route.browser)
        request.state.session = Session(self.host, channel, pack)

        def work(_: Call) -> Response:
            with counted_once():
                return _response(route.function(self.host.state(pack) if pack else None, request))

        reply = self.host.run(f"{route.method} {route.path}", route.tier, work, channel)
        return _refusal(reply.error, route) if reply.error else _response(reply.data)


def _response(result: Any, status: int = 200) -> Response:
    if isinstance(result, Response):
        return result
    return Response(to_json(result), status, media_type="application/json")


def _refusal(error: KernelError, route: Route) -> Response:
    status = _STATUSES.get(error.code, 400)
    return notice(status, "Refused", str(error)) if route.browser else _response(error.to_dict(), status)
