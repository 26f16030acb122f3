"""Markdown with YAML, TOML or JSON frontmatter, and plain YAML files: read as people save them, edited line by line.

`no`, `1:30`, `007`, `1.10` and dates stay the text that was written. Keys are always text, and of a
repeated key the last wins.
"""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from kernel.errors import KernelError, Unreadable
from kernel.kit._encoding import Decoded, decode
from kernel.kit._frontmatter import render
from kernel.kit._frontmatter.other_formats import edit_head, find_head
from kernel.kit._frontmatter.parser import Node, parse
from kernel.kit._frontmatter.splice import same, splice

__all__ = ["MAX_YAML_CHARACTERS", "Document", "as_list", "as_text", "load_yaml"]

MAX_YAML_CHARACTERS = 1_000_000
_BREAK = r"(?:\r\n|\r|\n)"
_OPENING = re.compile(rf"(?:[ \t]*{_BREAK}){{0,20}}---[ \t]*{_BREAK}")
# Each begins with its mark, so that a scan can skip to one.
_CLOSING = re.compile(rf"[-.](?<=[\r\n].)(?:(?<=-)--|(?<=\.)\.\.)[ \t]*(?:{_BREAK}|\Z)")
_GLUED = re.compile(rf"---(?<=[^\s-]---)[ \t]*(?:{_BREAK}|\Z)")


class _Unpatchable(KernelError):
    code = "INVALID_FILE"


