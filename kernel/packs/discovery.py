"""Find packs by entry point and ask each what it offers. A broken one is skipped and reported."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import click
import importlib_metadata
import pluggy
from pydantic import BaseModel

from kernel.declare import Prompt, Resource, Route, Tool
from kernel.errors import NotConfigured, near
from kernel.hookspecs import Hooks
from kernel.settings.sources import same_name

GROUP = "kernel.packs"


class NoSettings(BaseModel, defer_build=True):
    pass


@dataclass
class Pack:
    name: str
    version: str = ""
    built_in: bool = False
    failure: str | None = None
    plugin: object = None
    tools: list[Tool] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    scopes: dict[str, str] = field(default_factory=dict)
    instructions: str = ""
    """Empty if they depend on the project. `Lifecycle.instructions` asks for those."""
    settings: type[BaseModel] = NoSettings
    commands: list[click.Command] = field(default_factory=list)


class Packs:
    """Every pack that was found, loaded or broken, and the plugin manager that holds the loaded ones."""

    def __init__(self, plugins: Mapping[str, object] | None = None, *, installed: bool = True) -> None:
        self.manager = pluggy.PluginManager("kernel")
        self.manager.add_hookspecs(Hooks)
        self.all: dict[str, Pack] = {}
        points = importlib_metadata.entry_points(group=GROUP) if installed else ()
        for point in sorted(points, key=lambda each: (not each.module.startswith("kernel."), each.name)):
            if point.name not in (plugins or {}):
                version = point.dist.version if point.dist else ""
                self._add(Pack(point.name, version, point.module.startswith("kernel.")), point.load)
        for name, plugin in (plugins or {}).items():
            self._add(Pack(name), lambda plugin=plugin: plugin)  # type: ignore[misc]
        for pack in self.loaded():
            self._attempt(pack, self._check_hook_names)
        self._check_requirements()

    def loaded(self) -> list[Pack]:
        return [pack for pack in self.all.values() if not pack.failure]

    def verify(self) -> None:
        """Build every schema now, so that a pack with a bad one is skipped before it is listed."""
        for pack in self.loaded():
            self._attempt(pack, lambda p: [d.signature.schema for d in (*p.tools, *p.prompts, *p.resources)])
        self._check_requirements()

    def select(self, names: Iterable[str]) -> list[Pack]:
        """The named packs with those that they require and the built-in one; with no names, all."""
        wanted = [self._named(name) for name in names] or list(self.all)
        for name in wanted:
            wanted.extend(each for each in self.all[name].requires if each in self.all and each not in wanted)
        return [pack for pack in self.all.values() if pack.built_in or pack.name in wanted]

    def implementation(self, pack: Pack, hook: str) -> pluggy.HookImpl | None:
        caller = getattr(self.manager.hook, hook, None)
        return next((i for i in caller.get_hookimpls() if i.plugin is pack.plugin), None) if caller else None

    def has_instructions_by_project(self, pack: Pack) -> bool:
        found = self.implementation(pack, "kernel_instructions")
        return bool(found and found.argnames)

    def ask(self, pack: Pack, hook: str, /, **arguments: Any) -> Any:
        """One pack's answer to a hook, or None if it has none. It is asked alone, so it fails alone."""
        if not self.implementation(pack, hook):
            return None
        others = [plugin for plugin in self.manager.get_plugins() if plugin is not pack.plugin]
        answers = self.manager.subset_hook_caller(hook, others)(**arguments)
        return answers[0] if answers else None

    def _named(self, name: str) -> str:
        for known in self.all:
            if same_name(known, name):
                return known
        raise NotConfigured(
            f"No pack named {name!r} is installed.",
            suggestion=f"Install it, or choose from: {', '.join(near(name, self.all) or self.all)}.",
        )

    def _add(self, pack: Pack, load: Callable[[], object]) -> None:
        if earlier := self.all.get(pack.name):
            self._fail(earlier, "two installed distributions use this pack name; uninstall one")
            return
        self.all[pack.name] = pack

        def register(pack: Pack) -> None:
            pack.plugin = load()
            self.manager.register(pack.plugin, pack.name)
            self._read(pack)

        self._attempt(pack, register)

    def _read(self, pack: Pack) -> None:
        def listed(hook: str, kind: type) -> list[Any]:
            items = list(self.ask(pack, hook) or ())
            if wrong := [item for item in items if not isinstance(item, kind)]:
                raise TypeError(f"{hook} returned {wrong[0]!r}, which is not a {kind.__name__}")
            return items

        pack.tools = listed("kernel_tools", Tool)
        pack.prompts = listed("kernel_prompts", Prompt)
        pack.resources = listed("kernel_resources", Resource)
        pack.commands = listed("kernel_commands", click.Command)
        pack.routes = listed("kernel_routes", Route)
        pack.requires = listed("kernel_requires", str)
        pack.scopes = dict(self.ask(pack, "kernel_scopes") or {})
        if not self.has_instructions_by_project(pack):
            pack.instructions = inspect.cleandoc(self.ask(pack, "kernel_instructions", context=None) or "")
        pack.settings = self.ask(pack, "kernel_settings") or NoSettings
        if not (isinstance(pack.settings, type) and issubclass(pack.settings, BaseModel)):
            raise TypeError("kernel_settings must return a pydantic model class")
        names = [name for each in pack.tools for name in (each.name, *each.aliases)]
        for claimed in (names, [each.name for each in pack.prompts], [each.uri for each in pack.resources]):
            if twice := [name for name in claimed if claimed.count(name) > 1]:
                raise ValueError(f"it declares {twice[0]} twice")
        if specs := self.ask(pack, "kernel_hookspecs"):
            self.manager.add_hookspecs(specs)

    def _check_hook_names(self, pack: Pack) -> None:
        if any(name not in self.all or self.all[name].failure for name in pack.requires):
            return  # the missing pack is the better explanation for an unknown hook
        known = [name for name, caller in vars(self.manager.hook).items() if caller.has_spec()]
        for name in vars(self.manager.hook).keys() - known:
            if (found := self.implementation(pack, name)) and not found.optionalhook:
                raise ValueError(
                    f"there is no hook {name}; did you mean {' or '.join(near(name, known) or known)}"
                )

    def _check_requirements(self) -> None:
        ready: set[str] = set()
        while step := {p.name for p in self.loaded() if p.name not in ready and ready.issuperset(p.requires)}:
            ready |= step
        for pack in self.loaded():
            if pack.name not in ready:
                needed = next(name for name in pack.requires if name not in ready)
                state = "not installed" if needed not in self.all else "broken or requires it in turn"
                self._fail(pack, f"it requires {needed}, which is {state}")

    def _attempt(self, pack: Pack, step: Callable[[Pack], object]) -> None:
        try:
            step(pack)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            self._fail(pack, f"{type(error).__name__}: {error}")

    def _fail(self, pack: Pack, reason: str) -> None:
        pack.failure = " ".join(reason.split()).rstrip(".")
        if self.manager.has_plugin(pack.name):
            self.manager.unregister(name=pack.name)
