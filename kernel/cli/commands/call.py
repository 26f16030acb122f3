"""`kernel call`: any tool from a shell."""

import json
from collections.abc import Mapping
from typing import Any

import click

from kernel.cli.console import json_option, open_console
from kernel.cli.options import HostCommand, build_host, installed_packs, report_problems
from kernel.errors import ValidationFailed
from kernel.pipeline.arguments import Parameter


@click.command("call", cls=HostCommand, context_settings={"allow_interspersed_args": False})
@click.argument("tool")
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[--ARGUMENT VALUE]...")
@json_option
@click.pass_context
def command(context: click.Context, tool: str, words: tuple[str, ...]) -> None:
    """Call one tool and print its reply. A refusal exits with 1.

    Give a list by repeating its option or as JSON, and an object as JSON. After TOOL, the tool's own
    argument wins over an option of the same name. `kernel call TOOL --help` lists the arguments.
    """
    declared = [each for pack in installed_packs(context).loaded() for each in pack.tools]
    found = next((each for each in declared if tool in (each.name, *each.aliases)), None)
    options = {name: each for each in context.command.params for name in each.opts if name.startswith("--")}
    arguments, settings = _split_words(list(words), found.signature.by_any_name if found else {}, options)
    if found and "--help" in settings:
        click.echo(_help(build_host(context).define(found), found.tier))
        return
    settings = [each for each in settings if each != "--help"]  # the call then names the near tools
    # Contexts share `meta` with their parent, and that is where options keep their values.
    context.command.make_context("call", [*settings, tool], parent=context)
    host = build_host(context)
    report_problems(host)
    with open_console(context, host) as console:
        console.show(console.call(tool, **arguments))


def _split_words(
    words: list[str], parameters: Mapping[str, Parameter], options: Mapping[str, click.Parameter]
) -> tuple[dict[str, Any], list[str]]:
    given: dict[str, list[Any]] = {}
    settings: list[str] = []
    while words:
        word = words.pop(0)
        if word in ("-h", "--help") and word[2:] not in parameters:
            settings.append("--help")
            continue
        if not word.startswith("--"):
            raise ValidationFailed(f"{word!r} has no name.", suggestion="Give each argument as --name value.")
        flag, equals, value = word.partition("=")
        name = next(
            (n for n in parameters if _normalized(n) == _normalized(flag)), flag[2:].replace("-", "_")
        )
        # An alias is listed nowhere, so it must not hide an option that is.
        is_setting = flag in options and (name not in parameters or parameters[name].name != name)
        switch = not is_setting and name in parameters and parameters[name].schema.get("type") == "boolean"
        if is_setting and getattr(options[flag], "is_flag", False):
            settings.append(word)
            continue
        if not equals and switch and (not words or words[0].startswith("--")):
            value = "true"
        elif not equals:
            if not words:
                raise ValidationFailed(f"{flag} needs a value.", field=name)
            value = words.pop(0)
        if is_setting:
            settings.append(f"{flag}={value}")
        else:
            given.setdefault(name, []).append(value)
    return {name: _one_value(name, values, parameters.get(name)) for name, values in given.items()}, settings


def _normalized(name: str) -> str:
    return name.replace("-", "").replace("_", "").lower()


def _one_value(name: str, values: list[str], parameter: Parameter | None) -> Any:
    if parameter and parameter.schema.get("type") == "array":
        return values[0] if len(values) == 1 and _is_json_list(values[0]) else values
    if parameter and len(values) > 1:
        raise ValidationFailed(f"--{name} takes one value, and was given {len(values)}.", field=name)
    return values[0] if len(values) == 1 else values


def _is_json_list(text: str) -> bool:
    try:
        return isinstance(json.loads(text), list)
    except (ValueError, RecursionError):
        return False


def _help(definition: dict[str, Any], tier: str) -> str:
    schema, formatter = definition["inputSchema"], click.HelpFormatter(max_width=110)
    formatter.write_usage(f"kernel call {definition['name']}", "[--ARGUMENT VALUE]...")
    formatter.write_paragraph()
    formatter.write_text(f"{definition['description']} Tier: {tier}.")
    rows = []
    for name, each in schema["properties"].items():
        notes = [each.get("description", ""), "[required]" if name in schema.get("required", ()) else ""]
        notes.append(f"[default: {each['default']}]" if "default" in each else "")
        values = "|".join(map(str, each.get("enum", ()))) or each.get("type", "value").upper()
        rows.append((f"--{name} {values}", " ".join(filter(None, notes))))
    if rows:
        with formatter.section("Arguments"):
            formatter.write_dl(rows)
    return formatter.getvalue().rstrip()
