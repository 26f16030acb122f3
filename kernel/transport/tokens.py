"""Bearer tokens: JWTs signed with a shared secret, or by an issuer that publishes its keys."""

import hashlib
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import jwt

from kernel.errors import NotConfigured
from kernel.kit.network import is_loopback
from kernel.pipeline.calls import TIERS, Caller, Tier
from kernel.settings.model import Config

MIN_SECRET_BYTES = 32
CLOCK_SKEW_SECONDS = 60
_REFETCH_SECONDS = 1
_REMEMBER_SECONDS = 10
_MOST_REMEMBERED = 10_000
_NO_KEYS = "The issuer's keys cannot be fetched."
_PUBLIC_KEY_ALGORITHMS = [
    "RS256",
    "RS384",
    "RS512",
    "PS256",
    "PS384",
    "PS512",
    "ES256",
    "ES384",
    "ES512",
    "EdDSA",
]
_MAKE_A_SECRET = (
    'Set KERNEL_JWT_SECRET to the output of: python -c "import secrets; print(secrets.token_hex(32))"'
)


@dataclass(frozen=True)
class TokenHolder(Caller):
    token_id: str = ""
    expires: float = 0


def caller_of(scope: Mapping[str, Any]) -> Caller | None:
    """Whom the checked token of an HTTP request names, if it has one."""
    token = getattr(scope.get("user"), "access_token", None)
    return token.caller if token else None


def token_id(token: str) -> str:
    """Names a token without giving it away. The signature is left out, because one has several spellings."""
    return hashlib.sha256(token.rpartition(".")[0].encode()).hexdigest()[:16]


def subject_of(config: Config, token: str) -> str:
    """The name in a token, even an expired one. Raises `jwt.PyJWTError` if it is not whole, or not of our secret."""
    secret = _secret(config)
    if secret and jwt.get_unverified_header(token).get("alg") == "HS256":
        jwt.PyJWS().decode(token, secret, ["HS256"])
    return str(jwt.decode(token, options={"verify_signature": False}).get("sub"))


def issue(config: Config, caller: Caller, seconds: int) -> str:
    secret = _secret(config)
    if secret is None:
        raise NotConfigured("There is no secret to sign the token with.", suggestion=_MAKE_A_SECRET)
    now = int(time.time())
    claims: dict[str, Any] = {"sub": caller.name, "tier": caller.tier, "iat": now, "exp": now + seconds}
    claims["aud"] = config.jwt_audience or "kernel"
    claims["jti"] = secrets.token_hex(8)  # or two that are made in one second could only be revoked together
    if config.jwt_issuer:
        claims["iss"] = config.jwt_issuer
    if caller.scopes:
        claims["allow"] = {scope: sorted(values) for scope, values in caller.scopes.items()}
    return jwt.encode(claims, secret, "HS256")


class CannotCheck(Exception):
    """What a check needs cannot be had just now, which says nothing about the token. The message is for the caller."""


class _IssuerKeys:
    def __init__(self, url: str) -> None:
        self._client = jwt.PyJWKClient(url, timeout=10)
        self._lock = threading.Lock()
        self._refetched: tuple[float, object] = (float("-inf"), None)

    def key_for(self, token: str) -> jwt.PyJWK:
        """An unknown key may be a new one, so the keys are fetched again, but at most once a second."""
        key_id = jwt.get_unverified_header(token).get("kid")
        try:
            key = self._find(key_id, refresh=False) or self._find(key_id, refresh=self._may_refetch(key_id))
        except (jwt.PyJWTError, ValueError, OSError) as error:  # ValueError: the keys are not JSON
            raise CannotCheck(_NO_KEYS) from error
        if key is None:
            raise jwt.InvalidTokenError("The issuer has no key of that id")
        return key

    def _find(self, key_id: object, refresh: bool) -> jwt.PyJWK | None:
        return next((key for key in self._client.get_signing_keys(refresh) if key.key_id == key_id), None)

    def _may_refetch(self, key_id: object) -> bool:
        with self._lock:
            at, asked_for = self._refetched
            if time.monotonic() - at > _REFETCH_SECONDS:
                self._refetched = time.monotonic(), key_id
                return True
        if asked_for != key_id:
            raise CannotCheck(_NO_KEYS)
        return False


