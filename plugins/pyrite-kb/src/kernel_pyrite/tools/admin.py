"""Tools of the admin tier: the index, kb.yaml, git and the registry."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from kernel import Alias, NotFound, near, tool
from kernel_pyrite.model.errors import MissingParameter
from kernel_pyrite.tools.arguments import AnyKb
from kernel_pyrite.tools.overview import described

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.model.knowledge_base import KnowledgeBase
    from kernel_pyrite.reader import ScopedReader

Kb = Annotated[str, Alias("kb_name")]
_Value = TypeVar("_Value")
_COUNTS = ("added", "updated", "removed")


def _sync(reader: ScopedReader, kb_name: str) -> dict[str, int]:
    """Scan now, and count what this and earlier scans have found since the last count."""
    reader.index.sync(kb_name)
    reader.index.use(lambda generation: generation.flush())
    found = reader.index.outside_changes.pop(kb_name, Counter())
    return {name: found[name] for name in _COUNTS}


def _registered(reader: ScopedReader, name: str) -> KnowledgeBase:
    if kb := reader.catalog.by_any_name(name):
        return kb
    raise NotFound(f"There is no knowledge base {name[:200]!r}.", did_you_mean=near(name, reader.kbs))


def _needed(value: _Value | None, name: str, action: str) -> _Value:
    if value is None or value == "":
        raise MissingParameter(f"{action} needs {name}.", field=name)
    return value


@tool(tier="admin", destructive=False, idempotent=True)
def kb_index_sync(library: Library, kb_name: AnyKb = None, background: bool = False) -> dict[str, Any]:
    """Scan for edits made by hand now, and count those since the last sync. The index follows them anyway."""
    library.read().index.refresh()
    reader = library.read()
    names = [kb.name for kb in reader.chosen(kb_name)]
    if background:
        return {"submitted": True, "job_id": library.jobs.submit(names, partial(_sync, reader))}
    counts = [_sync(reader, name) for name in names]
    return {
        "synced": True,
        **{key: sum(each[key] for each in counts) for key in _COUNTS},
        **reader.skipped(kb_name),
    }


@tool(tier="admin", destructive=True, idempotent=False)
def kb_manage(
    library: Library,
    action: Literal["discover", "validate", "show_schema", "add_type", "remove_type", "set_schema"],
    kb_name: AnyKb = None,
    type_name: str | None = None,
    type_def: Annotated[dict[str, Any] | None, "As in kb.yaml."] = None,
    schema: Annotated[dict[str, Any] | None, "types, policies, validation."] = None,
) -> dict[str, Any]:
    """Find kb.yaml files in the project, or check, show or change one."""
    from kernel_pyrite.registry import kb_config

    if action == "discover":
        found = kb_config.discover(library.context.root)
        return {"discovered": len(found), "kbs": found}
    library.read().index.refresh()
    reader = library.read()
    kb = reader.kb(_needed(kb_name, "kb_name", action))
    stated = reader.schema(kb)
    if action == "validate":
        errors = [*filter(None, [kb.problem]), *stated.faults()]
        return {"valid": not errors, "types": list(stated.declared), **({"errors": errors} if errors else {})}
    if action == "show_schema":
        return {
            "kb_name": kb.name,
            "types": stated.declared,
            "policies": stated.policies,
            "validation": stated.validation,
        }
    if action == "set_schema":
        with library.edit(kb.name) as edit:
            count = kb_config.set_schema(edit, _needed(schema, "schema", action))
        reader.index.refresh()
        return {"set": True, "kb_name": kb.name, "type_count": count}
    name = _needed(type_name, "type_name", action)
    with library.edit(kb.name) as edit:
        if action == "add_type":
            kb_config.add_type(edit, name, _needed(type_def, "type_def", action))
        else:
            kb_config.remove_type(edit, name)
    reader.index.refresh()
    return {"added" if action == "add_type" else "removed": True, "type_name": name, "kb_name": kb.name}


@tool(tier="admin", destructive=False, idempotent=False)
def kb_commit(
    library: Library,
    kb: Kb,
    message: str,
    paths: Annotated[list[str] | None, "In the knowledge base. Default: all."] = None,
    sign_off: bool = False,
) -> dict[str, Any]:
    """Commit a knowledge base's changes to git, and nothing else that is staged."""
    from kernel_pyrite.writing.commits import commit
    from kernel_pyrite.writing.transaction import writable

    reader = library.read()
    return commit(reader, writable(reader, kb), message, paths or (), sign_off)


@tool(tier="admin", destructive=False, idempotent=True, open_world=True)
def kb_push(
    library: Library,
    kb: Kb,
    remote: Annotated[str, "A configured name."] = "origin",
    branch: Annotated[str | None, "Default: the current one."] = None,
) -> dict[str, Any]:
    """Push a branch of the knowledge base's repository, with all its commits. Never forces."""
    from kernel_pyrite.writing.commits import push
    from kernel_pyrite.writing.transaction import writable

    return push(writable(library.read(), kb), remote, branch)


@tool(tier="admin", destructive=False, idempotent=False)
def kb_registry_add(
    library: Library, name: str, path: str, kb_type: str = "generic", description: str = ""
) -> dict[str, Any]:
    """Serve a folder as a knowledge base of this project from now on."""
    from kernel_pyrite.registry.kb_config import register

    register(library.read(), name, path, {"kb_type": kb_type, "description": description})
    reader = library.read()
    (about,) = described(reader, [reader.kb(name)])
    return {"created": True, "entries": about.pop("entry_count"), "indexed": True, **about}


@tool(tier="admin", destructive=True, idempotent=True)
def kb_registry_remove(library: Library, name: str) -> dict[str, Any]:
    """Stop serving a knowledge base that kb_registry_add added. Its files stay."""
    from kernel_pyrite.registry.kb_config import unregister

    reader = library.read()
    unregister(reader, _registered(reader, name).name)
    return {"deleted": True, "name": name}


@tool(tier="admin", destructive=False, idempotent=True)
def kb_registry_reindex(library: Library, name: str) -> dict[str, Any]:
    """Read all of a knowledge base's files again, whatever their times say."""
    reader = library.read()
    kb = reader.kb(_registered(reader, name).name)
    reader.index.sync(kb.name, [file.path for file in reader.catalog.files(kb.name)])
    return {"reindexed": True, "name": kb.name, **_sync(reader, kb.name), **reader.skipped(kb.name)}


@tool(tier="admin", destructive=False, idempotent=True)
def kb_registry_health(library: Library, name: str) -> dict[str, Any]:
    """Whether a knowledge base's folder is there and each of its files is an entry."""
    from kernel_pyrite.qa.rules import check_files

    library.read().index.refresh()
    reader = library.read()
    kb = _registered(reader, name)
    (about,) = described(reader, [kb])
    errors = [issue for issue in check_files(reader, kb) if issue.severity == "error"]
    files = about["entry_count"] + about.get("skipped", 0)
    health = {"healthy": not errors, "path_exists": kb.path.is_dir(), "file_count": files}
    return about | health | reader.not_entries([kb]) | ({"issues": errors[:20]} if errors else {})


TOOLS = [
    *(kb_index_sync, kb_manage, kb_commit, kb_push),
    *(kb_registry_add, kb_registry_remove, kb_registry_reindex, kb_registry_health),
]
