"""Notion's API, and notion-mcp-server 2.5, which passes each reply on as text and flags no error."""

import json
import re

from loader_server import text_result
from loader_services import Service


def page_id(number):
    return f"00000000-0000-4000-8000-{number:012}"


def rich(text, **styles):
    return {
        "type": "text",
        "text": {"content": text},
        "annotations": styles,
        "plain_text": text,
        "href": None,
    }


def listed(rows, given):
    start = int(given.get("start_cursor", 0))
    end = start + min(int(given["page_size"]), 100)
    more = {"has_more": end < len(rows), "next_cursor": str(end) if end < len(rows) else None}
    return {"object": "list", "results": rows[start:end], **more}


class Notion(Service):
    refusals = 0
    """So many calls are refused for their rate."""

    def tool(self, name, given):
        paths = {"API-post-search": "/v1/search", "API-retrieve-a-comment": "/v1/comments"}
        paths["API-retrieve-page-markdown"] = f"/v1/pages/{given.get('page_id')}/markdown"
        reply = self.rest(paths[name], given)
        return text_result(json.dumps(reply[1] if isinstance(reply, tuple) else reply))

    def rest(self, path, given):
        if self.refusals:
            self.refusals -= 1
            message = "You have been rate limited. Please try again in a few minutes."
            return 429, {"object": "error", "status": 429, "code": "rate_limited", "message": message}
        if path == "/v1/search":
            assert given["filter"]["value"] == "page" and given["sort"]["direction"] == "descending"
            return listed(list(map(self._page, self.by_time()[::-1])), given)
        if path == "/v1/comments":
            about = {"object": "comment", "display_name": {"type": "user", "resolved_name": "Ada"}}
            texts = self.open(given["block_id"][-12:]).comments
            return listed(
                [about | {"id": str(at), "rich_text": [rich(text)]} for at, text in enumerate(texts)], given
            )
        record = self.open(re.fullmatch(r"/v1/pages/.*(\d{12})/markdown", path)[1])
        return {
            "object": "page_markdown",
            "markdown": record.text[:1000],
            "truncated": len(record.text) > 1000,
        }

    def _page(self, record):
        properties = {
            "Name": {
                "id": "title",
                "type": "title",
                "title": [rich(record.title[:5], bold=True), rich(record.title[5:])],
            },
            "State": {"id": "a", "type": "status", "status": {"id": "1", "name": "To Do", "color": "red"}},
            "Tags": {"id": "b", "type": "multi_select", "multi_select": [{"id": "2", "name": "bug"}]},
            "Due": {"id": "c", "type": "date", "date": {"start": "2024-05-01", "end": None}},
        }
        page = {"object": "page", "id": page_id(record.number), "properties": properties, "in_trash": False}
        page |= {"last_edited_time": record.updated.strftime("%Y-%m-%dT%H:%M:00.000Z"), "cover": None}
        page |= {
            "created_by": {"object": "user", "id": "u1"},
            "last_edited_by": {"object": "user", "id": "u1"},
        }
        return page | {
            "parent": {"type": "page_id", "page_id": page_id(0)},
            "icon": {"type": "emoji", "emoji": "📄"},
        }