@dataclass(frozen=True)
class Document:
    """A parsed file. An edit returns a new document in which only the lines concerned differ."""

    fields: Mapping[str, Any]
    """The frontmatter's values. Do not change them in place; use `with_fields`."""
    warnings: tuple[str, ...] = ()
    """What was odd but could be read: a repeated key, a guessed encoding, a glued closing fence."""
    _source: Decoded = field(default=Decoded(""), repr=False)
    _opening: str = field(default="", repr=False)
    _head: str = field(default="", repr=False)
    _closing: str = field(default="", repr=False)
    _rest: str = field(default="", repr=False)
    _only_yaml: bool = field(default=False, repr=False)
    format: str = "yaml"
    """That of the frontmatter: yaml, toml or json. An edit keeps it."""
    _root: Node | None = field(default=None, repr=False, compare=False)

    @classmethod
    def parse(cls, data: bytes, encoding: str | None = None) -> "Document":
        """Read a markdown file, with or without frontmatter. Raises `Unreadable` with the line and the cause.

        Give `encoding` only if it is that of an earlier document with these very bytes.
        """
        source = decode(data, encoding)
        return _split(source, source.text)

    @classmethod
    def parse_yaml(cls, data: bytes) -> "Document":
        """Read a YAML file that holds a mapping, to edit it in the same way. It has no body."""
        source = decode(data)
        return _whole(source, source.text)

    @classmethod
    def new(cls, fields: Mapping[str, Any], body: str = "") -> "Document":
        """A new markdown file, in UTF-8."""
        return _split(Decoded(""), "---\n---\n").with_body(body).with_fields(fields)

    @cached_property
    def body(self) -> str:
        """The text after the frontmatter, with `\\n` for each line end and no blank lines around it."""
        return _unified(self._margins[1])

    @property
    def encoding(self) -> str:
        """The file's, such as utf-8."""
        return self._source.encoding

    def to_bytes(self) -> bytes:
        """The file's content, in the encoding that it came in."""
        return self._source.encode(self._text)

    def with_fields(self, changes: Mapping[str, Any], *, remove: Iterable[str] = ()) -> "Document":
        """Set and remove top-level keys. Inside a list or an object too, only what differs is rewritten."""
        removed = set(remove)
        wanted = {
            key: value for key, value in {**self.fields, **_plain(changes)}.items() if key not in removed
        }
        if same(wanted, self.fields):
            return self
        base = self
        if self.format != "yaml" and not self._closing + self._head:
            raise self._unpatchable("Its TOML frontmatter cannot be read.")
        if self.format == "yaml" and not (self._opening or self._only_yaml):
            base = replace(self, _opening="---" + self._newline, _closing="---" + self._newline)
        try:
            if self.format == "yaml":
                head = splice(base._head, base._root, wanted, self._newline)
            else:
                head = edit_head(self.format, self._head, dict(self.fields), wanted, self._newline)
            edited = base._reread(_head=head)
        except (Unreadable, ValueError, TypeError) as error:
            raise self._unpatchable(str(getattr(error, "message", error))) from None
        if not same(edited.fields, wanted) or edited._rest != self._rest:
            raise self._unpatchable("Its frontmatter uses a form that the edit would not read back from.")
        return edited

    def with_body(self, body: str) -> "Document":
        """Replace the body. Lines that stay keep their line ends, and the blank lines around it stay too."""
        if self._only_yaml:
            raise ValueError("A YAML file has no body.")
        lines = _unified(_margins(body)[1]).split("\n")
        if "\n".join(lines) == self.body:
            return self
        lead, old, trail = self._margins
        if not old:
            lead, trail = self._newline if self._closing else "", self._newline
        elif spaces := trail[: len(trail) - len(trail.lstrip(" \t"))]:
            # They belong to the last line, where two of them are a line break, so they stay with it.
            kept = self.body.split("\n")
            if len(lines) > len(kept) and lines[: len(kept)] == kept:
                lines[len(kept) - 1] += spaces
                old, trail = old + spaces, trail[len(spaces) :]
        closing = self._closing
        if closing and closing[-1] not in "\r\n":
            closing += self._newline
        rest = lead + _rejoin(old, lines, self._newline) + trail if lines != [""] else ""
        if self.format == "json" and not closing:
            closing = self._newline
        if self.format == "yaml" and not self._opening and (_OPENING.match(rest) or find_head(rest)):
            # Or the start of the body would be taken for frontmatter.
            return self._reread(_opening="---" + self._newline, _closing="---" + self._newline, _rest=rest)
        if _GLUED.search(self._head[-1:] + closing):  # a rule in the new body could be taken for the fence
            return self._reread(_head=self._head + self._newline, _closing=closing, _rest=rest)
        return self._reread(_closing=closing, _rest=rest)

    @property
    def _text(self) -> str:
        return self._opening + self._head + self._closing + self._rest

    @cached_property
    def _margins(self) -> tuple[str, str, str]:
        return _margins(self._rest)

    @cached_property
    def _newline(self) -> str:
        found = re.search(_BREAK, self._text)
        return found[0] if found else "\n"

    def _reread(self, **parts: Any) -> "Document":
        return (_whole if self._only_yaml else _split)(self._source, replace(self, **parts)._text)

    def _unpatchable(self, cause: str) -> KernelError:
        return _Unpatchable(f"The file was left as it is. {cause}", suggestion="Make this change by hand.")


def load_yaml(data: bytes, warnings: list[str] | None = None) -> Any:
    """The value of a YAML file, None if it is empty. Raises `Unreadable` with the line and the cause.

    What was odd but could be read, such as a repeated key, is added to `warnings`.
    """
    source = decode(data)
    root, repeats = parse(_bounded(source.text, 1))
    if warnings is not None:
        warnings.extend(filter(None, [source.warning, *repeats]))
    return root.value if root else None


def as_text(value: Any) -> str:
    """A value that should have been text, as it was written. None is the empty string."""
    if value is None or isinstance(value, str):
        return value or ""
    return render.inline(value)


def as_list(value: Any) -> list[str]:
    """A value that should have been a list of texts. `a` is one item, and `a, b` is two."""
    items = value if isinstance(value, list) else as_text(value).split(",")
    return [text for item in items if (text := as_text(item).strip())]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _bounded(text: str, first_line: int) -> str:
    if len(text) > MAX_YAML_CHARACTERS:
        message = f"The YAML has {len(text):,} characters; the limit is {MAX_YAML_CHARACTERS:,}."
        raise Unreadable(message, suggestion="Move long text into the body.", line=first_line)
    return text


