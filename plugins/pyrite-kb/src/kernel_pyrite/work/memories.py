"""`remember`: one small file for what was learned, and the entries that it may repeat or contradict."""

import os
import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernel import Busy, Conflict, NotFound, ValidationFailed, current_call, near
from kernel.kit.files import inside
from kernel.kit.findings import Focus
from kernel.kit.markdown import without_suffix
from kernel.kit.mentions import mentioned_paths, mentioned_symbols
from kernel.kit.paging import without_unset
from kernel.kit.text import coverage, excerpt
from kernel_pyrite import serializers
from kernel_pyrite.library import Library
from kernel_pyrite.model.entry import Entry, name_key, normal, slug
from kernel_pyrite.qa.stale_entries import VERSIONS, versions_of
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.work.matching import MEMORY, Matcher
from kernel_pyrite.work.own_kb import project_kb
from kernel_pyrite.writing.edit import Edit

_SHOWN, _TITLE = 8, 70
_WAIT_SECONDS = 5
_NAME = re.compile(r"\w+(?:\.\w+)?")
_SEVERAL_WORDS = re.compile(r"[a-z0-9][._A-Z]")
_SYMBOL = re.compile(r"(.*\w)(?:#|::)([\w.:]+)")


def remember(
    library: Library, text: str, paths: Sequence[str], kind: str, supersedes: Sequence[str]
) -> dict[str, Any]:
    if not (text := text.strip()):
        raise ValidationFailed("text is blank.", suggestion="Say what was learned.", field="text")
    matcher = Matcher(library.read())
    replaced = list({old.id: old for old in (_replaceable(matcher, name) for name in supersedes)}.values())
    files, symbols = _about(matcher.reader, text, [each.strip() for each in paths], replaced)
    named = [*dict.fromkeys([*files, *mentioned_paths(text)])]
    fields = {
        "kind": normal(kind),
        "paths": files,
        "symbols": symbols,
        "supersedes": [old.id for old in replaced],
    }
    fields[VERSIONS] = versions_of(matcher.reader.root, named)
    with library.edit(project_kb(library, "memories").name) as edit:
        memory, is_new = _save(edit, text, without_unset(fields))
        for old in (each for each in replaced if each.id != memory.id):
            if old.kb_name == edit.kb.name and not old.unmerged:
                edit.update(old.id, {"status": "superseded"})
    reply = {
        "id": memory.id,
        "created": is_new,
        "kb_name": memory.kb_name,
        "file_path": str(edit.kb.path / memory.path),
    }
    about = {
        "paths": memory.texts("paths"),
        "symbols": memory.texts("symbols"),
        "supersedes": memory.ids("supersedes"),
    }
    return reply | without_unset(about | _related(Matcher(library.read()), memory, named))


def _save(edit: Edit, text: str, fields: dict[str, Any]) -> tuple[Entry, bool]:
    """Saying the same again confirms it for the code as it is now."""
    title, matcher = _title(text), Matcher(edit.reader)
    for each in edit.entries(MEMORY):
        is_same = name_key(each.title) == name_key(title) and name_key(each.body) == name_key(text)
        if is_same and matcher.is_current(each):
            lists = {
                name: [*dict.fromkeys([*each.texts(name), *fields.get(name, ())])]
                for name in ("paths", "symbols", "supersedes")
            }
            lists["supersedes"] = [old for old in lists["supersedes"] if old != each.id]
            versions = versions_of(edit.reader.root, [*lists["paths"], *mentioned_paths(text)])
            return edit.update(each.id, without_unset(fields | lists | {VERSIONS: versions})), False
    # Two worktrees that learn the same thing must not write the same file.
    name = f"{'-'.join(slug(title).split('-')[:6])[:50]}-{secrets.token_hex(3)}"
    return edit.create(MEMORY, title, body=text, fields=fields, entry_id=name, file_name=name), True


def _title(text: str) -> str:
    sentence = " ".join(re.split(r"(?<=[.!?])\s|\n", text.lstrip("#-* \n") or text, maxsplit=1)[0].split())
    return sentence if len(sentence) <= _TITLE else f"{sentence[:_TITLE].rsplit(' ', 1)[0]}…"


def _about(
    reader: ScopedReader, text: str, paths: Sequence[str], replaced: Sequence[Entry]
) -> tuple[list[str], list[str]]:
    """The files and symbols that were given, else those of the replaced memories, else those of symbols in the text."""
    if paths:
        bare = [each for each in paths if _NAME.fullmatch(each) and not os.path.lexists(reader.root / each)]
        defined = _definitions(reader, bare)
        return _places(reader, [defined.get(each, each) for each in paths])
    files, symbols = (
        [*dict.fromkeys(each for old in replaced for each in old.texts(name))]
        for name in ("paths", "symbols")
    )
    if files or symbols or versions_of(reader.root, mentioned_paths(text)):
        return files, symbols
    # A plain word, such as `test`, is too often a command that happens to be defined somewhere too.
    names = [each for each in mentioned_symbols(text) if _SEVERAL_WORDS.search(each)]
    return _places(reader, [*_definitions(reader, names).values()])


