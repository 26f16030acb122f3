"""An entry that points a client at a team server. The token is named by its variable, and never written."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from kernel.cli.clients.known import Client, Entry
from kernel.errors import ValidationFailed
from kernel.kit.network import is_loopback

TOKEN_VARIABLE = "KERNEL_TOKEN"
# No `$` or `{`, which a client would expand, and no user or query, which may hold a secret.
_ADDRESS = re.compile(r"(https?)://((?:\[[0-9a-f:]+\]|[\w.-]+)(?::[0-9]{1,5})?)(/[\w./~%-]*)?", re.I | re.A)
_ADDRESS_KEYS = {"gemini": "httpUrl", "windsurf": "serverUrl"}
_TYPES = {"stdio": "http", "local": "remote"}
_OF_A_PROGRAM = ("type", "command", "args", "env", "env_vars", "cwd", "source")
_OF_AN_ADDRESS = ("type", "url", *_ADDRESS_KEYS.values(), "bearer_token_env_var")
_HEADERS = ("headers", "http_headers", "env_http_headers")


@dataclass(frozen=True)
class Remote:
    url: str
    token_variable: str | None

    @staticmethod
    def at(url: str, token_variable: str | None) -> "Remote":
        if not (found := _ADDRESS.fullmatch(url.strip())):
            raise ValidationFailed(
                "--url must be a plain address, with no user name, password or query.",
                suggestion="Give one such as https://memory.example.com/mcp.",
                field="url",
            )
        return Remote(
            f"{found[1].lower()}://{found[2]}{(found[3] or '').rstrip('/') or '/mcp'}", token_variable
        )


def address_of(entry: Entry | None) -> str | None:
    return next((str(entry[key]) for key in ("url", *_ADDRESS_KEYS.values()) if entry and key in entry), None)


def is_team_entry(entry: Entry, remote: Remote | None) -> bool:
    """Others have named their servers kernel too, so an address alone does not show that an entry is ours."""
    address = address_of(entry)
    return bool(address) and (
        TOKEN_VARIABLE in json.dumps(entry, default=str) or address == (remote and remote.url)
    )


def without_address(entry: Entry) -> Entry:
    """What the user has added to an entry, such as a time-out."""
    return {key: value for key, value in entry.items() if key not in (*_OF_AN_ADDRESS, *_HEADERS)}


def team_entry(client: Client, remote: Remote, old: Entry, notes: list[str]) -> Entry:
    if client.name == "claude-desktop":
        raise ValidationFailed(
            "claude-desktop reads no address from its file.",
            suggestion="Add the server as a connector in its settings.",
        )
    entry: Entry = {"type": _TYPES[client.type]} if client.type else {}
    entry[_ADDRESS_KEYS.get(client.name, "url")] = remote.url
    entry |= {key: value for key, value in without_address(old).items() if key not in _OF_A_PROGRAM}
    # The user's own headers may be secrets, which go to no other server.
    own = {key: old[key] for key in _HEADERS if isinstance(old.get(key), dict)}
    if urlsplit(address_of(old) or "")[:2] == urlsplit(remote.url)[:2]:
        entry |= own
    elif names := [name for each in own.values() for name in each if name != "Authorization"]:
        notes.append(
            f"The entry no longer has the headers {', '.join(names)}, which were for another server."
        )
    _name_token(client, remote, entry, notes)
    if client.tool_cap:
        notes.append(
            f"This client takes {client.tool_cap} tools. Past that, start the server with --compact."
        )
    return entry


def _name_token(client: Client, remote: Remote, entry: Entry, notes: list[str]) -> None:
    variable, address = remote.token_variable, urlsplit(remote.url)
    if variable and address.scheme == "http" and not is_loopback(address.hostname):
        notes.append("Over http:// anyone on the way can read the token. Put a proxy with TLS in front.")
    if not (client.reference or client.name == "codex"):
        if variable and "Authorization" not in entry.get("headers", ()):
            notes.append(
                'This client reads no variable. Add "headers": {"Authorization": "Bearer TOKEN"} by hand.'
            )
        return
    given: dict[str, Any] = entry.pop("headers", {})
    headers = {name: value for name, value in given.items() if name.lower() != "authorization"}
    if any(
        client.reference and client.reference[:2] not in str(given[name]) for name in given.keys() - headers
    ):
        notes.append("The token that was written in the entry is taken out.")
    if variable and client.reference:
        headers["Authorization"] = f"Bearer {client.reference % variable}"
    elif variable:
        entry["bearer_token_env_var"] = variable
    entry |= {"headers": headers} if headers else {}
    if variable and not os.environ.get(variable):
        notes.append(f"Set {variable} to your token where the client starts. It is not set here.")
