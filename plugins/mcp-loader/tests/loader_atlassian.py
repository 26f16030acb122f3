"""Jira and Confluence, and the tools of mcp-atlassian 0.23 in front of them."""

import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from loader_server import text_result
from loader_services import START, Service

NOT_FOUND = 404, {"errorMessages": ["Not found"], "message": "Not found"}


def wrapped(payload):
    text = json.dumps(payload)
    return text_result(text, structured_content={"result": text})


def in_words(moment):
    """As a server in Berlin writes a time."""
    return moment.astimezone(ZoneInfo("Europe/Berlin")).strftime("%Y-%m-%d %H:%M:%S %Z")


class Atlassian(Service):
    profile_zone = ZoneInfo("America/Los_Angeles")

    def raw_time(self, moment):
        return moment.astimezone(self.profile_zone).strftime("%Y-%m-%dT%H:%M:%S.000%z")

    def start_of(self, typed):
        return (
            datetime.strptime(typed, "%Y-%m-%d %H:%M").replace(tzinfo=self.profile_zone) if typed else START
        )


class Jira(Atlassian):
    """Server pages by offset, 50 at a time. Cloud pages by token, ignores the offset and has no total."""

    cloud = False

    def find(self, jql, start, size):
        found = re.fullmatch(
            r'project = "PAY" +(?:AND updated >= "(.*)")? ORDER BY created ASC, key ASC', jql
        )
        rows = [each for each in self.records.values() if each.updated >= self.start_of(found[1])]
        end = int(start or 0) + min(int(size), 100 if self.cloud else 50)
        return rows[int(start or 0) : end], len(rows), str(end) if end < len(rows) else None

    def tool(self, name, given):
        if name == "jira_get_issue":
            record = self.open(given["issue_key"].removeprefix("PAY-"))
            comments = self._comments(record, "display_name")[-given["comment_limit"] :]
            issue = {"id": str(record.number), "key": given["issue_key"], "description": record.text}
            return wrapped(issue | ({"comments": comments} if comments else {}))
        start = given.get("page_token" if self.cloud else "start_at")
        rows, total, token = self.find(given["jql"], start, given["limit"])
        reply = {"total": -1 if self.cloud else total, "start_at": 0 if self.cloud else start or 0}
        reply |= {"max_results": given["limit"], "issues": list(map(self._simplified, rows))}
        return wrapped(reply | ({"next_page_token": token} if token and self.cloud else {}))

    def _comments(self, record, name="displayName"):
        about = {"author": {name: "Ada"}, "created": self.raw_time(START)}
        return [{"id": str(at), "body": text, **about} for at, text in enumerate(record.comments)]

    def _simplified(self, record):
        issue = {"id": str(record.number), "key": f"PAY-{record.number}", "summary": record.title}
        issue |= {
            "status": {"name": "To Do", "category": "To Do"},
            "assignee": {"display_name": "Unassigned"},
        }
        issue |= {"labels": ["bug"], "created": in_words(START), "updated": in_words(record.updated)}
        return issue | ({"comments": self._comments(record, "display_name")} if record.comments else {})

    def _raw(self, record, wanted):
        fields = {"summary": record.title, "description": record.text, "labels": ["bug"], "assignee": None}
        fields |= {"status": {"name": "To Do"}, "issuetype": {"name": "Bug"}, "priority": {"name": "High"}}
        fields |= {"created": self.raw_time(START), "updated": self.raw_time(record.updated)}
        fields["comment"] = {"comments": self._comments(record), "total": len(record.comments)}
        fields = {name: value for name, value in fields.items() if name in wanted}
        return {"id": str(record.number), "key": f"PAY-{record.number}", "fields": fields}

    def rest(self, path, given):
        if path == ("/rest/api/3/search/jql" if self.cloud else "/rest/api/2/search"):
            start = given.get("nextPageToken" if self.cloud else "startAt")
            rows, total, token = self.find(given["jql"], start, given["maxResults"])
            issues = [self._raw(each, given["fields"]) for each in rows]
            if self.cloud:
                return {"issues": issues, "isLast": not token} | ({"nextPageToken": token} if token else {})
            return {"startAt": int(start or 0), "maxResults": 50, "total": total, "issues": issues}
        if found := re.fullmatch(r"/rest/api/2/issue/PAY-(\d+)(/comment)?", path):
            record = self.open(found[1])
            return {"comments": self._comments(record)} if found[2] else self._raw(record, given["fields"])
        return [] if path.endswith("/field") else NOT_FOUND


class Confluence(Atlassian):
    """Its search tool gives 50 pages at most and no way to the rest. Its comments tool gives 25."""

    def find(self, cql, size):
        found = re.fullmatch(
            r'type = page AND space = "ENG" +(?:AND lastmodified >= "([^"]*)")? *'
            r"(?:AND id NOT IN \(([\d,]+)\))? ORDER BY lastmodified ASC",
            cql,
        )
        start, unwanted = self.start_of(found[1]), (found[2] or "").split(",")
        return [e for e in self.by_time() if e.updated >= start and str(e.number) not in unwanted][
            : int(size)
        ]

    def tool(self, name, given):
        if name == "confluence_search":
            assert given.keys() == {"query", "limit"} and given["limit"] <= 50
            return wrapped(
                [self._simplified(each, "Te…") for each in self.find(given["query"], given["limit"])]
            )
        if int(given["page_id"]) not in self.records:
            return wrapped(
                {"error": "Failed to retrieve page by ID"} if name == "confluence_get_page" else []
            )
        record = self.open(given["page_id"])
        if name == "confluence_get_page":
            return wrapped({"metadata": self._simplified(record, record.text)})
        about = {"author": "Ada", "created": "", "updated": ""}
        return wrapped(
            [{"id": str(at), "body": text, **about} for at, text in enumerate(record.comments[:25])]
        )

    def _simplified(self, record, text):
        page = {
            "id": str(record.number),
            "title": record.title,
            "type": "page",
            "updated": in_words(record.updated),
        }
        page |= {"space": {"key": "ENG", "name": "Engineering"}, "attachments": []}
        return page | {"content": {"value": text, "format": "markdown"}}

    def _raw(self, record):
        version = {"number": 2, "when": self.raw_time(record.updated), "by": {"displayName": "Kim"}}
        page = {"id": str(record.number), "type": "page", "status": "current", "title": record.title}
        page |= {"history": {"createdDate": self.raw_time(START)}, "version": version}
        return page | {"space": {"key": "ENG", "name": "Engineering"}}

    def rest(self, path, given):
        if path == "/rest/api/search":
            rows = self.find(given["cql"], given["limit"])
            return {
                "results": [{"content": self._raw(each), "excerpt": "Te…"} for each in rows],
                "size": len(rows),
            }
        if not (found := re.fullmatch(r"/rest/api/content/(\d+)(/child/comment)?", path)):
            return NOT_FOUND
        record = self.open(found[1])
        if not found[2]:
            return self._raw(record) | {"body": {"storage": {"value": f"<p>{record.text}</p>"}}}
        version = {"number": 1, "when": self.raw_time(START), "by": {"displayName": "Ada"}}
        comments = [
            {
                "id": str(at),
                "type": "comment",
                "version": version,
                "body": {"view": {"value": f"<p>{text}</p>"}},
            }
            for at, text in enumerate(record.comments)
        ]
        return {"results": comments[: int(given["limit"])]}
