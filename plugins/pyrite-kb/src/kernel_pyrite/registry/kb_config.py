"""Change a kb.yaml, and the project's registry of knowledge bases."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernel import Conflict, NotFound, ReadOnly, ValidationFailed, current_call, near
from kernel.kit.files import storage_errors
from kernel.kit.frontmatter import Document
from kernel.kit.paging import without_unset
from kernel.kit.writes import transaction
from kernel_pyrite.model.entry import items_of, mapping_of, text_of, texts_of
from kernel_pyrite.model.errors import Protected
from kernel_pyrite.model.knowledge_base import CONFIG_FILE, describe, lowered
from kernel_pyrite.model.schema import Schema
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.registry.discovery import listed_folder, registry_file
from kernel_pyrite.registry.scaffold import checked_name
from kernel_pyrite.writing.edit import Edit
from kernel_pyrite.writing.file_names import checked_type

SCHEMA_KEYS = ("types", "policies", "validation")
_DISCOVERY_DEPTH = 4


def require_unlimited(action: str) -> None:
    if "kb" in current_call().caller.scopes:
        raise ReadOnly(f"A token that is limited to some knowledge bases cannot {action}.")


def discover(root: Path) -> list[dict[str, str]]:
    require_unlimited("look for others")
    found = []
    for folder, folders, files in os.walk(root):
        deeper = len(Path(folder).relative_to(root).parts) < _DISCOVERY_DEPTH
        folders[:] = sorted(each for each in folders if deeper and each[0] != "." and each != "node_modules")
        if CONFIG_FILE in files:
            found.append({"name": describe(Path(folder), {}).name, "path": folder})
    return found


def add_type(edit: Edit, name: str, definition: Mapping[str, Any]) -> None:
    def change(types: dict[str, Any]) -> dict[str, Any]:
        if name.lower() in map(str.lower, types):
            raise Conflict(
                f"The type {name!r} is declared already.", suggestion="Remove it first, or use set_schema."
            )
        if not types:
            current_call().warn(
                "Now that kb.yaml lists a type, entries of other types need allow_undeclared."
            )
        return {"types": types | {checked_type(name): definition}}

    _change_config(edit, change)


def remove_type(edit: Edit, name: str) -> None:
    def change(types: dict[str, Any]) -> dict[str, Any]:
        if name.lower() not in map(str.lower, types):
            raise NotFound(f"kb.yaml declares no type {name[:200]!r}.", did_you_mean=near(name, types))
        return {"types": {key: value for key, value in types.items() if key.lower() != name.lower()}}

    _change_config(edit, change)


def set_schema(edit: Edit, schema: Mapping[str, Any]) -> int:
    """Replace the parts that `schema` names, and count the types."""
    if extra := sorted(schema.keys() - set(SCHEMA_KEYS)):
        raise ValidationFailed(
            f"schema cannot set {extra[0][:200]!r}.", field="schema", choices=list(SCHEMA_KEYS)
        )
    return len(_change_config(edit, lambda _: schema).declared)


def _change_config(edit: Edit, change: Callable[[dict[str, Any]], Mapping[str, Any]]) -> Schema:
    document = Document.parse_yaml(edit.files.read(CONFIG_FILE) or b"")
    types = lowered(document.fields).get("types")
    spelled = {key.lower(): key for key in document.fields}
    changes = change({name: {} for name in texts_of(types)} if isinstance(types, list) else mapping_of(types))
    document = document.with_fields({spelled.get(key, key): value for key, value in changes.items()})
    schema = Schema(replace(edit.kb, config=lowered(document.fields)), edit.reader.vocabulary)
    if faults := [fault for fault in schema.faults() if fault not in set(edit.schema.faults())]:
        raise ValidationFailed(faults[0], field="schema")
    edit.files.write(CONFIG_FILE, document.to_bytes())
    return schema


def register(reader: ScopedReader, name: str, path: str, about: Mapping[str, Any]) -> None:
    require_unlimited("add one")
    checked_name(name)
    if not path.strip() or "\0" in path:
        raise ValidationFailed("path must name a folder.", field="path")
    folder = Path(os.path.realpath(reader.context.root / os.path.expanduser(path)))  # noqa: PTH111

    def change(items: list[Any]) -> list[Any]:
        reader.index.refresh()
        for kb in reader.index.kbs.values():
            clashes = name in (kb.name, kb.shortname) or kb.path == folder
            if clashes and kb.source != "vault":  # a vault that was only found can be registered
                raise Conflict(
                    f"{kb.path} is served already, as {kb.name}.", suggestion="Use another name or folder."
                )
        with storage_errors(folder):
            if not folder.is_dir():
                folder.mkdir(parents=True)
                current_call().warn(f"{folder} did not exist, and was made.")
        return [*items, without_unset({"name": name, "path": str(folder), **about})]

    _change_registry(reader, change)
    reader.index.refresh()


def unregister(reader: ScopedReader, name: str) -> None:
    kb = reader.known(name)
    if kb.source != "user":
        raise Protected(
            f"{kb.name} comes from a flag, a configuration file or the project, not from the registry.",
            suggestion="Remove it there.",
        )

    def is_other(item: Any) -> bool:
        written = text_of(lowered(item).get("path")).strip()
        return "\0" in written or listed_folder(registry_file(reader.context), written) != kb.path

    _change_registry(reader, lambda items: list(filter(is_other, items)))
    reader.index.refresh()


def _change_registry(reader: ScopedReader, change: Callable[[list[Any]], list[Any]]) -> None:
    file = registry_file(reader.context)
    with transaction(file.parent) as files:
        document = Document.parse_yaml(files.read(file.name) or b"")
        items = change(items_of(document.fields.get("knowledge_bases")))
        files.write(file.name, document.with_fields({"knowledge_bases": items}).to_bytes())
