"""Read one governance document: its title, its rules and decisions, and the paths that it names."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from kernel import Unreadable
from kernel.kit.frontmatter import Document
from kernel.kit.markdown import Heading, Markdown, Paragraph
from kernel.kit.mentions import mentioned_paths
from kernel_notes.source.syntax.base import one_line

_CONSTRAINT = re.compile(r"constraint|\brules?\b|invariant|requirement|\bmust\b|validation", re.IGNORECASE)
_DECISION = re.compile(r"decision|\badrs?\b|rationale|\bwhy\b|\bchose|trade-?off", re.IGNORECASE)
_RETIRED = re.compile(
    r"^[#*\- ]{0,8}status\b[\s*:\"'-]{0,20}(?:superseded|deprecated|rejected)", re.IGNORECASE | re.MULTILINE
)


@dataclass
class Content:
    title: str = ""
    lead: str = ""
    sections: int = 0
    retired: bool = False
    """Whether it is a decision record that is superseded, deprecated or rejected."""
    constraints: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    """Every bullet and paragraph, each as one line."""
    paths: list[str] = field(default_factory=list)


def named_paths(text: str) -> list[str]:
    return [path for path in mentioned_paths(text, most=len(text)) if "/" in path or f"{path}/" in text]


def _body(text: str) -> str:
    try:
        return Document.parse(text.encode()).body if text.lstrip().startswith(("---", "+++")) else text
    except Unreadable:
        return text


@lru_cache(maxsize=1024)
def read_document(text: str, is_record: bool) -> Content:
    """In a decision record the decision is prose, so with `is_record` paragraphs count as bullets do."""
    content = Content(retired=is_record and bool(_RETIRED.search(text)), paths=named_paths(text))
    page, headings = Markdown(_body(text)), dict[int, str]()
    parts: list[Heading | Paragraph] = [*page.headings, *page.paragraphs()]
    for part in sorted(parts, key=lambda each: each.start):
        line = one_line(part.text, 400)
        if isinstance(part, Heading):
            headings = {level: name for level, name in headings.items() if level < part.level}
            headings[part.level] = line
            content.title = content.title or line
            content.sections += part.level <= 3
            continue
        content.lead = content.lead or one_line(line, 200)
        content.statements.append(" ".join(part.text.split()))
        # Skip a record's title: it says "ADR", but not everything under it is a decision.
        names = [name for level, name in headings.items() if level > 1 or not is_record]
        for name in reversed(names) if part.nested or is_record else ():
            is_constraint = _CONSTRAINT.search(name)
            if is_constraint or _DECISION.search(name):
                (content.constraints if is_constraint else content.decisions).append(line)
                break
    content.sections = content.sections or int(bool(text.strip()))
    return content
