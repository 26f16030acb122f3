"""Read one governance document: its title, its rules and decisions, and the paths that it names."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from kernel_notes.source.languages.base import one_line

_CONSTRAINT = re.compile(r"constraint|\brules?\b|invariant|requirement|\bmust\b|validation", re.IGNORECASE)
_DECISION = re.compile(r"decision|\badrs?\b|rationale|\bwhy\b|\bchose|trade-?off", re.IGNORECASE)
_FRONTMATTER = re.compile(r"\A\s*---[ \t]*\n.{0,20000}?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_RETIRED = re.compile(
    r"^[#*\- ]{0,8}status\b[\s*:\"'-]{0,20}(?:superseded|deprecated|rejected)", re.IGNORECASE | re.MULTILINE
)
_PATH = re.compile(r"(?<![\w./:@-])(?:\.{1,2}/){0,5}([\w@-][\w.@-]*+(?:/[\w.@-]*+)++)")


@dataclass
class Content:
    title: str = ""
    lead: str = ""
    sections: int = 0
    retired: bool = False
    """A decision record that no longer holds."""
    constraints: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    """Every bullet and paragraph, each as one line."""
    paths: list[str] = field(default_factory=list)


def named_paths(text: str) -> list[str]:
    found = _PATH.findall(re.sub(r"(?<=\w)\\(?=\w)", "/", text))
    return list(dict.fromkeys(path.rstrip("./") for path in found))


@lru_cache(maxsize=1024)
def read_document(text: str, is_record: bool) -> Content:
    """In a decision record the decision is prose, so with `is_record` paragraphs count as bullets do."""
    from markdown_it import MarkdownIt

    content = Content(retired=is_record and bool(_RETIRED.search(text)), paths=named_paths(text))
    tokens = MarkdownIt("commonmark").disable("inline").parse(_FRONTMATTER.sub("", text))
    headings: dict[int, str] = {}
    for opener, token in pairwise(tokens):
        if token.type != "inline":
            continue
        line = one_line(token.content, 400)
        if opener.type == "heading_open":
            level = int(opener.tag[1])
            headings = {above: name for above, name in headings.items() if above < level} | {level: line}
            content.title = content.title or line
            content.sections += level <= 3
            continue
        content.lead = content.lead or one_line(line, 200)
        content.statements.append(" ".join(token.content.split()))
        # A record's title says "ADR", which does not make a decision of all that is under it.
        names = [name for level, name in headings.items() if level > 1 or not is_record]
        for name in reversed(names) if opener.level or is_record else ():
            kind = content.constraints if _CONSTRAINT.search(name) else content.decisions
            if _CONSTRAINT.search(name) or _DECISION.search(name):
                kind.append(line)
                break
    content.sections = content.sections or int(bool(text.strip()))
    return content
