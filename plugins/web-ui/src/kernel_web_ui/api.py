"""What a pack needs to add a page. The shipped pages use the same."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode

from kernel import Caller, Conflict, Context, ReadOnly, Session, hookspec

__all__ = ["Page", "Redirect", "Visit", "url"]

_ALL = 10**9


def url(page: str, /, **query: Any) -> str:
    """The address of a page. Arguments that are None or empty are left out, and a list is repeated."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"/ui/{page}".rstrip("/") + (f"?{urlencode(given, doseq=True, errors='replace')}" if given else "")


@dataclass(frozen=True)
class Redirect:
    """Go to `address`, and show `message` there."""

    address: str
    message: str = ""


@dataclass
class Visit:
    """One request for a page: what was asked, and the means to call tools as the person who asked."""

    page: str
    caller: Caller
    query: Mapping[str, Sequence[str]]
    form: Mapping[str, str] | None
    """What was posted, with `\\n` for line ends. None unless this is a POST."""
    session: Session = field(repr=False)
    context: Context = field(repr=False)
    warnings: list[str] = field(default_factory=list)
    """Shown above the page. `call` adds what a reply skipped, cut or warned of."""

    def text(self, name: str, default: str = "") -> str:
        """An argument of the address."""
        return (self.query.get(name) or [""])[-1].strip() or default

    def number(self, name: str, default: int = 0) -> int:
        """An argument of the address, as a whole number from 0 up."""
        text = self.text(name)
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else default

    def typed(self, name: str, default: str = "") -> str:
        """A field of the posted form. Fill each control from this, so that a refusal loses nothing."""
        return (self.form or {}).get(name, default)

    def here(self, **changes: Any) -> str:
        """This page's address with some arguments changed. Unless `offset` is one, it is the first page."""
        return url(self.page, **{**self.query, "offset": None, **changes})

    def can(self, tool: str) -> bool:
        """Whether the person may call the tool. Show a control only if so."""
        return self.session.tier_of(tool) is not None

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """A tool's reply. Arguments that are None are left out. Only a POST may write."""
        if self.form is None and self.session.tier_of(tool) != "read":
            raise ReadOnly(
                f"A link can call only a tool that reads and is served to you. {tool[:100]!r} is not one."
            )
        reply = self.session.call(tool, **{k: v for k, v in arguments.items() if v is not None})
        if isinstance(reply, dict):
            self.warnings += [each for each in _warnings_in(reply) if each not in self.warnings]
        return reply

    def whole_body(self, tool: str, first: Mapping[str, Any], most: int = _ALL, /, **arguments: Any) -> str:
        """The `body` that `first` begins, read on with `tool` until it ends or has `most` characters."""
        body: str = first.get("body") or ""
        while len(body) < min(first.get("body_length", 0), most):
            more = self.call(tool, body_offset=len(body), **arguments)
            is_same = all(more.get(key) == first.get(key) for key in ("version", "body_length"))
            if not (is_same and more["body"]):
                raise Conflict("It changed while it was being read.", suggestion="Reload.", retryable=True)
            body += more["body"]
        return body


def _warnings_in(reply: Mapping[str, Any]) -> Iterable[str]:
    yield from map(str, reply.get("warnings", ()))
    if cut := reply.get("reply_truncated"):
        yield cut["notice"]
    for file in reply.get("skipped_files", ()):
        others = f" {reply['skipped'] - 1} more are left out too." if reply.get("skipped", 1) > 1 else ""
        yield f"{file.get('path')} is left out. {file.get('cause', '')}{others}"
    for each in reply.get("unanswered", ()):
        yield f"{each['pack']} is left out. {each['error']}"


@dataclass(frozen=True)
class Page:
    """The page at `/ui/{name}`. It is served where the person may call the tool that it `needs`.

    `load(visit)` returns the variables of `template`, a Jinja file or Jinja text, in which every value is escaped.
    `submit(visit)` takes a POST, and returns a `Redirect` or more variables. If it raises a `KernelError`, the page
    is shown again with the reason. The page has its own place in the menu unless it is `under` another's name.
    """

    name: str
    title: str
    template: Path | str
    load: Callable[[Visit], Any]
    submit: Callable[[Visit], Redirect | Mapping[str, Any]] | None = None
    needs: str | None = None
    under: str | None = None


class Hooks(Protocol):
    @hookspec
    def web_ui_pages(self) -> Iterable[Page]:
        """The pages that a pack adds."""
