"""Presets: the config for a well-known server, from a data file and a few parameters."""

import re
import textwrap
from importlib.resources import files
from typing import Any

import yaml

from kernel import NotConfigured, near
from kernel.kit.frontmatter import as_text, load_yaml
from kernel_loader.sources.config import named_variables
from kernel_loader.sources.keys import by_squashed_key, squashed

_FOLDER = files("kernel_loader") / "presets"
# Under any other key, null takes the preset's value away.
_KEEP_NULL = ("arguments", "response", "fields")


def names() -> list[str]:
    return sorted(
        each.name.removesuffix(".yaml") for each in _FOLDER.iterdir() if each.name.endswith(".yaml")
    )


def load(name: str) -> dict[str, Any]:
    known = {squashed(each): each for each in names()}
    if squashed(name) not in known:
        choices = near(name, known.values()) or known.values()
        raise NotConfigured(f"There is no preset {name[:100]!r}.", suggestion=f"Use {' or '.join(choices)}.")
    name = known[squashed(name)]
    return {"name": name, **load_yaml((_FOLDER / f"{name}.yaml").read_bytes())}


def describe(name: str, *, whole: bool) -> dict[str, Any]:
    preset = load(name)
    examples = {key: rule["example"] for key, rule in preset["parameters"].items()}
    shown = ("name", "summary", "server", "needs", "limits", *(("config", "variants") if whole else ()))
    return {key: preset[key] for key in shown if key in preset} | {"parameters": examples}


def in_words(described: dict[str, Any]) -> str:
    example = [
        f"{key}: {value}" for key, value in ({"preset": described["name"]} | described["parameters"]).items()
    ]
    lines = [described["summary"], *(f"    {line}" for line in example)]
    lines += [f"Server: {described['server']}", f"Needs: {'; '.join(described['needs'])}", "Limits:"]
    lines += [f"- {limit}" for limit in described["limits"]]
    text = "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)
    if config := {key: described[key] for key in ("config", "variants") if key in described}:
        text += "\n" + yaml.safe_dump(config, sort_keys=False, default_flow_style=None, width=200).rstrip()
    return f"{described['name']}\n{textwrap.indent(text, '  ')}"


def expand(given: dict[str, Any]) -> dict[str, Any]:
    """The preset's config, with the source's other keys laid over it."""
    keys = by_squashed_key(given)
    preset = load(as_text(keys["preset"]).strip())
    values = _parameters(preset, keys)
    base = _merged(preset["config"], _variant(preset, keys, values))
    # A preset's secret goes only to the preset's own address.
    if keys.get("url") or keys.get("command"):
        replaced = ("url", "headers", "command", *(["env"] if keys.get("url") else []))
    else:
        replaced = ("env",) if "url" in base else ()
    base = {key: value for key, value in base.items() if key not in replaced}
    used = ("preset", *preset["parameters"], *(["variant"] if "variants" in preset else []))
    own = {key: value for key, value in given.items() if squashed(key) not in used}
    return _merged(_filled(base, values), own) | {"preset": preset["name"]}


def _parameters(preset: dict[str, Any], keys: dict[str, Any]) -> dict[str, str]:
    """Each must match its pattern, so that it cannot change the meaning of a query or a command."""
    values: dict[str, str] = {}
    for name, rule in preset["parameters"].items():
        text = as_text(keys.get(name)).strip()
        if not (found := re.fullmatch(rule["pattern"], text[:1000], re.ASCII)):
            fault = "is wrong" if text else "is missing"
            raise NotConfigured(
                f"The {name} of the preset {preset['name']} {fault}.",
                suggestion=f"Write it as in `{name}: {rule['example']}`.",
            )
        values |= {name: found[0], **found.groupdict()}
    return values


def _variant(preset: dict[str, Any], keys: dict[str, Any], values: dict[str, str]) -> dict[str, Any]:
    """The one that is named, or else the first whose patterns match."""
    variants, named = preset.get("variants", {}), as_text(keys.get("variant")).strip().lower()
    for name, variant in variants.items():
        fits = all(re.search(pattern, values[key]) for key, pattern in variant.get("when", {}).items())
        if name == named or (fits and not named):
            return dict(variant["config"])
    if variants:
        raise NotConfigured(
            f"There is no variant {named[:100]!r}.", suggestion=f"Use {' or '.join(variants)}."
        )
    return {}


def _filled(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(member, values) for key, member in value.items()}
    if isinstance(value, str):
        return re.sub(r"(?<!\$)\{(\w+)\}", lambda found: values.get(found[1], found[0]), value)
    return value


def _merged(base: dict[str, Any], over: dict[str, Any], parent: str = "") -> dict[str, Any]:
    merged, spelled = dict(base), {squashed(key): key for key in base}
    for key, value in over.items():
        key = spelled.get(squashed(key), key)
        if squashed(key) == "env" and value is not None:
            value = named_variables(value)
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value, key)
        elif value is None and parent not in _KEEP_NULL:
            merged.pop(key, None)
        else:
            merged[key] = value
    return merged
