"""A source's address or command with its variables filled in, and how to show it without its secrets."""

import base64
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from kernel import NotConfigured
from kernel_loader.sources import command
from kernel_loader.sources.catalog import Source
from kernel_loader.sources.keys import name_words

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_USERINFO = re.compile(r"(?<=://)[^/?#]*(?=@)")
_PARAMETER = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]*)")
_SECRET_WORD = re.compile(
    r"\w*(?:token|secret|password|passwd|apikey)|key|pass|pwd|pat|jwt|sig|signature"
    r"|auth|authorization|bearer|cookie|credentials?"
)
# With one of these words, "key" or "auth" is no secret, as in PROJECT_KEY and AUTH_HOST.
_PLACE_WORDS = {"host", "port", "url", "project", "space", "team", "board", "issue", "repo", "org"}
_USER_NAME = re.compile(r".*(?:user|username|email|login)", re.IGNORECASE)
# A shorter value would also match ordinary words, and replacing those would garble the text.
_SHORTEST_IN_ITEMS = 8
_SHORTEST_IN_MESSAGES = 4


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    headers: dict[str, str]
    identity: tuple[str, dict[str, str]]
    """The address and headers without credentials. It changes with the target, but not with a new token."""
    credentials: dict[str, str]
    """Each spelling of each credential, with the text that replaces it."""
    variables: dict[str, str]
    """The same for every variable, since any of them may be a secret whatever its name."""
    command: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def clean_message(self, text: str) -> str:
        return _replaced(text, self.variables | self.credentials, _SHORTEST_IN_MESSAGES)

    def clean_data(self, value: Any) -> Any:
        """Mask any credential that the server's JSON repeats, as a link to an attachment may."""
        if not self.credentials:
            return value
        if isinstance(value, dict):
            return {self.clean_data(key): self.clean_data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.clean_data(item) for item in value]
        return _replaced(value, self.credentials, _SHORTEST_IN_ITEMS) if isinstance(value, str) else value


def shown_url(source: Source) -> str:
    """The address or command as it was written, less any credential that was typed into it."""
    if words := source.config.command_line:
        typed = dict.fromkeys(_typed_secrets(words), "***")
        return shlex.join(_replaced(word, typed, 1) for word in words)
    return _masked(source.config.url, lambda text: text if _VARIABLE.fullmatch(text) else "***")


def resolve(source: Source) -> Endpoint:
    """Raises `NotConfigured` where the source cannot or may not be reached."""
    config = source.config
    if config.command:
        return _resolve_command(source)
    values = _variables(source)
    url = _filled_url(config.url, values)
    headers = {name: _filled(text, values).strip() for name, text in config.headers.items()}
    _check(source, url, headers)
    _refuse(source, source.trust.refused(values, url, headers))
    public = {name: value for name, value in values.items() if not is_secret(name)}
    identity = (
        _masked(_filled_url(config.url, public), lambda _: ""),
        {name.lower(): _filled(text, public) for name, text in config.headers.items() if not is_secret(name)},
    )
    secrets = [value.rpartition(" ")[2] for name, value in headers.items() if is_secret(name)]
    return Endpoint(url, headers, identity, *_replacements(values, secrets + _secrets_in_url(url)))


def _resolve_command(source: Source) -> Endpoint:
    # Check this before reading the environment, so that a project cannot learn which variables are set.
    if not command.is_allowed(source):
        raise NotConfigured(
            f"The source {source.id} would run `{shown_url(source)[:300]}`, which the user has not allowed in its "
            "current form. A file that came with a clone may not choose what runs.",
            suggestion=f"The user can review and allow it with `kernel loader allow {shlex.quote(str(source.file))}`.",
        )
    values = _variables(source)
    env = {name: _filled(text, values) for name, text in source.config.env.items()}
    public = {name: value for name, value in values.items() if not is_secret(name)}
    # Teammates sign in under their own names, and share the mark.
    target = {
        name: _masked(_filled(text, public), lambda _: "")
        for name, text in source.config.env.items()
        if not (is_secret(name) or _USER_NAME.fullmatch(name))
    }
    secrets = [value for name, value in env.items() if is_secret(name)]
    secrets += _typed_secrets(source.config.command_line)
    secrets += [secret for value in env.values() for secret in _secrets_in_url(value)]
    words = command.to_run(source, env)
    return Endpoint("", {}, (shown_url(source), target), *_replacements(values, secrets), words, env)