class TokenVerifier:
    """Checks signature, algorithm, expiry, audience, the issuer where one is set, and that it is not revoked."""

    def __init__(self, config: Config, is_revoked: Callable[[str], bool]) -> None:
        self._is_revoked = is_revoked
        self._checked: dict[str, tuple[float, TokenHolder]] = {}
        self._secret = _secret(config)
        self._keys = _published_keys(config)
        self._audience, self._issuer = config.jwt_audience or "kernel", config.jwt_issuer

    @property
    def configured(self) -> bool:
        return bool(self._secret or self._keys)

    def needs_network(self, token: str) -> bool:
        return not self._remembered(token) and self._is_from_issuer(token)

    def check(self, token: str) -> TokenHolder:
        """The caller that a token names. Raises `jwt.PyJWTError` or `CannotCheck`."""
        if not (holder := self._remembered(token)):
            holder = self._decode(token)
            if len(self._checked) >= _MOST_REMEMBERED:
                self._checked.clear()
            self._checked[token] = min(time.time() + _REMEMBER_SECONDS, holder.expires), holder
        try:
            if self._is_revoked(holder.token_id):
                raise jwt.InvalidTokenError(f"The token {holder.token_id} was revoked")
        except OSError as error:
            raise CannotCheck("The list of revoked tokens cannot be read.") from error
        return holder

    def _remembered(self, token: str) -> TokenHolder | None:
        until, holder = self._checked.get(token, (0, None))
        return holder if time.time() < until else None

    def _is_from_issuer(self, token: str) -> bool:
        return (
            self._keys is not None and jwt.get_unverified_header(token).get("alg") in _PUBLIC_KEY_ALGORITHMS
        )

    def _decode(self, token: str) -> TokenHolder:
        key: Any
        if self._keys and self._is_from_issuer(token):
            key, algorithms = self._keys.key_for(token), _PUBLIC_KEY_ALGORITHMS
        elif self._secret:
            key, algorithms = self._secret, ["HS256"]
        else:
            raise jwt.InvalidAlgorithmError("The token is not signed with a public-key algorithm")
        claims = jwt.decode(
            token,
            key,
            algorithms,
            audience=self._audience,
            issuer=self._issuer,
            # The library's leeway would also lengthen every token's life.
            options={"require": ["exp", "sub", "aud"], "verify_iat": False, "verify_nbf": False},
        )
        starts = claims.get("nbf", 0)
        if not isinstance(starts, int | float) or starts > time.time() + CLOCK_SKEW_SECONDS:
            raise jwt.ImmatureSignatureError("The token is not yet valid (nbf)")
        if not claims["sub"].strip():
            raise jwt.InvalidTokenError("The sub claim names nobody")
        return TokenHolder(claims["sub"], _tier(claims), _scopes(claims), token_id(token), int(claims["exp"]))


def _secret(config: Config) -> str | None:
    if config.jwt_secret is None:
        return None
    secret = config.jwt_secret.get_secret_value()
    repeats = (secret + secret).index(secret, 1) < len(secret) if secret else True
    if len(secret.encode()) < MIN_SECRET_BYTES or len(set(secret)) < 10 or repeats:
        raise NotConfigured(
            f"KERNEL_JWT_SECRET is weak: it needs at least {MIN_SECRET_BYTES} random characters.",
            suggestion=_MAKE_A_SECRET,
        )
    return secret


def _published_keys(config: Config) -> _IssuerKeys | None:
    if config.jwks_url is None:
        return None
    url = urlsplit(config.jwks_url)
    if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.hostname)):
        raise NotConfigured(
            "KERNEL_JWKS_URL must begin with https://, or anyone on the way could swap the keys."
        )
    if not (config.jwt_issuer and config.jwt_audience):
        raise NotConfigured(
            "An issuer signs tokens for other services too, so KERNEL_JWKS_URL is not enough.",
            suggestion="Set KERNEL_JWT_ISSUER and KERNEL_JWT_AUDIENCE as well.",
        )
    return _IssuerKeys(config.jwks_url)


def _tier(claims: dict[str, Any]) -> Tier:
    if "tier" in claims:
        if claims["tier"] not in TIERS:
            raise jwt.InvalidTokenError("The tier claim is not read, write or admin")
        return TIERS[TIERS.index(claims["tier"])]
    # Okta and Entra say scp, and either claim may be a list or one text.
    given = [claims.get(name, "") for name in ("scope", "scp")]
    granted = " ".join(
        str(item) for each in given for item in (each if isinstance(each, list) else [each])
    ).split()
    return next((tier for tier in reversed(TIERS) if f"kernel:{tier}" in granted), "read")


def _scopes(claims: dict[str, Any]) -> dict[str, frozenset[str]]:
    allow = claims.get("allow", {})
    # A limit that cannot be read must not turn into no limit.
    if not isinstance(allow, dict) or not all(
        isinstance(values, list) and all(isinstance(value, str) for value in values)
        for values in allow.values()
    ):
        raise jwt.InvalidTokenError("The allow claim is not an object of lists of names")
    return {scope: frozenset(values) for scope, values in allow.items()}
