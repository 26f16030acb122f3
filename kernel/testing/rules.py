"""The rules that keep a pack's declarations usable in every MCP client."""

import re
from collections.abc import Iterator

from kernel.packs.discovery import Pack, Packs
from kernel.pipeline.schemas import Schema
from kernel.settings.model import Config
from kernel.settings.sources import Flag, marks

MAX_DESCRIPTION_BYTES = 2000
MAX_INSTRUCTION_BYTES = 300
_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_REJECTED = {"$ref", "$defs", "anyOf", "oneOf", "allOf", "not", "prefixItems"}


def check_pack(name: str, plugin: object = None) -> None:
    """Raise `AssertionError` with every rule that the installed pack `name`, or else `plugin`, breaks."""
    packs = Packs({name: plugin} if plugin else None)
    packs.verify()
    if name not in packs.all:
        raise AssertionError(
            f"No pack named {name!r} is installed. Check its entry point, and install it again."
        )
    pack = packs.all[name]
    others = [each for each in packs.loaded() if each is not pack]
    faults = (
        [f"it does not load: {pack.failure}"] if pack.failure else [*_faults(pack), *_clashes(pack, others)]
    )
    if faults:
        raise AssertionError("\n- ".join([f"The pack {name} breaks these rules:", *faults]))


def _faults(pack: Pack) -> Iterator[str]:
    if len(pack.instructions.encode()) > MAX_INSTRUCTION_BYTES:
        yield f"its instructions are over {MAX_INSTRUCTION_BYTES} bytes; clients cut all packs' together at 2 KB"
    for each in (*pack.tools, *pack.prompts, *pack.resources):
        if len(each.description.encode()) > MAX_DESCRIPTION_BYTES:
            yield f"{each.name}: the description is over {MAX_DESCRIPTION_BYTES} bytes, where clients cut it"
        yield from _schema_faults(each.signature.schema, each.name)
    for resource in pack.resources:
        required = set(resource.signature.schema.get("required", ()))
        if (
            not required
            <= set(re.findall(r"\{(\w+)\}", resource.uri))
            <= resource.signature.parameters.keys()
        ):
            yield f"{resource.name}: its parameters differ from the names in {resource.uri}"
    for name, info in pack.settings.model_fields.items():
        if not info.description:
            yield f"the setting {name} needs Field(description=...), which becomes its help"


def _schema_faults(schema: Schema, path: str) -> Iterator[str]:
    if rejected := sorted(schema.keys() & _REJECTED):
        yield f"{path}: clients reject {rejected[0]}; use a plain type"
    if schema.get("type") not in _TYPES:
        yield f"{path}: needs exactly one JSON type"
    if not all(isinstance(choice, str) for choice in schema.get("enum", ())):
        yield f"{path}: clients reject an enum of anything but strings"
    if schema.get("type") == "array":
        yield from _schema_faults(schema.get("items", {}), f"{path}[]")
    for name, inner in schema.get("properties", {}).items():
        yield from _schema_faults(inner, f"{path}.{name}")


def _clashes(pack: Pack, others: list[Pack]) -> Iterator[str]:
    kernel_flags = {flag.name for info in Config.model_fields.values() for flag in marks(info, Flag)}
    for name in sorted(_names(pack) & (kernel_flags | {"--root", "--json", "--http", "--help"})):
        yield f"{name} belongs to the kernel"
    for other in others:
        for name in sorted(_names(pack) & _names(other)):
            yield f"{name} is also declared by {other.name}"


def _names(pack: Pack) -> set[str]:
    return {
        *(f"the tool {name}" for each in pack.tools for name in (each.name, *each.aliases)),
        *(f"the prompt {each.name}" for each in pack.prompts),
        *(f"the resource {each.uri}" for each in pack.resources),
        *(f"the command {each.name}" for each in pack.commands),
        *(flag.name for info in pack.settings.model_fields.values() for flag in marks(info, Flag)),
    }
