"""MCP over Streamable HTTP, for a team: the listener, who is calling, and a clean stop."""

import asyncio
import logging
import os
import re
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from types import FrameType
from typing import Any
from urllib.parse import urlsplit

import jwt
import uvicorn
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from kernel.declare import Route as PackRoute
from kernel.errors import NotConfigured
from kernel.kit.network import is_loopback
from kernel.pipeline.calls import TIERS, lower_tier
from kernel.pipeline.host import Host
from kernel.settings.model import Config
from kernel.transport.browser import Gate
from kernel.transport.routes import MAX_REQUEST_BYTES, PackRoutes
from kernel.transport.team.calls import CallLog, RateLimit, log
from kernel.transport.team.endpoint import Endpoint, TeamAdapter
from kernel.transport.team.metrics import Metrics
from kernel.transport.team.sessions import Cancellations
from kernel.transport.team.shared_numbers import SharedNumbers
from kernel.transport.team.stores import MachineStore, team_store
from kernel.transport.team.turns import Turns
from kernel.transport.team.workers import Workers, check_possible, keep_to_one_core
from kernel.transport.tokens import CannotCheck, TokenVerifier

DRAIN_SECONDS = 30
_METADATA = "/.well-known/oauth-protected-resource"
_log = logging.getLogger(__name__)


class _CallerToken(AccessToken):
    caller: Any


class _SdkVerifier:
    def __init__(self, verifier: TokenVerifier, metrics: Metrics) -> None:
        self._verifier, self._metrics = verifier, metrics

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            check = self._verifier.check
            caller = (
                await asyncio.to_thread(check, token) if self._verifier.needs_network(token) else check(token)
            )
        except (jwt.PyJWTError, ValueError) as error:
            log(outcome="UNAUTHORIZED", reason=f"{error}"[:200])
            self._metrics.count_refused_token()
            return None
        return _CallerToken(token=token, client_id=caller.name, subject=caller.name, scopes=[], caller=caller)


