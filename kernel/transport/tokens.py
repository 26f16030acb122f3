"""Bearer tokens: JWTs signed with a shared secret, or by an issuer that publishes its keys."""

import ipaddress
import time
from typing import Any
from urllib.parse import urlsplit

import jwt

from kernel.calls import TIERS, Caller, Tier
from kernel.config import Config
from kernel.errors import NotConfigured

MIN_SECRET_BYTES = 32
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


def is_loopback(name: str | None) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name or "").is_loopback
    except ValueError:
        return False


def issue(config: Config, caller: Caller, seconds: int) -> str:
    secret = _secret(config)
    if secret is None:
        raise NotConfigured("There is no secret to sign the token with.", suggestion=_MAKE_A_SECRET)
    now = int(time.time())
    claims: dict[str, Any] = {"sub": caller.name, "tier": caller.tier, "iat": now, "exp": now + seconds}
    claims["aud"] = config.jwt_audience or "kernel"
    if config.jwt_issuer:
        claims["iss"] = config.jwt_issuer
    if caller.scopes:
        claims["allow"] = {scope: sorted(values) for scope, values in caller.scopes.items()}
    return jwt.encode(claims, secret, "HS256")


class Checker:
    """Checks signature, algorithm, expiry, audience and, where one is set, the issuer."""

    def __init__(self, config: Config) -> None:
        self._secret = _secret(config)
        self._keys = _published_keys(config)
        self._audience, self._issuer = config.jwt_audience or "kernel", config.jwt_issuer

    @property
    def configured(self) -> bool:
        return bool(self._secret or self._keys)

    def needs_network(self, token: str) -> bool:
        return (
            self._keys is not None and jwt.get_unverified_header(token).get("alg") in _PUBLIC_KEY_ALGORITHMS
        )

    def check(self, token: str) -> Caller:
        """The caller that a token stands for. Raises `jwt.PyJWTError`."""
        key: Any
        if self._keys and self.needs_network(token):
            key, algorithms = self._keys.get_signing_key_from_jwt(token), _PUBLIC_KEY_ALGORITHMS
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
            options={
                "require": ["exp", "sub", "aud"],
                "verify_iat": False,
            },  # iat fails on a second of clock skew
        )
        if not claims["sub"].strip():
            raise jwt.InvalidTokenError("The sub claim names nobody")
        return Caller(claims["sub"], _tier(claims), _scopes(claims))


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


def _published_keys(config: Config) -> jwt.PyJWKClient | None:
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
    return jwt.PyJWKClient(config.jwks_url, timeout=10)


def _tier(claims: dict[str, Any]) -> Tier:
    if "tier" in claims:
        if claims["tier"] not in TIERS:
            raise jwt.InvalidTokenError("The tier claim is not read, write or admin")
        return TIERS[TIERS.index(claims["tier"])]
    granted = str(claims.get("scope", "")).split()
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
