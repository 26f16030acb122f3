"""Add a record to a folder of ADRs that the project already has, in the style of the records in it."""

import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from urllib.parse import quote

from kernel import Conflict, ValidationFailed
from kernel.kit.files import read_bytes
from kernel.kit.frontmatter import Document
from kernel.kit.git import Checkout
from kernel.kit.markdown import SUFFIXES, Markdown
from kernel.kit.paging import without_unset
from kernel.kit.writes import folder_lock, transaction
from kernel_pyrite.api import Entry, KnowledgeBase, Library, Reader, adr_name_parts, slug
from kernel_software import adrs
from kernel_software.entries import adr_number, team_kbs

_DATED = re.compile(r"[0-9]{4}(-?)[0-9]{2}\1[0-9]{2}")
_TITLE = re.compile(
    r"^# ((?:adr[-_ ]?)?)([0-9]+)([.:]\s+|\s+[-\u2013\u2014]\s+)", re.IGNORECASE | re.MULTILINE
)
_STATUS_LINE = re.compile(
    r"^([-*+> ]{0,4}[*_]{0,3})(status)([*_ ]{0,4}:[*_]{0,3} *)(.*)", re.IGNORECASE | re.MULTILINE
)
_LONGEST_TITLE, _LONGEST_LINE = 1000, 10_000
_HEADINGS = ("## Context", "## Decision", "## Consequences")
_MADR_HEADINGS = ("## Context and Problem Statement", "## Decision Outcome", "### Consequences")
# What to go by where no record shows the style.
_AS_ADR_TOOLS = b"# 1. Title\n\n## Status\n\nAccepted\n"
_AS_MADR = b"---\nstatus: accepted\n---\n"
_AS_LOG4BRAINS = b"# Title\n\n- Status: accepted\n\n## Decision Outcome\n"


@dataclass(frozen=True)
class Draft:
    title: str
    status: str
    context: str
    decision: str
    consequences: str
    deciders: Sequence[str]
    paths: Sequence[str]

    def __post_init__(self) -> None:
        """Each of these gets one line of the record. After a line break, the rest would not be read back."""
        if len(self.title) > _LONGEST_TITLE:
            raise ValidationFailed(
                f"A title must have from 1 to {_LONGEST_TITLE:,} characters.", field="title"
            )
        for name, texts in (("deciders", self.deciders), ("paths", self.paths)):
            if len(line := ", ".join(texts)) > _LONGEST_LINE or re.search("[\r\n]", line):
                raise ValidationFailed(
                    f"{name} must fit on one line of {_LONGEST_LINE:,} characters.", field=name
                )


def folder_for(reader: Reader, kb_name: str | None) -> KnowledgeBase | None:
    """The folder that was named, else the project's first, unless a knowledge base has ADRs of its own."""
    folders = [kb for kb in reader.chosen() if kb.source == "project" and kb.kb_type == "adr"]
    kbs = team_kbs(reader, kb_name)
    if not folders:
        return kbs[0] if len(kbs) == 1 and _has_only_untyped(reader, kbs[0]) else None
    if kb_name and kbs[0].source == "project":
        return kbs[0] if kbs[0].kb_type == "adr" else None
    checkout = Checkout.find(folders[0].path)
    is_apart = kb_name and kbs[0].source != "default" and Checkout.find(kbs[0].path) != checkout
    has_own = any(
        reader.entries(kb.name, entry_type="adr") or reader.unmerged(kb.name, entry_type="adr") for kb in kbs
    )
    return None if has_own or is_apart else folders[0]


def _has_only_untyped(reader: Reader, kb: KnowledgeBase) -> bool:
    """Whether a knowledge base that takes writes has ADRs, and all are in another tool's style."""
    records = [] if kb.read_only or kb.problem else reader.entries(kb.name, entry_type="adr")
    files = (Document.parse(read_bytes(kb.path / each.path, within=kb.path)) for each in records)
    return bool(records) and not any({"type", "metadata"} & {*map(str.lower, each.fields)} for each in files)