def _answering_for_the_issuer(app: ASGIApp) -> ASGIApp:
    """A 401 would make the client throw a good token away."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except CannotCheck as error:
            log(outcome="UNAVAILABLE", reason=f"{error.__cause__ or error}"[:200])
            body = {"error": "temporarily_unavailable", "error_description": str(error)}
            await JSONResponse(body, 503, {"Retry-After": "1"})(scope, receive, send)

    return guarded


class _SharedListener(socket.socket):
    """Takes one connection for each round of the event loop, which would let one worker take all that wait."""

    _has_taken = False

    def accept(self) -> tuple[socket.socket, Any]:
        if self._has_taken:
            self._has_taken = False
            raise BlockingIOError
        accepted = super().accept()
        self._has_taken = True
        return accepted


class _Server(uvicorn.Server):
    """On the first signal, running calls finish and are answered before any connection closes."""

    def __init__(self, app: Starlette, adapter: TeamAdapter, parent: int | None) -> None:
        super().__init__(
            uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5, ws="none")
        )
        self._adapter, self._parent = adapter, parent

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # A worker gets one Ctrl-C twice, from the terminal and from its parent.
        self.should_exit = self.force_exit = self._adapter.stopping and not self._parent
        self._adapter.stopping = True

    async def on_tick(self, counter: int) -> bool:
        if self._adapter.cancellations:
            self._adapter.cancellations.carry_out()
        if self._parent and os.getppid() != self._parent:
            self._adapter.stopping = True
        if self._adapter.stopping and not self.should_exit:
            await self._adapter.drain(DRAIN_SECONDS)
            await asyncio.sleep(0.2)  # for the last replies to leave
            self.should_exit = True
        return await super().on_tick(counter)


class _Team:
    """What the workers have in common. It is made before they are forked."""

    def __init__(self, host: Host, address: str, workers: int) -> None:
        config, self._host, self._numbers = host.config, host, SharedNumbers(workers)
        self._workers, self._parent = workers, os.getpid() if workers > 1 else None
        self._machine = MachineStore(host.sources.project, self._numbers)
        self._verifier = verifier = TokenVerifier(config, self._machine.is_revoked)
        name, port = _parse(address)
        reached_as = [name, *([urlsplit(config.public_url).hostname] if config.public_url else [])]
        if not verifier.configured and not all(map(is_loopback, reached_as)):
            raise NotConfigured(
                f"Other machines could reach {config.public_url or address}, and no token would be asked of them.",
                suggestion="Set KERNEL_JWT_SECRET or KERNEL_JWKS_URL, or serve on 127.0.0.1.",
            )
        listener = _listen(name, port)
        self._listener = _SharedListener(fileno=listener.detach()) if workers > 1 else listener
        shown = socket.gethostname() if name in ("0.0.0.0", "::") else f"[{name}]" if ":" in name else name
        self.url = config.public_url or f"http://{shown}:{self._listener.getsockname()[1]}/mcp"
        self._security = _security(config, shown, self.url)
        gate = Gate(self.url, verifier if verifier.configured else None) if config.ui else None
        self.pages = gate and gate.address(_first_page(host))
        self.metrics = Metrics(host, self._numbers, workers)
        routes = PackRoutes(host, self._security, verifier.configured, gate)
        self._routes = _routes(routes, self.metrics.route)

    def work(self, number: int, on_ready: Callable[[], None]) -> None:
        host, self.metrics.worker = self._host, number
        is_one_of_many = bool(self._parent or host.storage)
        cancellations = Cancellations(self._numbers) if is_one_of_many else None
        adapter = TeamAdapter(host, self._verifier.configured, cancellations)
        server = _Server(self._app(adapter), adapter, self._parent)
        host.check_storage(is_balanced=True)
        with team_store(host, self._machine) as store:
            # A call meets the log first, then the metrics, the packs' own wrappers, the rate limit and its turn.
            for link in (self.metrics, CallLog(), RateLimit(store, host.config.rate_limit), Turns()):
                host.lifecycle.intercept(link)
            on_ready()
            host.lifecycle.warm()  # first, so that opening a pack may use every core
            keep_to_one_core(number, self._workers)
            server.run([self._listener])

    def _app(self, adapter: TeamAdapter) -> Starlette:
        app = adapter.server.streamable_http_app(
            stateless_http=adapter.cancellations is not None,
            max_request_body_size=MAX_REQUEST_BYTES,
            transport_security=self._security,
            auth=_metadata(self._host.config, self.url) if adapter.needs_token else None,
            token_verifier=_SdkVerifier(self._verifier, self.metrics) if adapter.needs_token else None,
            custom_starlette_routes=self._routes,
        )
        app.state.is_stopping = lambda: adapter.stopping
        app.state.storage = self._host.storage
        app.add_middleware(_answering_for_the_issuer)
        # Innermost, after the token's check.
        app.user_middleware.append(Middleware(Endpoint, adapter, self.metrics.is_much_busier))
        # Clients that do not put the resource's path after this one ask for it bare.
        for route in [
            each for each in app.routes if isinstance(each, Route) and each.path.startswith(_METADATA)
        ]:
            app.routes.append(Route(_METADATA, route.endpoint, methods=route.methods))
        return app


def serve(host: Host, address: str, announce: Callable[[str], None], workers: int = 1) -> None:
    check_possible(workers)
    team = _Team(host, address, workers)

    def on_ready() -> None:
        announce(team.url)
        if team.pages:
            _log.info("The pages are at %s", team.pages)

    def work(number: int, is_ready: Callable[[], None]) -> None:
        with closing(host.lifecycle):
            team.work(number, is_ready)

    if workers == 1:
        team.work(0, on_ready)
    else:
        Workers(workers, work, team.metrics.count_death).run(on_ready)


def serve_pages(host: Host, port: int, announce: Callable[[str, str], None]) -> None:
    """Only the routes for browsers, on loopback, behind a key."""
    first, listener = _first_page(host), _listen("127.0.0.1", port)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    gate = Gate(url)

    async def to_first_page(request: HttpRequest) -> RedirectResponse:
        return RedirectResponse(f"{first}?{request.url.query}".rstrip("?"))

    routes = _routes(
        PackRoutes(host, _security(host.config, "127.0.0.1", url), False, gate), browser_only=True
    )
    app = Starlette(routes=[*routes, Route("/", to_first_page)])
    host.lifecycle.warm()
    announce(gate.address(first), gate.address(first, single_use=True))
    settings = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=DRAIN_SECONDS, ws="none"
    )
    with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has stopped
        uvicorn.Server(settings).run([listener])


def _routes(routes: PackRoutes, *own: PackRoute, browser_only: bool = False) -> list[Route]:
    known = len(routes.host.problems)
    served = routes.served(*own, browser_only=browser_only)
    for problem in routes.host.problems[known:]:
        _log.warning("%s", problem)
    return served


def _first_page(host: Host) -> str:
    routes = [each for pack in host.registry.packs for each in pack.routes if each.browser]
    if not (paths := [each.path for each in routes if each.method == "GET" and "{" not in each.path]):
        raise NotConfigured(
            "No pack that is served has pages.", suggestion="Install one, or add it to the packs setting."
        )
    return min(paths, key=len)


def _parse(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:\[([^\]]+)\]|([^:/]*)):)?([0-9]{1,5})", address)
    if not found or int(found[3]) > 65535:
        raise NotConfigured(
            f"--http cannot be {address!r}.", suggestion="Give HOST:PORT, such as 127.0.0.1:8765."
        )
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def _listen(name: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (name, port), family=socket.AF_INET6 if ":" in name else socket.AF_INET
        )
    except OSError as error:
        raise NotConfigured(
            f"Cannot listen on {name}:{port}: {error.strerror}.", suggestion="Choose another."
        ) from None
    # Connections inherit this. Without it, each streamed reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _security(config: Config, shown: str, url: str) -> TransportSecuritySettings:
    """Always given: left to itself, the SDK drops both checks on an address that is not loopback."""
    public, loopback = urlsplit(url), ["127.0.0.1", "localhost", "[::1]"]
    names = [*loopback, shown, public.netloc, *config.allowed_hosts]
    return TransportSecuritySettings(
        allowed_hosts=[spelling for each in names for spelling in (each, f"{each}:*")],
        allowed_origins=[
            *(f"http://{each}{port}" for each in loopback for port in ("", ":*")),
            f"{public.scheme}://{public.netloc}",
            *config.allowed_origins,
        ],
    )


def _metadata(config: Config, url: str) -> AuthSettings:
    public = urlsplit(url)
    issuer = (
        config.jwt_issuer
        if (config.jwt_issuer or "").startswith("http")
        else f"{public.scheme}://{public.netloc}"
    )
    needed = TIERS[: TIERS.index(lower_tier(config.login_tier, config.tier)) + 1]
    return AuthSettings.model_validate(
        {
            "issuer_url": issuer,
            "resource_server_url": url,
            "scopes_supported": [f"kernel:{tier}" for tier in needed],  # a client asks for all of these
            "validate_token_resource": False,  # the verifier has compared the audience
        }
    )
