"""The one pipeline. Every transport, the command line and the tests make their calls through it."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from kernel.declare import Declared, Resource, Tool
from kernel.errors import KernelError, NotConfigured, NotFound, ReadOnly, as_refusal, near
from kernel.packs.discovery import Packs
from kernel.packs.lifecycle import Lifecycle
from kernel.packs.registry import Registered, Registry
from kernel.pipeline import compact
from kernel.pipeline.budget import Budget, to_json
from kernel.pipeline.calls import Call, Caller, Channel, Tier, local_user, running
from kernel.pipeline.interception import Interception
from kernel.pipeline.replies import Embedded, Reply, refusal
from kernel.pipeline.reply_limit import ReplyLimit, within_limit
from kernel.pipeline.storage import StorageLink, storage_pack
from kernel.settings.model import load_config
from kernel.settings.sources import OWN_TABLES, Sources, same_name

_INTRODUCTION = (
    "This project's memory, kept as plain files. A refusal has an error_code and often a suggestion; "
    "repeat a call only if retryable is true. Never write back a body marked body_truncated."
)


class _Plan(NamedTuple):
    """A call that is checked and ready. Unless `page_size` is 0, `work` can run again with a smaller `limit`."""

    name: str
    tier: Tier
    work: Callable[..., Any]
    page_size: int | None = 0
    arguments: Mapping[str, Any] = {}


def _checked(asked: str, plan: Callable[[Caller], _Plan], caller: Caller) -> _Plan:
    """A call that fails its checks is still a call, which a log or a limit must see."""
    try:
        return plan(caller)
    except KernelError as error:
        return _Plan(asked, "read", partial(_refuse, error))


def _refuse(error: KernelError, _: Call) -> None:
    raise error


class Host:
    def __init__(self, packs: Packs, sources: Sources, also_served: Iterable[str] = ()) -> None:
        self.problems: list[KernelError] = []
        self.sources = sources = sources.with_files()
        self.config = load_config(sources, self.problems)
        also_served = [*also_served, storage_pack(packs)] if self.config.database else also_served
        chosen = [*self.config.packs, *also_served] if self.config.packs else []
        self.registry = Registry(packs.select(chosen), self.config)
        self.user = Caller(local_user(), self.config.tier)
        self.lifecycle = Lifecycle(packs, self.registry.packs, sources, self.config, self.user)
        self._interception = Interception(self.lifecycle)
        self.storage = StorageLink(self.lifecycle) if self.config.database else None
        self.problems += self.registry.problems
        self.problems += [
            NotConfigured(
                f"{sources.path_of(origin)} has settings for {table!r}, which is not an installed pack.",
                suggestion="Install it, or correct the table's name.",
            )
            for origin, content in sources.files.items()
            for table, values in content.items()
            if isinstance(values, dict)
            and not any(same_name(table, name) for name in (*OWN_TABLES, *packs.all))
        ]

    def check_settings(self) -> None:
        """Report wrong settings now. Their pack's tools stay listed, and a call names the setting."""
        for pack in self.registry.packs:
            try:
                self.sources.resolve(pack.name, pack.settings)
            except (Exception, SystemExit) as error:  # noqa: BLE001
                cause = as_refusal(error, "Reading its settings")
                self.problems.append(
                    NotConfigured(f"{pack.name}: {cause.message}", suggestion=cause.suggestion)
                )

    def check_storage(self, *, is_balanced: bool = False) -> None:
        """Raise unless the database, if there is one, can be used. A server asks before it serves."""
        if self.storage:
            self.storage.is_balanced = is_balanced
            with running(Call("Opening the storage", "read", self.user, self.sources.project)):
                self.storage.get().check()
                if is_balanced:  # a load balancer must not send calls to a replica that is still empty
                    self.storage.get().catch_up()

    def caller(self, claimed: Caller | None) -> Caller:
        if claimed is None:
            return self.user
        return claimed if self.user.reaches(claimed.tier) else replace(claimed, tier=self.user.tier)

    def instructions(self) -> str:
        lines = [_INTRODUCTION, compact.INSTRUCTIONS if self.config.compact else ""]
        if self.problems:
            lines.append(f"Tell the user that `kernel doctor` reports a problem: {self.problems[0]!s:.300}")
        served = {registered.pack for registered in self.registry.tools(self.user)}
        packs = [pack for pack in self.registry.packs if pack.name in served or not pack.tools]
        return "\n".join(filter(None, [*lines, *map(self.lifecycle.instructions, packs)]))

    def list_tools(self, claimed: Caller | None = None) -> list[dict[str, Any]]:
        tools = [registered.item for registered in self.registry.tools(self.caller(claimed))]
        if self.config.compact:
            return compact.shortlist(tools, self.define, self.config.essential)
        return [*map(self.define, tools)]

    def define(self, tool: Tool) -> dict[str, Any]:
        """A tool as tools/list gives it, with the budgets and the choices in force filled in."""
        text = to_json(
            {
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.signature.schema,
                "annotations": tool.annotations,
            }
        )
        for name in ("body_chunk_default", "body_chunk_max", "body_response_budget"):
            text = text.replace(f"{{{name}}}", str(getattr(self.config, name)))
        definition: dict[str, Any] = json.loads(text)
        for name, parameter in tool.signature.parameters.items():
            if parameter.choices and (choices := self._choices(tool, parameter.choices)):
                definition["inputSchema"]["properties"][name]["enum"] = choices
        return definition

    def _choices(self, tool: Tool, values: Callable[[Any], Iterable[str]]) -> list[str]:
        try:
            pack = next(pack for pack in self.registry.packs if tool in pack.tools)
            return [*map(str, values(self.sources.resolve(pack.name, pack.settings)[0]))]
        except Exception:  # noqa: BLE001 (the tool stays listed, and a call names the wrong setting)
            return []

    def is_write(self, tool: str) -> bool:
        return tool == compact.call_write_tool.name or self.registry.tier_of(tool) not in (None, "read")

    def call(self, name: str, arguments: Mapping[str, Any], channel: Channel) -> Reply:
        def plan(caller: Caller) -> _Plan:
            if self.config.compact and name == compact.find_tools.name:
                bound = compact.find_tools.signature.bind(arguments)
                tools = [registered.item for registered in self.registry.tools(caller)]
                return _Plan(
                    name, "read", lambda _: compact.find_tools.function((tools, self.define), **bound)
                )
            if self.config.compact and name in compact.CALLERS:
                registered, given = compact.unwrap(name, arguments, self.registry, caller)
            else:
                registered, given = self.registry.tool(name, caller), arguments
            return self._plan(registered, given, registered.item.tier)

        return self._serve(name, plan, channel)

    def get_prompt(self, name: str, arguments: Mapping[str, Any], channel: Channel) -> Reply:
        return self._serve(name, lambda _: self._plan(self._prompt(name), arguments, "read"), channel)

    def read_resource(self, uri: str, channel: Channel) -> Reply:
        def plan(_: Caller) -> _Plan:
            registered, arguments = self.find_resource(uri)
            planned = self._plan(registered, arguments, "read")

            def read(call: Call) -> Any:
                result = planned.work(call)
                return (
                    Embedded(uri, result, registered.item.mime_type) if isinstance(result, bytes) else result
                )

            return planned._replace(work=read, page_size=0)

        return self._serve(uri, plan, channel)

    def complete(self, target: str, argument: str, typed: str, channel: Channel) -> Reply:
        """Candidates for an argument of the prompt or resource template named `target`."""

        def work(_: Call) -> list[str]:
            registered: Registered[Any] = self.registry.resources.get(target) or self._prompt(target)
            parameter = registered.item.signature.parameters.get(argument)
            if parameter and parameter.complete:
                return list(parameter.complete(self.lifecycle.get(registered.pack), typed))[:101]
            choices = parameter.schema.get("enum", []) if parameter else []
            return [choice for choice in choices if choice.casefold().startswith(typed.casefold())]

        return self._serve(target, lambda _: _Plan(target, "read", work), channel)

    def run(self, name: str, tier: Tier, work: Callable[[Call], Any], channel: Channel) -> Reply:
        """Run work that is no tool, such as a command's, as a call. Its result is not budgeted."""
        results: list[Any] = []

        def plan(caller: Caller) -> _Plan:
            if not caller.reaches(tier):
                raise ReadOnly(f"{name} needs the {tier} tier, and the tier is set to {caller.tier}.")
            return _Plan(name, tier, lambda call: results.append(work(call)))

        reply = self._serve(name, plan, channel)
        return reply if reply.error else replace(reply, data=results[0])

    def state(self, pack: str) -> Any:
        if all(each.name != pack for each in self.registry.packs):
            raise NotConfigured(
                f"The pack {pack} is not being served.", suggestion="Add it to the packs setting."
            )
        return self.lifecycle.get(pack)

    def find_resource(self, uri: str) -> tuple[Registered[Resource], dict[str, str]]:
        for registered in sorted(self.registry.resources.values(), key=lambda each: each.item.is_template):
            if (arguments := registered.item.match(uri)) is not None:
                return registered, arguments
        raise NotFound(
            f"There is no resource {uri[:200]!r}.", did_you_mean=near(uri, self.registry.resources)
        )

    def _prompt(self, name: str) -> Registered[Any]:
        if name not in self.registry.prompts:
            raise NotFound(
                f"There is no prompt {name[:200]!r}.", did_you_mean=near(name, self.registry.prompts)
            )
        return self.registry.prompts[name]

    def _plan(self, registered: Registered[Any], arguments: Mapping[str, Any], tier: Tier) -> _Plan:
        declared: Declared = registered.item
        bound = declared.signature.bind(arguments, writes=tier != "read")

        def work(call: Call, **smaller_page: int) -> Any:
            result = declared.function(self.lifecycle.get(registered.pack), **bound | smaller_page)
            return call._channel.run_async(result) if inspect.iscoroutine(result) else result

        parameters = declared.signature.parameters
        is_paged_read = tier == "read" and {"limit", "offset"} <= parameters.keys()
        page_size = bound.get("limit", parameters["limit"].default) if is_paged_read else 0
        return _Plan(declared.name, tier, work, page_size, arguments)

    def _serve(self, asked: str, plan: Callable[[Caller], _Plan], channel: Channel) -> Reply:
        caller, project = self.caller(channel.caller), self.sources.project
        limit = ReplyLimit.of(self.config.reply_limit, channel.client)
        try:
            name, tier, work, page_size, arguments = _checked(asked, plan, caller)
            call = Call(
                name,
                tier,
                caller,
                project,
                arguments,
                channel,
                _scoped_folders=cache(self._scoped_folders) if caller.scopes else dict,
                _storage=self.storage,
            )
            if self.storage:
                work = partial(self.storage.after_catching_up, work)
            with running(call):
                return within_limit(self._interception.run, work, call, self.budget(), limit, page_size)
        except BaseException as error:  # noqa: BLE001 (a Rust extension's panic is no Exception)
            return refusal(as_refusal(error, asked), self.budget(), limit.size if limit else None)

    def _scoped_folders(self) -> dict[Path, bool]:
        """A folder is visible if any pack lets the caller see it."""
        folders: dict[Path, bool] = {}
        for answer in self.lifecycle.ask("kernel_scoped_folders", {}, None):
            if answer.error:  # without its answer, nothing is known to be safe to show
                raise answer.error
            folders |= {path: seen or folders.get(path, False) for path, seen in (answer.value or {}).items()}
        return folders

    def budget(self) -> Budget:
        config = self.config
        return Budget(config.body_chunk_default, config.body_chunk_max, config.body_response_budget)
