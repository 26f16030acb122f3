"""JSON schemas in the plain dialect that every MCP client accepts: inline, with one type a property."""

from typing import Any

Schema = dict[str, Any]

_DROPPED = {"title", "$defs", "discriminator", "propertyNames", "format", "examples"}


def simplify(schema: Schema) -> Schema:
    """Inline a pydantic schema. Of a union, the first member that is not null is the one advertised."""
    return _plain(schema, schema.get("$defs", {}), ())


def _plain(node: Schema, definitions: dict[str, Schema], trail: tuple[str, ...]) -> Schema:
    node = dict(node)
    if reference := node.pop("$ref", None):
        name = reference.rpartition("/")[2]
        if name in trail:
            raise TypeError(f"{name} contains itself, which an inline schema cannot express")
        target = {key: value for key, value in definitions[name].items() if key != "description"}
        return _plain(target | node, definitions, (*trail, name))
    if members := node.pop("anyOf", None) or node.pop("oneOf", None):
        first = next(member for member in members if member.get("type") != "null")
        return _plain(first | node, definitions, trail)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "properties" in node:
        node["properties"] = {k: _plain(v, definitions, trail) for k, v in node["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _plain(node[key], definitions, trail)
    # An object with properties is closed unless it says otherwise, and one without is open.
    if node.get("additionalProperties") is ("properties" not in node):
        del node["additionalProperties"]
    if not worth_stating(node.get("default")):
        node.pop("default", None)
    return {key: value for key, value in node.items() if key not in _DROPPED}


def worth_stating(default: object) -> bool:
    """Whether a default tells a model more than "optional" does. Definitions cost tokens on every turn."""
    return bool(default) and isinstance(default, str | int | float)