def _with_head(source: Decoded, head: str, first_line: int) -> Document:
    root, warnings = parse(_bounded(head, first_line), first_line)
    value = root.value if root else None
    if value is not None and not isinstance(value, dict):
        message = f"The YAML at line {first_line} is not a set of `key: value` lines."
        raise Unreadable(
            message, suggestion="Write each field as `key: value`, with the space.", line=first_line
        )
    return Document(value or {}, (*filter(None, [source.warning]), *warnings), source, _head=head, _root=root)


def _whole(source: Decoded, text: str) -> Document:
    return replace(_with_head(replace(source, text=""), text, 1), _only_yaml=True)


def _split(source: Decoded, text: str) -> Document:
    source = replace(source, text="")
    opening = _OPENING.match(text)
    if not opening:
        return _without_yaml(source, text)
    start, first_line = opening.end(), 1 + len(re.findall(_BREAK, opening[0]))
    closing = _CLOSING.search(text, start)
    glued = _GLUED.search(text, start, closing.start() if closing else len(text))
    fences = [fence for fence in (closing, glued) if fence]
    if glued and _prose_follows(text, glued.end()):
        fences.reverse()
    failure = None
    for fence in fences:
        try:
            found = _with_head(source, text[start : fence.start()], first_line)
        except Unreadable as error:
            failure = failure or error
            continue
        warnings = found.warnings
        if fence is glued:
            warnings = (*warnings, "The closing --- of the frontmatter is not on a line of its own.")
        return replace(
            found, warnings=warnings, _opening=opening[0], _closing=fence[0], _rest=text[fence.end() :]
        )
    raise failure or Unreadable(
        f"The frontmatter that opens at line {first_line - 1} is never closed.",
        suggestion="End it with a line that holds only ---.",
        line=first_line - 1,
    )


def _without_yaml(source: Decoded, text: str) -> Document:
    warnings, head = tuple(filter(None, [source.warning])), find_head(text[:MAX_YAML_CHARACTERS])
    if head is None:
        return Document({}, warnings, source, _rest=text)
    if head.fields is None:
        warnings += ("The TOML frontmatter cannot be read, and is taken as part of the body.",)
        return Document({}, warnings, source, _rest=text, format=head.format)
    rest = text[len(head.opening + head.text + head.closing) :]
    return Document(
        head.fields, warnings, source, head.opening, head.text, head.closing, rest, format=head.format
    )


def _prose_follows(text: str, index: int) -> bool:
    """Whether a blank line and a heading follow. Read up to a later rule, they would pass for a YAML comment."""
    return bool(re.compile(rf"[ \t]*{_BREAK}+#[^\r\n]*{_BREAK}(?![\w-]+:)").match(text, index))


def _margins(text: str) -> tuple[str, str, str]:
    core = text.strip(" \t\r\n")
    if not core:
        return "", "", text
    first = len(text) - len(text.lstrip(" \t\r\n"))
    start = max(text.rfind("\n", 0, first), text.rfind("\r", 0, first)) + 1
    return text[:start], text[start : first + len(core)], text[first + len(core) :]


def _unified(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _rejoin(old: str, lines: list[str], newline: str) -> str:
    ends = re.findall(_BREAK, old)
    if len(set(ends)) <= 1:
        return (ends[0] if ends else newline).join(lines)
    chosen = [newline] * len(lines)
    for at, to, length in difflib.SequenceMatcher(None, re.split(_BREAK, old), lines).get_matching_blocks():
        kept = ends[at : at + length]
        chosen[to : to + len(kept)] = kept
    return "".join(line + end for line, end in zip(lines[:-1], chosen, strict=False)) + lines[-1]
