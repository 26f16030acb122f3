"""What pages ask of the knowledge bases: which there are, where a text's links lead, and their attachments."""

import json
import mimetypes
from collections.abc import Mapping, Sequence
from pathlib import PurePath, PurePosixPath
from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from kernel import NotConfigured
from kernel.kit.markdown import without_suffix
from kernel_web_ui.api import Page, Visit, url
from kernel_web_ui.render import addresses, markdown
from kernel_web_ui.render.markdown import Target

_AT_ONCE = 50
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".bmp", ".avif")
_DOWNLOADS = (".pdf", ".mp3", ".mp4", ".m4a", ".mov", ".wav", ".webm", ".csv", ".canvas")


def knowledge_bases(visit: Visit) -> dict[str, dict[str, Any]]:
    listed = visit.call("kb_list")["knowledge_bases"] if visit.can("kb_list") else []
    return {kb["name"]: kb for kb in listed}


def writable(visit: Visit, kbs: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [name for name, kb in kbs.items() if not kb.get("read_only") and visit.can("kb_create")]


def require_writable(visit: Visit, kbs: Mapping[str, Mapping[str, Any]]) -> list[str]:
    if names := writable(visit, kbs):
        return names
    raise NotConfigured("No knowledge base can be written to.", suggestion="Run `kernel init`.")


def comma_list(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


def path_in(kb: Mapping[str, Any], entry: Mapping[str, Any]) -> str:
    path = PurePath(entry.get("file_path", "new.md"))
    return (path.relative_to(kb["path"]) if path.is_relative_to(kb["path"]) else path).as_posix()


def render(
    visit: Visit, text: str, entry: Mapping[str, Any], kbs: Mapping[str, Mapping[str, Any]]
) -> markdown.Rendered:
    """`text` as if it were in the file of `entry`."""
    return markdown.render(text, resolver(visit, entry, kbs))


def resolver(
    visit: Visit, entry: Mapping[str, Any], kbs: Mapping[str, Mapping[str, Any]]
) -> markdown.Resolve | None:
    """For links in the file of `entry`."""
    if entry.get("kb_name") not in kbs:
        return None
    source, can_create = path_in(kbs[entry["kb_name"]], entry), writable(visit, kbs)

    def resolve(written: Sequence[str]) -> list[Target | None]:
        found = []
        for start in range(0, len(written), _AT_ONCE):
            batch = json.dumps(written[start : start + _AT_ONCE])
            found += visit.session.resource(_uri(entry["kb_name"], "links", source, batch))
        return [ref and target_of(ref, can_create) for ref in found]

    return resolve


def target_of(ref: Mapping[str, Any], can_create: Sequence[str]) -> Target:
    kb, name = ref["kb_name"], ref["id"]
    is_image, is_download = name.lower().endswith(_IMAGES), name.lower().endswith(_DOWNLOADS)
    if not ref.get("resolved", True):
        is_offered = kb in can_create and not (is_image or is_download)
        is_path = name != without_suffix(name)
        title = PurePosixPath(name).stem if is_path else name
        offer = url("new", kb=kb, title=title, path=name if is_path else None)
        return Target(offer if is_offered else "", is_written=False)
    if ref.get("entry_type") not in ("attachment", "canvas", "excluded"):
        return Target(addresses.of_entry(ref), ref.get("title", name))
    if is_image or is_download:
        return Target(url("file", kb=kb, path=name), ref["title"], is_image)
    return Target(is_written=False)


def _uri(*parts: str) -> str:
    return "pyrite://kbs/" + "/".join(quote(part, safe="", errors="replace") for part in parts)


def _file(visit: Visit) -> Response:
    """An SVG may hold a script, so no attachment runs as one of our pages."""
    path = visit.text("path")
    content = visit.session.resource(_uri(visit.text("kb"), "files", path)).content
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'"}
    if not path.lower().endswith(_IMAGES):
        headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(PurePath(path).name)}"
    return Response(content, 200, headers, mimetypes.guess_type(path)[0] or "application/octet-stream")


PAGES = [Page("file", "File", "", _file, needs="kb_get", under="entries")]
