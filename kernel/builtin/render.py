"""The brief and search results as text, for a person or a prompt."""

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
    lines = [line for item in reply["results"] for line in _item(item)] or ["Nothing matches."]
    if reply["has_more"]:
        lines.append(f"There are more: --offset {reply['offset'] + reply['count']}")
    return _finished(lines, reply)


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
