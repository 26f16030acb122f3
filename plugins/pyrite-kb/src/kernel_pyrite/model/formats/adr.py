"""Decision records as adr-tools, MADR and log4brains write them, with the status and date in the body."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from kernel.kit.markdown import Markdown, without_suffix
from kernel_pyrite.model.entry import items_of, text_of
from kernel_pyrite.model.formats.adr_names import adr_name_parts
from kernel_pyrite.model.times import day_of
from kernel_pyrite.model.vault.inline import markdown_of

FORMAT = "adr"
_DATED = re.compile(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}(?![0-9])")
_TITLE_NUMBER = re.compile(r"(?:adr[-_ ]?[0-9]+[.:\s\u2013\u2014-]+|[0-9]+[.:]\s+)", re.IGNORECASE)
_LABELLED = re.compile(
    r"^[-*+>|\s]{0,6}[*_]{0,3}(status|date|deciders|tags|paths)[*_ ]{0,4}[:|][*_]{0,3}(.*)",
    re.IGNORECASE | re.MULTILINE,
)
_STATUS = re.compile(r"\b(proposed|accepted|approved|rejected|deprecated|super[sc]eded|draft)\b")
_RELATION = re.compile(
    r"^[-*_\s]{0,6}(?:status[*_:\s]{1,6})?(super[sc]edes|super[sc]eded|amends|amended)\b(.*)",
    re.IGNORECASE | re.MULTILINE,
)
_RELATIONS = {"superseded": "superseded_by", "amended": "amended_by"}
_DECISION = re.compile(r"^#{2,3} Decision(?: Outcome)?\s*$", re.IGNORECASE | re.MULTILINE)
_OUTCOME = re.compile(r"^#{2,3} Decision Outcome\s*$", re.IGNORECASE | re.MULTILINE)
_FOLDER = re.compile(r"(?:^|/)(?:adrs?|decisions)/", re.IGNORECASE)


def is_record(name: str) -> bool:
    """Whether a file is named as a record is: by a number or a date."""
    return bool(_DATED.match(name) or adr_name_parts(name)) and not name.lower().endswith("-template.md")


def fields_of(path: str, stated: Mapping[str, Any], body: str) -> dict[str, Any]:
    """The file's fields under our names. Its id is its name, since two folders may use one number."""
    stem, page = without_suffix(posixpath.basename(path)), markdown_of(body)
    heading = next((each.text for each in page.headings if each.level == 1), "")
    title = text_of(stated.get("title")).strip() or heading or stem
    found = {"id": stem, "title": title, "type": "document"}
    said = _facts_in_body(page) | {
        name: text_of(stated[name]) for name in ("status", "date") if stated.get(name)
    }
    if not (is_record(posixpath.basename(path)) or "status" in said):
        return {**stated, **found}
    fields: dict[str, Any] = {name: said[name] for name in ("deciders", "tags") if name in said}
    if "paths" in said:
        fields["paths"] = re.findall("`([^`]+)`", said["paths"])
    fields |= {**stated, **found, "type": "adr", "status": status_in(said.get("status", ""))}
    if (prefix := _TITLE_NUMBER.match(title)) and title[prefix.end() :]:
        fields["title"] = title[prefix.end() :]
    if dated := _DATED.match(stem):
        said.setdefault("date", "{}-{}-{}".format(*re.findall(r"^\d{4}|\d{2}", dated[0])))
    elif numbered := adr_name_parts(stem):
        fields["adr_number"] = int(numbered[1])
        fields["aliases"] = [*items_of(stated.get("aliases")), f"adr-{int(numbered[1]):04}"]
    if date := said.get("date"):
        fields["date"] = day_of(date) or date
        if day_of(date):
            fields["created_at"] = day_of(date)
    with_links = [said.get("status", ""), _section(page, "links"), _section(page, "more information")]
    if links := list(_links("\n".join(with_links))):
        fields["links"] = [*items_of(stated.get("links")), *links]
    return fields


def reads_as_record(path: str, body: str) -> bool:
    return is_record(posixpath.basename(path)) and bool(_DECISION.search(body))


def fields_in_knowledge_base(path: str, stated: Mapping[str, Any], body: str) -> dict[str, Any]:
    """The fields to add to a note that has no type and looks like an ADR. It keeps its id, title and times."""
    if stated.get("type") or not reads_as_record(path, body):
        return {}
    fields, file = fields_of(path, stated, body), posixpath.basename(path)
    # The minutes of a meeting also have a date, a status and a decision.
    may_be_minutes = _DATED.match(file) and not _OUTCOME.search(body)
    if not (_FOLDER.search(path) or (_STATUS.fullmatch(fields["status"]) and not may_be_minutes)):
        return {}
    return {name: fields[name] for name in fields if name not in ("id", "title", "created_at")}


def status_in(text: str) -> str:
    """The status that a text gives. A Superseded line wins, since adr-tools may leave `Accepted` above it."""
    if re.search(r"^[^\w\n]*super[sc]eded\b", text, re.IGNORECASE | re.MULTILINE):
        return "superseded"
    first = re.sub(r"\[.*|~~.*?~~|[*_`]", "", text.strip().partition("\n")[0]).strip().lower()
    if "superseded" in first.replace("superceded", "superseded"):
        return "superseded"
    known = _STATUS.match(re.sub(r"^\W+", "", first))
    return known[1] if known else first[:40].strip(" .")


def _facts_in_body(page: Markdown) -> dict[str, str]:
    """The labelled lines above the first section, such as `Date: ...`, and the sections Status and Date."""
    sections = [
        each for each in page.headings if each.level > 1 and not each.text.lower().startswith("status")
    ]
    opening = page.text[: sections[0].start if sections else len(page.text)]
    lines = (each for each in _LABELLED.finditer(opening) if page.is_prose(each.start(1)))
    said = {each[1].lower(): re.sub(r"<!--.*", "", each[2]).strip(" |*_") for each in reversed(list(lines))}
    for heading in page.headings:
        if heading.text.lower().startswith("status:"):
            said.setdefault("status", heading.text[7:].strip())
    said |= {
        name: text for name in ("status", "date") if (text := _section(page, name)) and not said.get(name)
    }
    return {name: text for name, text in said.items() if text}


def _section(page: Markdown, name: str) -> str:
    heading = next((each for each in page.headings if each.text.lower().strip("*_: ") == name), None)
    text = page.text[slice(*page.section(heading))] if heading else ""
    # Past the last end of a comment, each unclosed one would be searched to the end of the text.
    closed, end, rest = text.rpartition("-->")
    return (re.sub(r"<!--.*?-->", "", closed + end, flags=re.DOTALL) + rest).strip()


def _links(text: str) -> Iterator[dict[str, str]]:
    for line in _RELATION.finditer(text):
        verb = line[1].lower().replace("superc", "supers")
        files = re.findall(r"\]\(<?([^)#>]{1,300})\.md", line[2], re.IGNORECASE)
        numbers = re.findall(r"adr[-_ ]?([0-9]{1,5})\b", line[2], re.IGNORECASE)
        names = [posixpath.basename(unquote(each)) for each in files]
        targets = names or [f"adr-{int(number):04}" for number in numbers]
        yield from ({"target": target, "relation": _RELATIONS.get(verb, verb)} for target in targets)
