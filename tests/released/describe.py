"""The installed surface as plain data: tools, commands, settings, hooks and Python names."""

import dataclasses
import hashlib
import importlib
import inspect

import click
import importlib_metadata
from pydantic_core import to_jsonable_python
from surface import CHECKOUT, MODULES

from kernel.cli.main import cli
from kernel.settings.model import Config


def describe():
    """Each part of the surface by a name of its own, such as `tool kb_get argument entry_id`."""
    packs = {point.name: point.load() for point in importlib_metadata.entry_points(group="kernel.packs")}
    found = dict(_settings("kernel", Config))
    for name, pack in sorted(packs.items()):
        found |= _pack(name, pack)
    found |= _commands(cli, cli.make_context("kernel", [], resilient_parsing=True))
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            found |= _python(f"python {module.__name__}.{name}", getattr(module, name))
    return found | dict(_fixtures())


def _ask(pack, hook):
    return getattr(pack, hook, lambda: None)() or ()


def _pack(name, pack):
    yield f"pack {name}", {}
    for tool in _ask(pack, "kernel_tools"):
        for called in (tool.name, *tool.aliases):
            yield f"tool {called}", {"tier": tool.tier, "open": tool.signature.open}
            yield from _arguments(f"tool {called}", tool.signature)
    for each in _ask(pack, "kernel_prompts"):
        yield f"prompt {each.name}", {}
        yield from _arguments(f"prompt {each.name}", each.signature)
    for each in _ask(pack, "kernel_resources"):
        yield f"resource {each.uri}", {"mime_type": each.mime_type}
    for scope in _ask(pack, "kernel_scopes"):
        yield f"scope {scope}", {}
    if model := _ask(pack, "kernel_settings"):
        yield from _settings(name, model)
    for specs in filter(
        None, (_ask(pack, "kernel_hookspecs"), importlib.import_module("kernel.hookspecs").Hooks)
    ):
        for hook, function in vars(specs).items():
            if hasattr(function, "kernel_spec"):
                yield f"hook {hook}", {"passes": list(inspect.signature(function).parameters)[1:]}


def _arguments(owner, signature):
    for name, parameter in signature.by_any_name.items():
        required = parameter.required and name == parameter.name
        yield from _schema(f"{owner} > {name}", parameter.schema, required)


def _schema(name, schema, required):
    facts = {key: value for key, value in schema.items() if key not in ("description", "properties", "items")}
    yield name, facts | {"required": required}
    if "items" in schema:
        yield from _schema(f"{name}[]", schema["items"], False)
    for key, inner in schema.get("properties", {}).items():
        yield from _schema(f"{name} > {key}", inner, key in schema.get("required", ()))


def _settings(table, model):
    yield f"settings {table}", {}
    for key, info in model.model_fields.items():
        default = None if info.is_required() else info.get_default(call_default_factory=True)
        facts = {"required": info.is_required(), "default": to_jsonable_python(default)}
        facts["names"] = [mark.name for mark in info.metadata if hasattr(mark, "name")]
        facts["user_only"] = any(type(mark).__name__ == "UserOnly" for mark in info.metadata)
        yield f"settings {table} > {key}", facts


def _commands(command, context):
    yield f"command {context.command_path}", {}
    for place, each in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        yield (
            f"command {context.command_path} > argument {place}",
            {"required": each.required, "nargs": each.nargs},
        )
    for each in (p for p in command.params if isinstance(p, click.Option)):
        for flag in each.opts:
            facts = {"required": each.required, "is_flag": each.is_flag, "multiple": each.multiple}
            yield f"command {context.command_path} > {flag}", facts
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        child = command.get_command(context, name)
        yield from _commands(child, child.make_context(name, [], context, resilient_parsing=True))


def _python(name, member):
    yield name, {"code": member.code} if inspect.isclass(member) and hasattr(member, "code") else {}
    ours = getattr(member, "__module__", "").startswith("kernel")
    if inspect.isfunction(member) or (ours and dataclasses.is_dataclass(member)):
        yield from _parameters(name, member)
    if inspect.isclass(member) and ours:
        fields = (
            [each.name for each in dataclasses.fields(member)] if dataclasses.is_dataclass(member) else []
        )
        owned = [key for base in member.__mro__ if base.__module__.startswith("kernel") for key in vars(base)]
        for key in dict.fromkeys([*fields, *owned]):
            if not key.startswith("_"):
                inner = None if key in fields else inspect.getattr_static(member, key)
                yield from _python(f"{name}.{key}", getattr(inner, "__func__", inner))


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if not each.name.startswith("_"):
            variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            facts = {"required": each.default is each.empty and not variadic}
            if each.kind is not each.KEYWORD_ONLY and not variadic:
                facts["position"] = place
            if isinstance(each.default, str | int | float | None):
                facts["default"] = each.default
            yield f"{name} > {each.name}", facts


def _fixtures():
    for folder in (CHECKOUT / "tests" / "fixtures", *sorted(CHECKOUT.glob("plugins/*/tests/fixtures"))):
        for path in sorted(each for each in folder.rglob("*") if each.is_file()):
            digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
            yield f"fixture {path.relative_to(CHECKOUT).as_posix()}", {"sha256": digest}
