"""The Jinja environment, and the filters that every template has."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path, PurePath
from typing import Any

import jinja2
from markupsafe import Markup, escape

from kernel.kit.files import version_of
from kernel_web_ui.api import url
from kernel_web_ui.render import addresses, diffs, markdown

TEMPLATES = Path(__file__).parent.with_name("templates")
STATIC = TEMPLATES.with_name("static")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_TONES = {
    "good": ("done", "accepted", "approved", "completed", "active", "current"),
    "busy": ("in_progress", "claimed", "doing"),
    "review": ("review", "proposed", "draft"),
    "bad": ("blocked", "failed", "rejected", "changes_requested", "critical"),
}


def render(template: Path | str, variables: Mapping[str, Any]) -> str:
    return _compiled(template).render(variables)


@lru_cache(maxsize=200)
def _compiled(template: Path | str) -> jinja2.Template:
    source = template.read_text("utf-8") if isinstance(template, Path) else template
    return _environment().from_string(f'{{% import "parts.html" as ui %}}{source}')


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, auto_reload=False
    )
    environment.globals |= {"url": url, "static": _static, "link_to": addresses.of_finding}
    environment.filters |= {
        "ago": _ago,
        "words": lambda value: str(value).replace("_", " "),
        "number": lambda value: f"{value:,}",
        "basename": lambda path: PurePath(path).name,
        "subject": _subject,
        "field": _field,
        "tone": _tone,
        "plain": plain,
        "marked": _marked,
        "markdown": lambda text: markdown.render(str(text)).html,
        "diff": diffs.files_in,
    }
    return environment


@cache
def _static(name: str) -> str:
    return url(f"static/{name}", v=version_of((STATIC / name).read_bytes()))


def _ago(written: str | None) -> Markup:
    try:
        then = datetime.fromisoformat(written or "")
    except ValueError:
        return escape(written or "")
    seconds = (datetime.now(UTC) - then.replace(tzinfo=then.tzinfo or UTC)).total_seconds()
    size = next((f"{abs(seconds) // each:.0f} {unit}" for unit, each in _UNITS if abs(seconds) >= each), "")
    if abs(seconds) > 14 * 86400 or len(written or "") <= 10:
        text = then.date().isoformat()
    elif size:
        text = f"{size} ago" if seconds > 0 else f"in {size}"
    else:
        text = "just now"
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(written, text)


def _subject(path: str) -> str:
    """A file's name. For the record of a log, a question or a move, its item's id and its kind."""
    record = re.search(r"\.work/([^/]+)/[0-9T]+-([a-z]+)-\w+\.md$", PurePath(path).as_posix())
    return f"{record[1]}: {record[2]}" if record else PurePath(path).name


def _field(row: Mapping[str, Any], name: str) -> Any:
    """As `where` names it: in any letter case, and inside an object after a dot."""
    value: Any = row
    for part in [name] if name in row else name.casefold().split("."):
        items = value.items() if isinstance(value, Mapping) else ()
        value = next((each for key, each in items if part in (key, key.casefold())), None)
    return value


def _tone(status: object) -> str:
    name = str(status).lower().replace(" ", "_").replace("-", "_")
    return next((tone for tone, names in _TONES.items() if name in names), "")


def plain(value: Any) -> str:
    """A field's value as one text."""
    if value is None or isinstance(value, jinja2.Undefined):
        return ""
    if isinstance(value, list):
        return ("; " if any(isinstance(each, dict) for each in value) else ", ").join(map(plain, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {plain(each)}" for key, each in value.items())
    return value if isinstance(value, str) else json.dumps(value)


def _marked(snippet: str) -> Markup:
    """A search marks its matches in text that is otherwise plain."""
    return Markup(re.sub(r"&lt;mark&gt;(.*?)&lt;/mark&gt;", r"<mark>\1</mark>", str(escape(snippet))))