def _definitions(reader: ScopedReader, names: Sequence[str]) -> dict[str, str]:
    """`FILE::NAME` for each name that one file defines, as the packs that know the code say in a brief."""
    focus = Focus(topic=" ".join(names)[:1000])
    answers = reader.context.ask("kernel_brief", timeout=_WAIT_SECONDS, focus=focus) if names else []
    places: dict[str, set[str]] = defaultdict(set)
    for answer in answers:
        if isinstance(answer.error, Busy):
            current_call().warn(f"The file of {names[0]} is unknown, so give it in paths. {answer.error}")
        for finding in (each for each in answer.value or () if each.symbols and each.source):
            for name in names:
                if any(f".{symbol}".endswith(f".{name}") for symbol in finding.symbols):
                    places[name].add(f"{finding.source}::{name}")
    inner = {
        name: [each for each in found if Path(each).is_relative_to(reader.root)]
        for name, found in places.items()
    }
    return {name: found[0] for name, found in inner.items() if len(found) == 1}


def _places(reader: ScopedReader, paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files from the project's root, and the symbols that some give after `::` or `#`."""
    files, symbols = [], []
    for written in filter(None, (each.strip().replace("\\", "/") for each in paths)):
        is_file = os.path.lexists(f"{reader.root}/{written}")
        if not is_file and (parts := _SYMBOL.fullmatch(written)):
            written = parts[1]
            symbols.append(parts[2])
        file = inside(reader.root, re.sub(r"(?<=\w):[0-9]+(?:[-:][0-9]+)?$", "", written))
        files.append(file.relative_to(reader.root).as_posix())
        if files[-1] == "." or "*" in written:
            raise ValidationFailed(
                f"{written[:200]!r} is not a single file or folder.",
                suggestion="Give a folder in place of a pattern, and no paths for the whole project.",
                field="paths",
            )
        if not (current_call().may_see(file) and os.path.lexists(file)):
            current_call().warn(
                f"{files[-1][:200]} is not in the project. Paths are relative to {reader.root}."
            )
    return [*dict.fromkeys(files)], [*dict.fromkeys(symbols)]


def _replaceable(matcher: Matcher, name: str) -> Entry:
    reader, wanted = matcher.reader, without_suffix(name.strip().replace("\\", "/").rpartition("/")[2])
    memories = [
        *reader.entries(entry_type=MEMORY),
        *(e for e in matcher.unmerged.values() if e.entry_type == MEMORY),
    ]
    if not (old := next((each for each in memories if each.id == wanted), None)):
        if others := reader.catalog.with_id(wanted):
            fix = "Supersede a decision with sw_new_adr, and change another entry with kb_update."
            raise ValidationFailed(
                f"{wanted} has the type {others[0].entry_type}, and is not a memory.",
                suggestion=fix,
                field="supersedes",
            )
        similar = near(wanted, [each.id for each in memories])
        raise NotFound(
            f"There is no memory {name[:200]!r}.", suggestion="Find it with search_all.", did_you_mean=similar
        )
    if newer := matcher.successor(old):
        raise Conflict(
            f"{old.id} is already superseded by {newer.id}.",
            suggestion="Supersede that one instead.",
            superseded_by=newer.id,
        )
    return old


def _related(matcher: Matcher, memory: Entry, paths: Sequence[str]) -> dict[str, Any]:
    """What the new memory may repeat or contradict."""
    alike = [each for each in matcher.like(memory.body, MEMORY) if _is_near(memory.body, each.body)]
    similar = [each for each in alike if each.key != memory.key and matcher.is_current(each)]
    matches = matcher.by_path(paths)
    for key in {memory.key, *(each.key for each in similar)}:
        matches.pop(key, None)
    others = [
        each
        for each in matcher.entries(matches)
        if each.entry_type == MEMORY
        or (each.entry_type in ("adr", "decision") and each.status in ("", "accepted", "approved"))
    ]
    others.sort(key=lambda each: -matches[each.key].weight)
    found = serializers.first("similar", similar, _SHOWN, _row)
    found |= serializers.first("same_files", others, _SHOWN, _row)
    hint = "If this replaces one of these memories, call again with the same text and its id in supersedes."
    return found | {"hint": hint if any(each.entry_type == MEMORY for each in (*similar, *others)) else None}


def _is_near(first: str, second: str) -> bool:
    shares = coverage(first, second), coverage(second, first)
    return min(shares) >= 0.5 or max(shares) >= 0.75


def _row(entry: Entry) -> dict[str, Any]:
    text = excerpt(entry.body, length=240) if entry.entry_type == MEMORY else entry.title
    where = {"unmerged": entry.unmerged or None, "branch": entry.branch if entry.unmerged else None}
    return without_unset({"id": entry.id, "type": entry.entry_type, "text": text, **where})
