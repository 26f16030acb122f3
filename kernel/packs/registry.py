"""What a server offers: the chosen packs' declarations, without those that clash or are filtered out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Generic, TypeVar

from kernel.declare import Prompt, Resource, Tool
from kernel.errors import KernelError, NotConfigured, ReadOnly, UnknownTool, near
from kernel.packs.discovery import Pack
from kernel.pipeline.calls import Caller, Tier, lower_tier
from kernel.settings.model import Config

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Registered(Generic[_Item]):
    pack: str
    item: _Item


def resolve_names(
    kind: str,
    packs: Iterable[Pack],
    claims: Callable[[Pack], Iterable[tuple[str, _Item]]],
    owners: Mapping[str, str],
) -> tuple[dict[str, Registered[_Item]], dict[str, KernelError]]:
    """Which pack gets each name, and an error for each name that several declare and `owners` does not decide."""
    by_name: dict[str, list[Registered[_Item]]] = {}
    for pack in packs:
        for name, item in claims(pack):
            by_name.setdefault(name, []).append(Registered(pack.name, item))
    resolved, withheld = {}, dict[str, KernelError]()
    for name, candidates in by_name.items():
        chosen = (
            candidates
            if len(candidates) == 1
            else [each for each in candidates if each.pack == owners.get(name)]
        )
        if chosen:
            resolved[name] = chosen[0]
        else:
            withheld[name] = UnknownTool(
                f"The {kind} {name} is withheld: {' and '.join(each.pack for each in candidates)} both declare it.",
                suggestion=f'Choose one under [owners] in kernel.toml: "{name}" = "{candidates[0].pack}".',
            )
    return resolved, withheld


class Registry:
    def __init__(self, packs: list[Pack], config: Config) -> None:
        self._config = config
        self.packs = [pack for pack in packs if not pack.failure]
        self.problems: list[KernelError] = [
            NotConfigured(
                f"The pack {pack.name} is skipped: {pack.failure}.",
                suggestion="Install it again with all that it needs, upgrade it, or uninstall it.",
            )
            for pack in packs
            if pack.failure
        ]
        owners = config.owners
        self._tools, self._withheld = resolve_names(
            "tool", self.packs, lambda p: [(n, t) for t in p.tools for n in (t.name, *t.aliases)], owners
        )
        self.prompts: dict[str, Registered[Prompt]]
        self.resources: dict[str, Registered[Resource]]
        self.prompts, prompts = resolve_names(
            "prompt", self.packs, lambda p: [(i.name, i) for i in p.prompts], owners
        )
        self.resources, uris = resolve_names(
            "resource", self.packs, lambda p: [(i.uri, i) for i in p.resources], owners
        )
        self.problems += [*self._withheld.values(), *prompts.values(), *uris.values()]
        self.problems += [
            NotConfigured(
                f"The tool filter {glob!r} matches no tool.", suggestion="`kernel tools` lists them."
            )
            for glob in (*config.tools, *config.exclude_tools)
            if not any(fnmatchcase(name, glob) for name in (*self._tools, *self._withheld))
        ]

    def tools(self, caller: Caller) -> list[Registered[Tool]]:
        """The tools that this caller may call, without their aliases."""
        return [
            registered
            for name, registered in self._tools.items()
            if name == registered.item.name and self.offers(name, caller)
        ]

    def offers(self, name: str, caller: Caller) -> bool:
        """Whether the caller may call the tool that has this name or alias."""
        found = self._tools.get(name)
        return found is not None and caller.reaches(found.item.tier) and self._passes(found.item)

    def tier_of(self, tool: str) -> Tier | None:
        return self._tools[tool].item.tier if tool in self._tools else None

    def tool(self, name: str, caller: Caller) -> Registered[Tool]:
        registered = self._tools.get(name)
        if name in self._withheld:
            raise self._withheld[name].with_traceback(None)  # or each refusal would add its frames to it
        if registered is None:
            raise UnknownTool(
                f"There is no tool {name[:100]!r}.",
                suggestion=" ".join(map(str, self.problems)) or None,
                did_you_mean=near(name, [each.item.name for each in self.tools(caller)]),
            )
        if not caller.reaches(registered.item.tier):
            needed = registered.item.tier
            server_has_it = lower_tier(self._config.tier, needed) == needed
            way = "a token of that tier" if server_has_it else f"--tier {needed}"
            raise ReadOnly(
                f"{name} needs the {needed} tier, and this caller has the {caller.tier} tier.",
                suggestion=f"Whoever runs the server can allow it with {way}.",
            )
        if not self._passes(registered.item):
            raise UnknownTool(f"{name} is left out by this server's --tools or --exclude-tools.")
        return registered

    def _passes(self, tool: Tool) -> bool:
        def matches(globs: list[str]) -> bool:
            return any(fnmatchcase(name, glob) for glob in globs for name in (tool.name, *tool.aliases))

        is_chosen = not self._config.tools or matches(self._config.tools)
        return is_chosen and not matches(self._config.exclude_tools)
