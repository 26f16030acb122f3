"""A pack with one tool for each thing that the kernel must handle."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import click
from pydantic import BaseModel, Field, SecretStr

from kernel import (
    Alias,
    Body,
    Bulk,
    Complete,
    Env,
    Flag,
    KernelError,
    NotFound,
    UserOnly,
    current_call,
    hookimpl,
    pass_console,
    prompt,
    resource,
    tool,
)
from kernel.kit.frontmatter import Document
from kernel.kit.writes import record_remote, transaction

print("sample: printed on import")


class Settings(BaseModel):
    folder: Annotated[Path, Flag("--sample-dir"), Env("SAMPLE_DIR")] = Field(
        Path("pages"), description="Pages."
    )
    size: Annotated[int, Flag("--sample-size"), Env("SAMPLE_SIZE")] = Field(1, description="A number.")
    extra: Annotated[list[Path], Flag("--sample-extra")] = Field([], description="More folders.")
    url: Annotated[str, UserOnly()] = Field("", description="An address.")
    token: Annotated[SecretStr | None, Env("SAMPLE_TOKEN")] = Field(None, description="A secret.")


class Page(BaseModel):
    name: str
    body: str = ""


@tool(tier="read", aliases=["repeat"], common=True)
def echo(
    _,
    text: Annotated[str, "Any text.", Alias("words")] = "",
    count: Annotated[int, Field(ge=0)] = 1,
    tags: list[str] | None = None,
    colour: Literal["red", "green"] = "red",
    loud: bool = False,
    page: Page | None = None,
):
    """Give the arguments back."""
    return {"text": text, "count": count, "tags": tags, "colour": colour, "loud": loud, "page": page}


@tool(tier="read")
def settings(state):
    """Give the settings back."""
    return state.model_dump(exclude={"token"})


@tool(tier="read")
def whoami(_):
    """Give the caller back."""
    caller = current_call().caller
    return {"name": caller.name, "tier": caller.tier, "sees_b": caller.allows("shelf", "b")}


@tool(tier="read")
def bodies(_, lengths: list[int], offset: int = 0, limit: int | None = None):
    """Give a body of each length, at most {body_chunk_max} characters of each."""
    return {"entries": [{"id": n, "body": Body("é" * size, offset, limit)} for n, size in enumerate(lengths)]}


@tool(tier="read")
def slow(_, seconds: float, mark: str = "", begun: str = ""):
    """Work for a while, with progress. Leaves the file `begun` first, and `mark` when it stops for any reason."""
    if begun:
        Path(begun).touch()
    try:
        for step in range(int(seconds * 20)):
            current_call().progress(step, seconds * 20)
            time.sleep(0.05)
    finally:
        if mark:
            Path(mark).write_text("cancelled" if current_call().cancelled else "finished")
    return "done"


@tool(tier="read")
async def slow_async(_, seconds: float, mark: str = ""):
    """Wait on the loop."""
    try:
        current_call().progress(1, 2)
        await asyncio.sleep(seconds)
    except asyncio.CancelledError:
        Path(mark).write_text("cancelled")
        raise
    return current_call().name


@tool(tier="read")
def noisy(_):
    """Print in every way that there is."""
    print("unflushed", end="")
    sys.__stdout__.write("the first stdout\n")
    os.write(1, b"the descriptor\n")
    subprocess.run([sys.executable, "-c", "import sys; print('a child', sys.stdin.read())"], check=True)
    return {"ok": True}


@tool(tier="read")
def crash(_, how: Literal["error", "exit", "panic"] = "error"):
    """Fail as a bug would."""
    raise {"error": RuntimeError, "exit": SystemExit, "panic": BaseException}[how]("private detail")


@tool(tier="write", destructive=True, idempotent=True)
def put(state, pages: Bulk[Page]):
    """Write pages. An empty body deletes one."""
    with transaction(state.folder) as files:
        for page in pages:
            if isinstance(page, Page):
                files.write(page.name, page.body.encode()) if page.body else files.delete(page.name)
    return {"results": [each.to_dict() if isinstance(each, KernelError) else "ok" for each in pages]}


@tool(tier="write", destructive=True, idempotent=True)
def set_fields(state, /, name: str, body: str | None = None, **fields: Any):
    """Set frontmatter keys of a page."""
    with transaction(state.folder) as files:
        document = Document.parse(files.read(name) or b"").with_fields(fields)
        files.write(name, (document if body is None else document.with_body(body)).to_bytes())
    return {"set": list(fields)}


@tool(tier="admin", destructive=False, idempotent=False, open_world=True)
def publish(_):
    """Stand for a commit on a remote."""
    record_remote("Commit abc123 on the remote.", "git revert abc123")
    return "published"


@prompt()
def read_aloud(
    _, size: Annotated[int, Complete(lambda _, typed: [typed + "0"])], colour: Literal["red", "green"] = "red"
):
    """Attach a body."""
    return f"Read this in {colour}.", {"body": "x" * size}


@resource("sample://pages/{name}")
def one_page(_, name: str):
    """A long page."""
    if name == "missing":
        raise NotFound("No such page.")
    return {"name": name, "body": "x" * 30_000}


@click.command()
@pass_console
def sample(console):
    """Show the settings."""
    console.show(console.call("settings"))


@hookimpl
def kernel_settings():
    return Settings


@hookimpl
def kernel_tools():
    return [echo, settings, whoami, bodies, slow, slow_async, noisy, crash, put, set_fields, publish]


@hookimpl
def kernel_prompts():
    return [read_aloud]


@hookimpl
def kernel_resources():
    return [one_page]


@hookimpl
def kernel_commands():
    return [sample]


@hookimpl
def kernel_scopes():
    return {"shelf": "A shelf that the token may see."}


@hookimpl
def kernel_instructions():
    return "Use echo to hear yourself."
