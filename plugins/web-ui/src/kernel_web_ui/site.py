"""From a request to a page in its frame."""

import json
import mimetypes
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, quote, unquote

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from kernel import Context, KernelError, NotFound, ReadOnly, current_call
from kernel.kit.files import version_of
from kernel_web_ui.api import Page, Redirect, Visit
from kernel_web_ui.pages import PAGES
from kernel_web_ui.render.templates import STATIC, TEMPLATES, render

_MESSAGE = "kernel-message"
_ERROR = Page("", "That did not work", TEMPLATES / "error.html", lambda _: {})
_STATUSES = {"NOT_FOUND": 404, "KB_NOT_FOUND": 404, "READ_ONLY": 403, "CONFLICT": 409, "BUSY": 503}


def static(name: str) -> Response:
    if name not in (path.name for path in STATIC.iterdir()):
        return Response("There is no such file.", 404)
    kind = "text/javascript" if name.endswith(".js") else mimetypes.guess_type(name)[0]
    return Response((STATIC / name).read_bytes(), 200, {"Cache-Control": "max-age=31536000"}, kind)


def answer(context: Context, request: Request) -> Response:
    visit = _visit(context, request)
    if visit.page == "stamp":
        return JSONResponse({"stamp": _stamp(visit)})
    pages = _pages(context, visit)
    stamp = _stamp(visit)  # before the page is read, so that a write in between is not missed
    try:
        page = _allowed(pages.get(visit.page), visit)
        result, error = _run(page, visit)
    except KernelError as failure:
        page, result, error = _ERROR, {}, failure
    if isinstance(result, Redirect):
        return _redirect(result, visit)
    if isinstance(result, Response):
        return result
    variables = {"title": page.title, "visit": visit, "error": error, **result}
    is_refresh = "x-refresh" in request.headers
    frame = {
        "content": Markup(render(page.template, variables)),
        "menu": [each for each in pages.values() if each.under is None and _is_offered(each, visit)],
        "section": page.under if page.under is not None else visit.page,
        "stamp": stamp,
        "project": context.root,
        "has_token": current_call().subject is not None,
        "said": [] if is_refresh else _messages(request),
        "refusal": None if page is _ERROR else error,
    }
    html = render(TEMPLATES / "frame.html", variables | frame)
    status = _STATUSES.get(error.code, 400) if error else 200
    response = HTMLResponse(html.encode(errors="replace"), status)
    if frame["said"]:
        response.delete_cookie(_MESSAGE, "/ui")
    return response


def _visit(context: Context, request: Request) -> Visit:
    form = None
    if request.method == "POST":
        posted = parse_qs(request.state.body.decode(errors="replace"), keep_blank_values=True)
        form = {name: values[-1].replace("\r\n", "\n") for name, values in posted.items()}
    name, query = request.path_params.get("name", ""), parse_qs(request.url.query)
    return Visit(name, current_call().caller, query, form, request.state.session, context)


def _pages(context: Context, visit: Visit) -> dict[str, Page]:
    pages = {page.name: page for page in PAGES}
    for each in context.ask("web_ui_pages"):
        if each.error:
            visit.warnings.append(f"The pages of {each.pack} are left out. {each.error}")
        given = each.value or []
        for page in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(page, Page) or page.name in (*pages, "stamp", "static"):
                name = getattr(page, "name", page)
                visit.warnings.append(
                    f"{each.pack}'s {name!r} is left out: it is not a Page, or its name is taken."
                )
            else:
                pages[page.name] = page
    return pages


def _is_offered(page: Page, visit: Visit) -> bool:
    return page.needs is None or visit.can(page.needs)


def _allowed(page: Page | None, visit: Visit) -> Page:
    if page is None:
        raise NotFound("There is no such page.", suggestion="Choose one from the menu.")
    if not _is_offered(page, visit):
        raise ReadOnly(
            f"This page needs the tool {page.needs}, which is not served to you.",
            suggestion=f"Your tier is {visit.caller.tier}. Check --tier, and that its pack is installed.",
        )
    return page


def _run(page: Page, visit: Visit) -> tuple[Any, KernelError | None]:
    if visit.form is None:
        return page.load(visit), None
    if page.submit is None:  # it is not loaded either, since a POST would let it write
        raise NotFound("This page takes no form.")
    try:
        result = page.submit(visit)
    except KernelError as error:
        return page.load(visit), error
    return ({**page.load(visit), **result} if isinstance(result, Mapping) else result), None


def _redirect(redirect: Redirect, visit: Visit) -> Response:
    response = RedirectResponse(redirect.address, 303)
    if redirect.message:
        lines = [redirect.message, *visit.warnings]
        while len(value := quote(json.dumps(lines, ensure_ascii=False), errors="replace")) > 3800:
            longest = max(lines, key=len)  # a cookie holds 4 KB
            lines = [f"{each[: len(each) // 2]}…" if each is longest else each for each in lines[:20]]
        response.set_cookie(_MESSAGE, value, 30, path="/ui", httponly=True, samesite="strict")
    return response


def _messages(request: Request) -> list[str]:
    with suppress(ValueError, TypeError):
        return [*map(str, json.loads(unquote(request.cookies.get(_MESSAGE, ""))))]
    return []


def _stamp(visit: Visit) -> str:
    """A value that changes after a write by any server, and after an entry is edited by hand."""
    seen = []
    for tool, arguments in (("history", {"limit": 1}), ("kb_list", {})):
        with suppress(KernelError):
            seen.append(visit.session.call(tool, **arguments) if visit.can(tool) else None)
    return version_of(json.dumps(seen).encode())
