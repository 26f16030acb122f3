"""The tools of github-mcp-server 1.10 that the presets call, as its source has them."""

import html
import json
from datetime import datetime

from loader_server import text_result
from loader_services import START, Service


def stamp(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def sanitized(text):
    return html.escape(text, quote=False).replace("'", "&#39;").replace('"', "&#34;")


def numbered_page(rows, given):
    size = min(given.get("perPage", 30), 100)
    return rows[(given.get("page", 1) - 1) * size :][:size]


def connection(name, rows, given):
    """`rows` are by their place in the order. The last page has a cursor too."""
    later = [place for place in rows if place > int(given.get("after", 0))]
    shown = later[: given.get("perPage", 30)]
    info = {"hasNextPage": len(later) > len(shown), "hasPreviousPage": "after" in given}
    info |= {"startCursor": str(shown[0]), "endCursor": str(shown[-1])} if shown else {}
    return {name: [rows[place] for place in shown], "totalCount": len(rows), "pageInfo": info}


class GitHub(Service):
    def tool(self, name, given):
        if (given["owner"], given["repo"]) != ("acme", "shop"):
            return text_result("failed to list issues: Could not resolve to a Repository", is_error=True)
        if name in ("issue_read", "pull_request_read"):
            record = self.open(given["issue_number" if name == "issue_read" else "pullNumber"])
            return text_result(json.dumps(getattr(self, given["method"])(record, given)))
        return text_result(json.dumps(getattr(self, name)(given)))

    def _common(self, record):
        times = {"created_at": stamp(START), "updated_at": stamp(record.updated)}
        texts = {"title": sanitized(record.title), "body": sanitized(record.text)}
        return {"number": record.number, **texts, "user": {"login": "kim"}, "labels": ["bug"], **times}

    def list_issues(self, given):
        assert "page" not in given and (given["orderBy"], given["direction"]) == ("CREATED_AT", "ASC")
        since = datetime.fromisoformat(given["since"]) if "since" in given else START
        rows = {
            number: self._common(each)
            | {"state": "OPEN", "assignees": []}
            | ({"comments": len(each.comments)} if each.comments else {})
            for number, each in self.records.items()
            if each.updated >= since
        }
        return connection("issues", rows, given)

    def list_pull_requests(self, given):
        assert (given["state"], given["sort"], given["direction"]) == ("all", "updated", "desc")
        more = {"state": "closed", "draft": False, "merged": False, "merged_at": stamp(START)}
        more |= {"head": {"ref": "fix", "sha": "a1"}, "base": {"ref": "main", "sha": "b2"}}
        return numbered_page([self._common(each) | more for each in self.by_time()[::-1]], given)

    def get_comments(self, record, given):
        rows = [
            {"id": at, "body": sanitized(text), "user": {"login": "ada"}, "created_at": stamp(START)}
            for at, text in enumerate(record.comments)
        ]
        return numbered_page(rows, given)

    def get_reviews(self, record, given):
        review = {"id": 1, "state": "APPROVED", "user": {"login": "ada"}, "submitted_at": stamp(START)}
        return numbered_page([review] if record.comments else [], given)

    def get_review_comments(self, record, given):
        """One thread for each record that has comments, with as many of its own."""
        comment = {"body": "Off by one", "path": "src/tax.py", "line": 7, "author": "ada"}
        count = len(record.comments)
        thread = {
            "id": "T1",
            "is_resolved": False,
            "comments": [comment] * min(count, 100),
            "total_count": count,
        }
        return connection("review_threads", {1: thread} if count else {}, given)
