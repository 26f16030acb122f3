"""Open each pack once, in the background, hand out its state, and close it at the end."""

import contextvars
import inspect
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pluggy

from kernel.context import Answer, Context
from kernel.errors import Busy, Cancelled, KernelError, as_refusal
from kernel.packs.discovery import Pack, Packs
from kernel.pipeline.calls import Call, Caller, Channel, current_call, running
from kernel.settings.model import Config
from kernel.settings.sources import Sources

_CLOSING_SECONDS = 5
_CALL_AGAIN = "Call again; it carries on meanwhile."
_Progress = tuple[float, float | None, str | None]
_log = logging.getLogger(__name__)


@dataclass
class _Opening:
    done: threading.Event = field(default_factory=threading.Event)
    progress: _Progress = (0, None, None)
    warnings: list[str] = field(default_factory=list)
    state: Any = None
    error: KernelError | None = None
    stopping: threading.Event = field(default_factory=threading.Event)
    threads: list[threading.Thread] = field(default_factory=list)


class Lifecycle:
    def __init__(
        self, packs: Packs, served: list[Pack], sources: Sources, config: Config, user: Caller
    ) -> None:
        self._packs, self._sources, self._config, self._user = packs, sources, config, user
        self._served = {pack.name: pack for pack in served}
        self._openings: dict[str, _Opening] = {}
        self._exits: list[tuple[str, ExitStack]] = []
        self._chains: dict[str, pluggy.HookCaller] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._is_hurried = False

    def hurry(self) -> list[str]:
        """For `kernel hook`: stop serving each pack that has no instructions for this project.

        A pack that requires another, or that another requires, stays. Returns the names of those that stay.
        """
        self._is_hurried = True
        linked = {
            name for pack in self._served.values() if pack.requires for name in (pack.name, *pack.requires)
        }
        for pack in [each for each in self._served.values() if each.name not in linked]:
            if self._packs.has_instructions_by_project(pack) and not self.instructions(pack):
                del self._served[pack.name]
        return list(self._served)

    def warm(self) -> None:
        """Start to open every pack, without waiting."""
        for name in self._served:
            if name not in self._openings:
                self._start(name)

    def get(self, name: str) -> Any:
        """The pack's state. The running call waits for it, and passes on its progress and its warnings."""
        call, opening, began = current_call(), self._start(name), time.monotonic()
        while not opening.done.wait(0.1):
            done, total, message = opening.progress
            call.progress(done, total, message or f"Opening {name}")
            if call.open_timeout is not None and time.monotonic() - began > call.open_timeout:
                raise Busy(
                    f"{name} is still opening{_progress_text(opening.progress)}.", suggestion=_CALL_AGAIN
                )
        if opening.error:
            raise opening.error
        for warning in opening.warnings:
            call.warn(warning)
        return opening.state

    def ask(self, hook: str, arguments: Mapping[str, Any], timeout: float | None) -> list[Answer]:
        asked = [pack for pack in self._served.values() if self._packs.implementation(pack, hook)]
        if timeout is None:
            return [self._answer(pack, hook, arguments, []) for pack in asked]
        call, over = current_call(), threading.Event()
        answers: dict[str, Answer] = {}
        progress: dict[str, _Progress] = {}
        yielded: dict[str, list[Any]] = {pack.name: [] for pack in asked}

        def collect(pack: Pack) -> None:
            def report(done: float, total: float | None, message: str | None) -> None:
                progress[pack.name] = done, total, message
                if call._channel.report and not over.is_set():
                    call._channel.report(done, total, message)

            with running(replace(call, _channel=replace(call._channel, report=report))):
                answers[pack.name] = self._answer(pack, hook, arguments, yielded[pack.name])

        def late(pack: Pack) -> Answer:
            status = _progress_text(progress.get(pack.name, (0, None, None)))
            message = f"It did not answer within {timeout:g} s{status}."
            error = Busy(message, suggestion=_CALL_AGAIN if status else "Call again.")
            return Answer(pack.name, yielded[pack.name].copy() or None, error)

        threads = [
            threading.Thread(target=contextvars.copy_context().run, args=(collect, pack), daemon=True)
            for pack in asked
        ]
        for thread in threads:
            thread.start()
        _wait_for(threads, timeout, progress)
        over.set()
        return [answers.get(pack.name) or late(pack) for pack in asked]

    def instructions(self, pack: Pack) -> str:
        """The pack's instructions for this project. They are asked for before it opens."""
        if not self._packs.has_instructions_by_project(pack):
            return pack.instructions
        try:
            context = self._context(pack, _Opening())
            return inspect.cleandoc(self._packs.ask(pack, "kernel_instructions", context=context) or "")
        except (Exception, SystemExit) as error:  # noqa: BLE001
            _log.warning("%s adds no instructions. %s", pack.name, as_refusal(error, "kernel_instructions"))
            return ""

    def ask_before_opening(self, hook: str) -> dict[str, Any]:
        """The packs' answers to a hook that takes a context, by pack. None is left out, and an error is raised."""
        answers = {
            pack.name: self._packs.ask(pack, hook, context=self._context(pack, _Opening()))
            for pack in self._served.values()
            if self._packs.implementation(pack, hook)
        }
        return {name: answer for name, answer in answers.items() if answer is not None}

    def call_hook(self, hook: str, arguments: Mapping[str, Any]) -> Any:
        """Call a hook as one pluggy chain over the served packs."""
        if hook not in self._chains:
            unserved = [pack.plugin for pack in self._packs.loaded() if pack.name not in self._served]
            self._chains[hook] = self._packs.manager.subset_hook_caller(hook, unserved)
        return self._chains[hook](**arguments)

    def intercept(self, plugin: object) -> None:
        """Add the kernel's own implementations of the hooks that run as chains."""
        self._packs.manager.register(plugin)

    def close(self) -> None:
        self._stopping.set()
        deadline, openings = time.monotonic() + _CLOSING_SECONDS, list(self._openings.values())
        for opening in openings:
            opening.stopping.set()
        for opening in openings:
            opening.done.wait(max(deadline - time.monotonic(), 0))
            for thread in opening.threads:
                thread.join(max(deadline - time.monotonic(), 0))
        while self._exits:
            name, stack = self._exits.pop()
            try:
                stack.close()
            except BaseException as error:  # noqa: BLE001
                as_refusal(error, f"Closing {name}")

    def _answer(self, pack: Pack, hook: str, arguments: Mapping[str, Any], yielded: list[Any]) -> Answer:
        try:
            spec = getattr(self._packs.manager.hook, hook).spec
            if spec and "state" in spec.argnames:
                arguments = {**arguments, "state": self.get(pack.name)}
            value = self._packs.ask(pack, hook, **arguments)
            if not inspect.isgenerator(value):
                return Answer(pack.name, value)
            for item in value:
                yielded.append(item)  # one by one, for a caller that stops waiting
            return Answer(pack.name, yielded)
        except BaseException as error:  # noqa: BLE001
            return Answer(pack.name, error=as_refusal(error, f"{hook} of {pack.name}"))

    def _start(self, name: str) -> _Opening:
        with self._lock:
            opening = self._openings.get(name)
            # A failure is not kept: the folder or setting that was missing may be there by now.
            if opening is None or opening.error:
                if self._stopping.is_set():
                    raise Cancelled("The server is stopping.")
                opening = _Opening()
                threading.Thread(target=self._open, args=(self._served[name], opening), daemon=True).start()
                self._openings[name] = opening  # only now, or calls would wait for a thread that never began
            return opening

    def _open(self, pack: Pack, opening: _Opening) -> None:
        def report(done: float, total: float | None, message: str | None) -> None:
            opening.progress = (done, total, message)

        channel = Channel(report=report, cancelled=opening.stopping)
        call = Call(
            f"Opening {pack.name}", "read", self._user, self._sources.project, {}, channel, opening.warnings
        )
        try:
            with running(call):
                opening.state = self._enter(pack, opening)
        except BaseException as error:  # noqa: BLE001
            opening.error = as_refusal(error, call.name)
            opening.stopping.set()
        finally:
            opening.done.set()

    def _spawn(
        self, pack: Pack, opening: _Opening, work: Callable[[], object], name: str
    ) -> threading.Thread:
        channel = Channel(cancelled=opening.stopping)
        call = Call(f"{pack.name}: {name}", "read", self._user, self._sources.project, {}, channel)

        def run() -> None:
            try:
                with running(call):
                    work()
            except Cancelled:
                pass
            except KernelError as error:
                _log.warning("%s stopped. %s", call.name, error)
            except BaseException as error:  # noqa: BLE001
                as_refusal(error, call.name)

        thread = threading.Thread(target=run, name=call.name, daemon=True)
        with self._lock:
            thread.start()
            opening.threads = [*(each for each in opening.threads if each.is_alive()), thread]
        return thread

    def _context(self, pack: Pack, opening: _Opening) -> Context:
        settings, origins = self._sources.resolve(pack.name, pack.settings)
        project = self._sources.project
        return Context(
            root=project.root,
            settings=settings,
            origins=origins,
            tier=self._config.tier,
            cache_dir=project.cache_dir / pack.name,
            data_dir=project.data_dir / pack.name,
            body_chunk=self._config.body_chunk_default,
            _required={},
            _lifecycle=self,
            _spawn=partial(self._spawn, pack, opening),
            is_hurried=self._is_hurried,
            database=self._config.database.get_secret_value() if self._config.database else None,
        )

    def _enter(self, pack: Pack, opening: _Opening) -> Any:
        context = replace(self._context(pack, opening), _required={n: self.get(n) for n in pack.requires})
        opened = self._packs.ask(pack, "kernel_open", context=context)
        if opened is None:
            return context.settings
        stack = ExitStack()
        state = stack.enter_context(_managed(opened) if inspect.isgenerator(opened) else opened)
        self._exits.append((pack.name, stack))
        return state


def _wait_for(threads: list[threading.Thread], timeout: float, progress: dict[str, _Progress]) -> None:
    # A command's process ends after this call, and a half-built index would be lost. So it waits while there
    # is progress.
    is_command = current_call().open_timeout is None
    deadline, seen = time.monotonic() + timeout, dict(progress)
    for thread in threads:
        while thread.is_alive() and (left := deadline - time.monotonic()) > 0:
            thread.join(min(left, 0.1))
            if is_command and progress != seen:
                deadline, seen = time.monotonic() + timeout, dict(progress)


def _progress_text(progress: _Progress) -> str:
    done, total, message = progress
    return f" ({message or 'progress'}: {done:,.0f} of {total:,.0f})" if total else ""


@contextmanager
def _managed(generator: Iterator[Any]) -> Iterator[Any]:
    yield from generator
