"""An instruction file for agents: what it says, which files it governs, and which others it imports."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

from kernel import Unreadable
from kernel.kit.frontmatter import Document, as_text
from kernel.kit.markdown import Markdown
from kernel_notes.source.selection import matcher

# Cursor writes `globs: **/*.ts` and any description unquoted, which is not YAML.
_BARE = re.compile(
    r"""(?im)^((?:globs|paths|description)[ \t]*:[ \t]*|[ \t]*-[ \t]+)([^\s"'\[|>#](?:.*[^ \t\n])?)[ \t]*$"""
)
_BARE_LIST = re.compile(
    r"""(?im)^((?:globs|paths)[ \t]*:[ \t]*)(?:\[(.*)\]|(["'].*["'][ \t]*,(?:.*[^ \t\n])?))[ \t]*$"""
)
_HEAD = re.compile(r"\A\s*---[ \t]*\n.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_IMPORT = re.compile(r"(?<![^\s(])@((?!~|/)[^\s`]*[\w])")
_TREE_BRANCH = re.compile(r"[├└│]|[| ]*[|`]-- ")
_SHORT_BLOCK = 10


@dataclass(frozen=True)
class Rule:
    """With neither `globs` nor `always`, it applies when the topic matches its `description`."""

    body: str
    description: str
    always: bool
    globs: tuple[str, ...]
    imports: tuple[str, ...]
    """What follows each `@`, which need not be a file."""

    @cached_property
    def listings(self) -> frozenset[int]:
        """The lines, counted from 0, of directory trees and long code blocks. They seldom state a rule."""
        body = self.body
        found = {number for number, line in enumerate(body.split("\n")) if _TREE_BRANCH.match(line.lstrip())}
        first = counted = 0
        for start, end in Markdown(body).code_blocks:
            first, counted = first + body.count("\n", counted, start), start
            block = range(first, first + body[start:end].rstrip().count("\n") + 1)
            if len(block) > _SHORT_BLOCK or not found.isdisjoint(block):
                found.update(block)
        return frozenset(found)

    def governed(self, paths: list[str], folder: str) -> list[str]:
        """Those of `paths`, all in the rule's `folder`, that its globs name."""
        if not self.globs:
            return []
        fits, prefix = matcher(self.globs), f"{folder}/" * bool(folder)
        return [path for path in paths if fits(path.removeprefix(prefix)) or fits(path)]


@lru_cache(maxsize=256)
def read_rule(path: str, text: str) -> Rule:
    """Raises `Unreadable` if its frontmatter does not say which files it is for."""
    is_cursors = ".cursor/rules/" in path
    document = _parsed(text)
    fields = {key.lower().replace("_", ""): value for key, value in document.fields.items()}
    given = fields.get("paths") or fields.get("globs") or []
    parts = (
        part
        for each in (given if isinstance(given, list) else [given])
        for part in _GLOB.findall(as_text(each))
    )
    globs = [glob.removeprefix("/") for part in parts if (glob := part.strip(" \t\n\"'"))]
    if is_cursors:  # there a pattern with no folder means any folder
        globs = [each if "/" in each else re.sub(r"^!?", r"\g<0>**/", each) for each in globs]
    is_on = as_text(fields.get("alwaysapply")).lower() in ("true", "yes")
    markdown, body = Markdown(document.body), document.body
    imports = tuple(found[1] for found in _IMPORT.finditer(body) if markdown.is_prose(found.start()))
    edges = [0, *chain.from_iterable(markdown.comments), len(body)]
    body = "".join(body[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    always = is_on or not (globs or (is_cursors and fields))
    return Rule(body.strip(), as_text(fields.get("description")), always, tuple(globs), imports)


def _parsed(text: str) -> Document:
    def quoted(found: re.Match[str]) -> str:
        value = next(filter(None, found.groups()[1:]), "")
        return found[1] + "'" + value.replace("'", "''") + "'"

    try:
        return Document.parse(text.encode())
    except Unreadable:
        fixed = _HEAD.sub(lambda head: _BARE_LIST.sub(quoted, _BARE.sub(quoted, head[0])), text, count=1)
        return Document.parse(fixed.encode())