def _replacements(values: dict[str, str], secrets: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """An endpoint's `credentials` and `variables`."""
    variables = {form: f"${{{name}}}" for name, value in values.items() for form in _spellings(value)}
    secrets = [*secrets, *(value for name, value in values.items() if is_secret(name))]
    return {form: variables.get(form, "***") for each in secrets for form in _spellings(each)}, variables


def _secrets_in_url(url: str) -> list[str]:
    secrets = [value for name, value in _PARAMETER.findall(url) if is_secret(name)]
    for userinfo in _USERINFO.findall(url)[:1]:
        secrets += [userinfo.rpartition(":")[2], base64.b64encode(unquote(userinfo).encode()).decode()]
    return secrets


def _typed_secrets(words: list[str]) -> list[str]:
    """The secrets in `--token VALUE`, `TOKEN=VALUE`, `Authorization: Bearer VALUE` and addresses."""
    secrets = [secret for word in words for secret in _secrets_in_url(word)]
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if (found := re.fullmatch(r"(?:--[\w-]+=)*([\w-]+)[=:](.+)", word)) and is_secret(found[1]):
            secrets.append(found[2].rpartition(" ")[2])
        elif re.fullmatch(r"--?[\w-]+", word) and is_secret(word) and not following.startswith("-"):
            secrets.append(following)
    return secrets


def _variables(source: Source) -> dict[str, str]:
    config = source.config
    texts = config.env.values() if config.command else (config.url, *config.headers.values())
    names = list(dict.fromkeys(name for text in texts for name in _VARIABLE.findall(text)))
    # Check this before reading the environment, so that a project cannot learn which variables are set.
    if source.trust.owner == "project" and not config.command:
        _refuse(source, [name for name in names if name not in source.trust.allow])
    if unset := [name for name in names if name not in os.environ]:
        raise NotConfigured(
            f"The source {source.id} needs {', '.join(unset)}, which the environment does not set.",
            suggestion="Set it where kernel is started.",
        )
    if garbled := [name for name in names if not os.environ[name].strip().isprintable()]:
        raise NotConfigured(
            f"{garbled[0]} holds a line break or a control character.", suggestion="Remove it."
        )
    return {name: os.environ[name].strip() for name in names}


def _refuse(source: Source, variables: list[str]) -> None:
    if variables:
        raise NotConfigured(
            f"The source {source.id} would send ${{{variables[0]}}} to {shown_url(source)[:200]}, "
            "which the user has not allowed. A project's files may not choose where a secret goes.",
            suggestion="If the user trusts that address, they can start kernel with "
            f"--allow-secret {variables[0]}=https://HOST, or put that under allow in their own kernel.toml.",
        )


def _check(source: Source, url: str, headers: dict[str, str]) -> None:
    try:
        parts = urlsplit(url)
        usable = (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        )
    except ValueError:
        usable = False
    if not usable:
        raise NotConfigured(
            f"The url of the source {source.id}, {shown_url(source)[:200]}, is not an http or https address.",
            suggestion="Give the server's Streamable HTTP endpoint, such as https://HOST/mcp, or else command.",
        )
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise NotConfigured(
                f"A header of the source {source.id} has a name that HTTP does not allow.",
                suggestion="Write each as `Name: value`, with the space.",
            )
        if not re.fullmatch(r"[\t -~]*", value):
            raise NotConfigured(
                f"The header {name} of the source {source.id} is not one line of ASCII.",
                suggestion="Correct it, or the variable that it takes.",
            )


def is_secret(name: str) -> bool:
    words = name_words(name)
    return any(map(_SECRET_WORD.fullmatch, words - {"key", "auth"} if words & _PLACE_WORDS else words))


def _filled(text: str, values: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda found: values.get(found[1], found[0]), text)


def _filled_url(url: str, values: dict[str, str]) -> str:
    # Inside a password or a parameter, a value's own & or # must not end it. Elsewhere it may be a whole address.
    spans = [found.span() for found in _USERINFO.finditer(url)]
    spans += [found.span(2) for found in _PARAMETER.finditer(url)]

    def fill(found: re.Match[str]) -> str:
        if found[1] in values and any(start <= found.start() < end for start, end in spans):
            return quote(values[found[1]], safe="%:")
        return values.get(found[1], found[0])

    return _VARIABLE.sub(fill, url)


def _masked(url: str, mask: Callable[[str], str]) -> str:
    url = _USERINFO.sub(lambda found: ":".join(map(mask, found[0].split(":", 1))), url, count=1)
    return _PARAMETER.sub(
        lambda found: f"{found[1]}={mask(found[2])}" if is_secret(found[1]) else found[0], url
    )


def _spellings(value: str) -> set[str]:
    return {
        value,
        unquote(value),
        quote(value, safe=""),
        quote(value, safe="%:"),
        quote(value),
        value.replace("/", r"\/"),
    }


def _replaced(text: str, replacements: dict[str, str], shortest: int) -> str:
    found = [secret for secret in replacements if len(secret) >= shortest and secret in text]
    if not found:
        return text
    pattern = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
    return re.sub(pattern, lambda each: replacements[each[0]], text)