def create(
    library: Library, kb: KnowledgeBase, draft: Draft, supersedes: Sequence[str]
) -> tuple[Entry, list[str]]:
    """The new record, and the ids of the records that it replaces."""
    checkout = Checkout.find(kb.path)
    registry = checkout.common_dir / "worktrees" if checkout else None
    with (
        folder_lock(registry) if registry and registry.is_dir() else nullcontext(),
        transaction(kb.path) as files,
    ):
        reader = library.read()
        records = sorted(
            reader.entries(kb.name, entry_type="adr"), key=lambda each: (adr_number(each) or 0, each.path)
        )
        replaced = adrs.replaceable(lambda name: reader.get(name, kb.name), records, supersedes)
        for old in replaced:
            if newer := adrs.successors(reader, old):
                raise Conflict(
                    f"{old.id} is already superseded by {newer[0].id}.",
                    suggestion="Supersede that one instead.",
                )
        samples = [Document.parse(files.read(each.path) or b"") for each in records[::-1][:20]]
        inner = "" if kb.source == "project" else posixpath.dirname(records[-1].path)
        name, number = _file_name(kb.path / inner, records, draft.title, checkout)
        stem, name = name.removesuffix(".md"), posixpath.join(inner, name)
        title = " ".join(draft.title.split())
        older = [replace(old, path=posixpath.relpath(old.path, inner or ".")) for old in replaced]
        files.create(name, _record(draft, title, number, samples, older).to_bytes())
        for old in replaced:
            target = posixpath.relpath(name, posixpath.dirname(old.path) or ".")
            link = f"[{f'{number}. ' if number else ''}{_label(title)}]({quote(target)})"
            document = Document.parse(files.read(old.path) or b"")
            files.write(old.path, _superseded(document, link, number).to_bytes())
    new_id = stem if kb.source == "project" else slug(stem)
    return library.read().get(new_id, kb.name), [old.id for old in replaced]


def _file_name(own: Path, records: Sequence[Entry], title: str, checkout: Checkout | None) -> tuple[str, int]:
    """The new record's file name and number. The number is 0 where records are named by their date."""
    last = posixpath.basename(records[-1].path) if records else ""
    is_log4brains = checkout and not last and (checkout.top / ".log4brains.yml").exists()
    if dated := _DATED.match("00000000" if is_log4brains else last):
        return f"{date.today().isoformat().replace('-', dated[1])}-{slug(title)}.md", 0
    number = 1 + _highest_number(own, checkout)
    prefix, digits, joint = adr_name_parts(last) or ("", "0000", "-")
    return f"{prefix}{number:0{len(digits)}}{joint or '-'}{slug(title)}.md", number


def _highest_number(own: Path, checkout: Checkout | None) -> int:
    """Over this folder and the same one in every other worktree."""
    folders = [own]
    if checkout:
        folders += [top / own.relative_to(checkout.top) for top in checkout.other_worktrees()]
    names = (name for folder in folders for _, _, names in os.walk(folder) for name in names)
    parts = (adr_name_parts(name) for name in names if name.lower().endswith(SUFFIXES))
    return max((int(digits) for _, digits, _ in filter(None, parts)), default=0)


