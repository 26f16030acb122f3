"""`kernel hook`: answer one event of an agent's client. Whatever fails, it prints JSON and exits with 0."""

import gc
import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import click

from kernel.cli.clients import reminders
from kernel.cli.clients.events import Message
from kernel.cli.options import HostCommand, build_host
from kernel.cli.streams import take_stdio
from kernel.declare import ClientEvent
from kernel.errors import Busy, KernelError, ValidationFailed, as_refusal
from kernel.pipeline.calls import Channel
from kernel.pipeline.host import Host
from kernel.pipeline.session import Session

MAX_INPUT_BYTES = 64 * 1024 * 1024
GIVE_UP_SECONDS = 6
"""Under the 10 s after which the clients are told to stop the hook."""
_OPEN_SECONDS = 3
"""For a warm index to load, on a busy machine."""
_BUILD_SECONDS, _FEW_STEPS = 0.7, 20
_EDIT_SECONDS, _LEAST_SECONDS = 0.9, 0.45
"""Seconds of processor time, so that what an agent is told does not depend on how busy the machine is."""
_ROOM_FOR_PACKS = 2_000


class _Command(HostCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        gc.disable()  # the process is over before its garbage matters
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:  # its status is 2, which a client takes for "block this edit"
            click.echo(f"kernel hook: {error.format_message()}", err=True)
            click.echo("{}")
            ctx.exit(0)


@click.command("hook", cls=_Command)
@click.pass_context
def command(context: click.Context) -> None:
    """Answer the event on stdin, for a hook of Claude Code, Codex, Gemini CLI or Cursor. `init` sets them up."""
    source, sink = take_stdio()
    answers: list[dict[str, Any]] = []

    def work() -> None:
        try:
            message = _read(b"" if source.isatty() else source.read(MAX_INPUT_BYTES + 1))
            if message.is_wanted:
                context.meta["kernel.root"] = message.root(context.meta.get("kernel.root"))
                answers.append(message.answer(_respond(build_host(context), message)))
        except BaseException as error:  # noqa: BLE001
            _report(as_refusal(error, "kernel hook"))

    if not _finishes_within(work, GIVE_UP_SECONDS):
        _report(f"There was no answer within {GIVE_UP_SECONDS} s.")
    try:
        sink.write(json.dumps(answers[0] if answers else {}).encode() + b"\n")
        sink.flush()
    finally:
        _exit_now()


def _read(data: bytes) -> Message:
    if len(data) > MAX_INPUT_BYTES:
        raise ValidationFailed(f"The event is over {MAX_INPUT_BYTES:,} bytes.")
    try:
        event = json.loads(data.decode(json.detect_encoding(data), "replace"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise ValidationFailed(
            "The input is not a JSON object.", suggestion="A client sends its event on stdin."
        )
    return Message(event)


def _respond(host: Host, message: Message) -> str:
    project, packs = host.sources.project, host.lifecycle.hurry()
    event = message.event(project.root)
    if message.clears_context:
        reminders.Conversation(project, event.conversation).forget()
    session = _session(host, math.inf)
    extra = reminders.fitted(session.run(lambda _: _ask_packs(host, event), name="hook"), _ROOM_FOR_PACKS)
    if not (event.kind == "start" or event.paths):
        return ""
    conversation = reminders.Conversation(project, event.conversation)
    room = reminders.MAX_BYTES - reminders.size(extra) - 1
    if event.paths:
        # Edits are many. In a very large repository, a pack answers without its index.
        session.run(lambda _: _open_packs(host, packs), name="hook")
        session = _session(host, max(_EDIT_SECONDS, time.process_time() + _LEAST_SECONDS))
        text = reminders.at_edit(session, event.paths, conversation, room)
    elif message.is_from_cursor and not conversation.record("start"):  # it runs Claude Code's hooks too
        return ""
    else:
        conversation.remove_old_ones()
        text = reminders.at_start(session, room)
    return "\n".join(filter(None, [reminders.fitted(text, room), extra]))


def _ask_packs(host: Host, event: ClientEvent) -> str:
    answers = host.lifecycle.ask("kernel_client_event", {"event": event}, _OPEN_SECONDS)
    for answer in answers:
        if answer.error:
            _report(f"{answer.pack}: {answer.error}")
    return "\n".join(each.value for each in answers if each.value and isinstance(each.value, str))


def _open_packs(host: Host, names: list[str]) -> None:
    host.lifecycle.warm()
    for name in names:
        with suppress(KernelError):  # the brief names it
            host.state(name)


def _session(host: Host, deadline: float) -> Session:
    """Its calls wait for a warm index and a few changed files, but not for a build, nor past `deadline`."""

    def report(done: float, total: float | None, message: str | None) -> None:
        spent = time.process_time()
        # A count with no total is that of a wait for another server's build.
        is_building = (total - done > _FEW_STEPS and spent > _BUILD_SECONDS) if total else done > 0
        if is_building:
            raise Busy("Its index is not built yet.", suggestion="A call to project_brief builds it.")
        if spent > deadline:
            raise Busy(
                "Its index is too large to load at each edit.", suggestion="project_brief has the rest."
            )

    return Session(host, Channel(report=report, open_timeout=_OPEN_SECONDS), None)


def _finishes_within(work: Callable[[], object], seconds: float) -> bool:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(seconds)
    return not thread.is_alive()


def _report(problem: object) -> None:
    click.echo(f"kernel hook: {problem}", err=True)


def _exit_now() -> NoReturn:
    """Exit at once, and stop any git that is still running. Indexes and writes are safe against a kill."""
    try:
        _end_children()
        sys.stderr.flush()
    finally:
        os._exit(0)


def _end_children() -> None:
    if sys.platform != "win32":
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:  # there is none, as usual
            return
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()  # git removes its lock files on this signal
