"""Which page shows what a reply names."""

import json
from collections.abc import Mapping
from typing import Any

from kernel_web_ui.api import url

_CODE_TOOLS = {"code_symbol": "path", "get_impact": "file_path", "get_file_note": "file_path"}


def of_entry(ref: Mapping[str, Any]) -> str:
    return url("entry", kb=ref.get("kb_name"), id=ref["id"])


def of_finding(finding: Mapping[str, Any]) -> str:
    """A hit or an item of the brief names the call that reads it. One with no page of its own gets a plain one."""
    tool, given = finding["more"]["tool"], finding["more"]["arguments"]
    if tool == "kb_get":
        return url("entry", kb=given.get("kb_name"), id=given["entry_id"])
    if tool == "work_list" and "id" in given:
        return url("item", id=given["id"])
    if tool == "code_symbol" and "name" in given:
        return url("symbol", name=given["name"], path=given.get("path"), repo=given.get("repo"))
    if _CODE_TOOLS.get(tool) in given:
        return url("source", path=given[_CODE_TOOLS[tool]], repo=given.get("repo"))
    if tool == "code_search" and given.get("kind") == "commit":
        return url("search", q=given["query"], scope="commit", repo=given.get("repo"))
    return url("reply", tool=tool, arguments=json.dumps(given) if given else None)