def _record(
    draft: Draft, title: str, number: int, samples: Sequence[Document], replaced: Sequence[Entry]
) -> Document:
    """`samples` are the latest records. The first that states a status shows where that goes."""
    samples = samples or [Document.parse(_AS_ADR_TOOLS if number else _AS_LOG4BRAINS)]
    headings_seen = (heading.text for each in samples[:3] for heading in Markdown(each.body).headings)
    is_madr = any("decision outcome" in text.lower() for text in headings_seen)
    usual = Document.parse(_AS_LOG4BRAINS if not number else _AS_MADR if is_madr else _AS_ADR_TOOLS)
    model = next(
        (each for each in samples if _status_key(each) or _status_section(each) or _status_line(each)), usual
    )
    if number and (numbered := _TITLE.search(samples[0].body)):
        width = len(numbered[2]) if numbered[2][0] == "0" else 1
        title = f"{numbered[1]}{number:0{width}}{numbered[3]}{title}"
    links = [f"Supersedes [{_numbered_title(old)}]({quote(old.path)})" for old in replaced]
    texts = (draft.context, draft.decision, draft.consequences)
    headings = zip(_MADR_HEADINGS if is_madr else _HEADINGS, texts, strict=True)
    parts = [f"# {title}", *_opening(draft, model, links)]
    parts += [f"{heading}\n\n{text.strip() or 'TODO'}" for heading, text in headings]
    if links and (_status_key(model) or not _status_section(model)):
        parts += ["## Links", "\n".join(f"- {link}" for link in links)]
    if not _status_key(model):
        return Document.parse("\n\n".join(parts).encode() + b"\n")
    fields = {"status": draft.status, "date": date.today().isoformat(), "decision-makers": draft.deciders}
    return Document.new(without_unset(fields | {"paths": draft.paths}), "\n\n".join(parts))


def _opening(draft: Draft, model: Document, links: list[str]) -> list[str]:
    """The blocks between the title and the context."""
    if _status_key(model):
        return []
    paths = ", ".join(f"`{path}`" for path in draft.paths)
    facts = {"Date": date.today().isoformat(), "Deciders": ", ".join(draft.deciders), "Paths": paths}
    facts = without_unset(facts)
    if _status_section(model) or not (line := _status_line(model)):
        lines = [f"{name}: {value}" for name, value in facts.items()]
        return [*lines, "## Status", draft.status.capitalize(), *links]
    status = draft.status.capitalize() if line[4].lstrip("*_")[:1].isupper() else draft.status
    lines = [f"{line[1]}{name}{line[3]}{value}" for name, value in ({"Status": status} | facts).items()]
    return ["\n".join(lines)] if re.match(r"\s*[-*+] ", line[1]) else lines


def _superseded(old: Document, link: str, number: int) -> Document:
    body = old.body
    if key := _status_key(old):
        return old.with_fields({key: f"superseded by {f'ADR-{number:04}' if number else link}"})
    if section := _status_section(old):
        start, end = section
        rest = re.sub(
            r"(?i)^\W*(?:accepted|proposed|approved)\b\W*?(?:\n|$)", "", body[start:end].strip(), count=1
        )
        parts = (body[:start].rstrip(), f"Superseded by {link}", rest.strip(), body[end:].lstrip("\n"))
        return old.with_body("\n\n".join(filter(None, parts)))
    if line := _status_line(old):
        word = "Superseded" if line[4][:1].isupper() else "superseded"
        return old.with_body(f"{body[: line.start(4)]}{word} by {link}{body[line.end(4) :]}")
    if number:
        return old.with_fields({"status": f"superseded by ADR-{number:04}"})
    heading, _, rest = body.partition("\n")
    rest = rest.lstrip("\n")
    gap = "" if rest.startswith("- ") else "\n"
    return old.with_body(f"{heading}\n\n- Status: superseded by {link}\n{gap}{rest}")


def _status_key(document: Document) -> str | None:
    return next((key for key in document.fields if key.lower() == "status"), None)


def _status_section(document: Document) -> tuple[int, int] | None:
    page = Markdown(document.body)
    return next(
        (page.section(each) for each in page.headings if each.text.lower().strip("*_: ") == "status"), None
    )


def _status_line(document: Document) -> re.Match[str] | None:
    """A line such as `- Status: accepted` above the first section. Further down, it would be an example."""
    page = Markdown(document.body)
    end = next((each.start for each in page.headings if each.level > 1), len(page.text))
    return _STATUS_LINE.search(page.text, 0, end)


def _numbered_title(adr: Entry) -> str:
    number = None if _TITLE.match(f"# {adr.title}") else adr_number(adr)
    return _label(adr.title if number is None else f"{number}. {adr.title}")


def _label(title: str) -> str:
    return re.sub(r"([\[\]\\])", r"\\\1", title)
