"""Who a browser is: a key or a token becomes a cookie, and a request that another site made is refused."""

import asyncio
import base64
import hashlib
import secrets
from html import escape
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import jwt
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from kernel.pipeline.calls import Caller
from kernel.transport.tokens import TokenVerifier, caller_of

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src {styles}; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY.format(styles="'self'"),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin would be null
    "Cache-Control": "no-store",
}
_STYLE = (
    ":root{color-scheme:light dark}body{font:15px/1.5 system-ui,sans-serif;max-width:26rem;margin:18vh auto;"
    "padding:0 1rem}h1{font-size:1.3rem}input,button{font:inherit;box-sizing:border-box;width:100%;"
    "padding:.5rem;margin:.3rem 0}"
)
_TOKEN_FORM = (
    '<form method="post" action="?sign-in"><label>Token<input name="token" type="password" required autofocus>'
    "</label><button>Sign in</button></form>"
)
_LONGEST_COOKIE = 4000


def notice(status: int, title: str, text: str, form: str = "") -> Response:
    """A plain page, for what stops a request before any pack sees it."""
    digest = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
    page = (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{_STYLE}</style>'
        f"<main><h1>{escape(title)}</h1><p>{escape(text)}</p>{form}</main></html>"
    )
    policy = _POLICY.format(styles=f"'sha256-{digest}'")
    return HTMLResponse(page, status, HEADERS | {"Content-Security-Policy": policy})


class Gate:
    """Admits a browser by one of the server's tokens, or where there are none, by this run's key."""

    def __init__(self, url: str, verifier: TokenVerifier | None = None) -> None:
        self._url, self._verifier = urlsplit(url), verifier
        self.key = secrets.token_urlsafe(32)
        self._single_use: set[str] = set()
        # A browser keeps one set of cookies for all the ports of a host.
        self._cookie = f"kernel-{self._url.port or 'key'}"

    def address(self, path: str, *, single_use: bool = False) -> str:
        """A `single_use` one is for a command line, which the machine's other users can read."""
        key = secrets.token_urlsafe(32) if single_use else self.key
        if single_use:
            self._single_use.add(key)
        return f"{self._url.scheme}://{self._url.netloc}{path}{'' if self._verifier else f'?key={key}'}"

    async def admit(self, request: Request) -> Response | Caller | None:
        """The caller, None for the local user, or the response that takes the place of the page."""
        if caller := caller_of(request.scope):
            return caller
        if request.method not in ("GET", "HEAD") and not self._is_our_own(request):
            return notice(403, "Refused", "This request did not come from one of this server's own pages.")
        if self._verifier:
            return await self._by_token(request, self._verifier)
        return self._by_key(request)

    def _is_our_own(self, request: Request) -> bool:
        """The port counts: to a cookie, another program on this host is the same site."""
        sender = urlsplit(request.headers.get("origin", "")).netloc
        is_same = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
        return is_same and sender in (request.headers.get("host"), self._url.netloc)

    def _by_key(self, request: Request) -> Response | None:
        given = request.query_params.get("key", "")
        if given in self._single_use or self._is_key(given):
            self._single_use.discard(given)
            return self._remember(request, self.key)
        if self._is_key(request.cookies.get(self._cookie, "")):
            return None
        text = "Open the address that was printed when this server started. It has a new key at each start."
        return notice(401, "This page needs its key", text)

    def _is_key(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self.key.encode())

    async def _by_token(self, request: Request, verifier: TokenVerifier) -> Response | Caller:
        signs_in = request.method == "POST" and "sign-in" in request.query_params
        token = request.cookies.get(self._cookie, "")
        if signs_in:
            token = parse_qs(request.state.body.decode(errors="replace")).get("token", [""])[0].strip()
            if not token:
                return self._remember(request, "")
        try:
            if len(token) > _LONGEST_COOKIE:
                raise ValueError("It is too long for a browser's cookie")
            caller = await asyncio.to_thread(verifier.check, token)
        except (jwt.PyJWTError, ValueError) as error:
            text = f"That token is refused: {error}." if token else "Paste a token of this server."
            asked = notice(401, "Sign in to kernel", text, _TOKEN_FORM)
            asked.headers["WWW-Authenticate"] = "Bearer"
            return asked
        return self._remember(request, token) if signs_in else caller

    def _remember(self, request: Request, secret: str) -> Response:
        kept = [each for each in request.query_params.multi_items() if each[0] not in ("key", "sign-in")]
        path = quote(request.url.path)
        response = RedirectResponse(f"{path}?{urlencode(kept)}" if kept else path, 303, HEADERS)
        secure = self._url.scheme == "https"
        response.set_cookie(self._cookie, secret, None if secret else 0, httponly=True, secure=secure)
        return response
