"""The brief, search results and the history as text, for a person or a prompt."""

import json
from typing import Any

_HEADINGS = {
    "feedback": "Feedback on your work",
    "overview": "The project",
    "branch": "Where the branch left off",
    "code": "Where to work",
    "tests": "Tests that matter",
    "impact": "What these files reach",
    "rules": "What governs them",
    "work": "Open work",
    "related": "Related",
}
_ABOUT_A_CALL = {"client": "via {}", "worktree": "in {}", "state": "[{}]", "undone_by": "[undone by {}]"}
_BELOW_A_CALL = {"more_files": "and {} more", "revert": "To take it back: {}"}


def brief_as_text(brief: dict[str, Any]) -> str:
    focus, cut, lines = brief.get("focus", {}), brief.get("cut", {}), []
    if "paths" in focus:
        more = f" and {focus['more_paths']} more" if "more_paths" in focus else ""
        basis = f" ({focus['basis']})" if "basis" in focus else ""
        lines.append(f"Files{basis}: {', '.join(focus['paths'])}{more}")
    elif "basis" in focus:
        lines.append(f"Files: {focus['basis']}")
    if "not_examined" in focus:
        lines.append(f"The last {focus['not_examined']} of them were not examined.")
    if "topic" in focus:
        lines.append(f"Topic: {focus['topic']}")
    for section, heading in _HEADINGS.items():
        if section in brief or section in cut:
            lines += ["", f"## {heading}", *(line for item in brief.get(section, ()) for line in _item(item))]
            lines += [f"({cut[section]} more did not fit.)"] if section in cut else []
    return _finished(lines + ([brief["note"]] if "note" in brief else []), brief)


def results_as_text(reply: dict[str, Any]) -> str:
    return _paged([line for item in reply["results"] for line in _item(item)], "Nothing matches.", reply)


def history_as_text(reply: dict[str, Any]) -> str:
    lines = [line for each in reply["calls"] for line in _call(each)]
    return _paged(lines, "Nothing has been written.", reply)


def end_of_page(reply: dict[str, Any]) -> str:
    """The way to the next page, and the reply's warnings."""
    more = [f"There are more: --offset {reply['offset'] + reply['count']}"] if reply["has_more"] else []
    return _finished(more, reply)


def _paged(lines: list[str], if_empty: str, reply: dict[str, Any]) -> str:
    if not lines:
        lines = [f"There is nothing at --offset {reply['offset']}." if reply["offset"] else if_empty]
    return "\n".join([*lines, end_of_page(reply)]).strip("\n")


def _call(call: dict[str, Any]) -> list[str]:
    who = f"{call['agent']} ({call['who']})" if "agent" in call else call["who"]
    head = [call["id"], call["at"][:16].replace("T", " ") + " UTC", call["tool"], who]
    head += [told.format(call[key]) for key, told in _ABOUT_A_CALL.items() if key in call]
    below = [
        *call.get("files", ()),
        *(told.format(call[key]) for key, told in _BELOW_A_CALL.items() if key in call),
    ]
    return ["  ".join(head), *(f"    {line}" for line in below)]


def _item(item: dict[str, Any]) -> list[str]:
    head = f"- {item['kind']} {item['id']}" + (f": {item['title']}" if "title" in item else "")
    arguments = json.dumps(item["more"]["arguments"], ensure_ascii=False) if item["more"]["arguments"] else ""
    return [
        head + (f" ({item['why']})" if "why" in item else ""),
        *(f"  {line}" for line in item.get("text", "").splitlines() if line.strip()),
        f"  more: {item['more']['tool']} {arguments}".rstrip(),
    ]


def _finished(lines: list[str], reply: dict[str, Any]) -> str:
    lines += [f"No answer from {each['pack']}: {each['error']}" for each in reply.get("unanswered", ())]
    lines += [f"Warning: {warning}" for warning in reply.get("warnings", ())]
    return "\n".join(lines).strip("\n")
