"""Put our entry into one client's file, or take it out. Its hooks follow it.

An entry starts `kernel mcp` or names a team server. Whatever else the user has put in it stays. An entry of our name
that is another program's is replaced only with `--force`.
"""

import os
import shlex
from pathlib import Path
from typing import Any

from kernel.cli.clients.config_file import ConfigFile
from kernel.cli.clients.entry_hooks import set_hooks
from kernel.cli.clients.entry_options import new_options, options_of, variables_of
from kernel.cli.clients.hooks_file import HooksFile
from kernel.cli.clients.job import Job, Report, failed, status_of
from kernel.cli.clients.known import Client, Entry
from kernel.cli.clients.launch import USER_FOLDERS, Launch, from_root
from kernel.cli.clients.remote import address_of, is_team_entry, team_entry, without_address
from kernel.errors import Conflict, KernelError, ValidationFailed
from kernel.kit.files import inside
from kernel.kit.paging import without_unset

_LOCAL_HOOKS = "The project's hooks still read the files here, not the server's. --remove takes them out."


def set_up(client: Client, job: Job) -> list[Report]:
    """A report on the entry, and one on the hooks if there is anything to say of them."""
    path = client.file(job.root, job.project)
    report: Report = {"client": client.name, "location": str(path or "")}
    try:
        if path is None:
            raise ValidationFailed(
                f"{client.name} has no project configuration.",
                suggestion=f"Run `kernel mcp-setup --client {client.name}`, without --project.",
            )
        file, notes = ConfigFile(inside(job.root, path) if job.project else path, client.key), list[str]()
        old = client.usual_form(file.entry)
        kept = _our_entry(old, job)
        new = _new_entry(client, job, kept, notes)
        if new != old and not job.dry_run:
            file.save(client.stored_form(new))
    except KernelError as error:
        hooks = [] if job.launch else set_hooks(client, job, None)  # a removal goes as far as it can
        return [failed(report, error), *hooks]
    # Only the command line is shown: a user's own env in the entry may hold secrets.
    was = (_command_line(kept) or address_of(kept)) if new != old else None
    status = status_of(new != old, old is not None, new is not None)
    report |= {"status": status, "runs": _command_line(new), "was": was, "notes": notes}
    if not (address := address_of(new)):
        return [without_unset(report), *set_hooks(client, job, new)]
    if job.project and is_from_init(client, job.root):
        notes.append(_LOCAL_HOOKS)
    return [without_unset(report | {"url": address})]


def _our_entry(old: Entry | None, job: Job) -> Entry:
    """What to build on: the old entry if it is ours, or nothing. Another program's is refused."""
    if old is None or is_ours(old) or is_team_entry(old, job.remote):
        return old or {}
    if job.force:
        return {}
    raise Conflict(
        f"Its entry named kernel {'points at another server' if address_of(old) else 'starts another program'}.",
        suggestion="Rename it, or use `kernel mcp-setup --force`.",
    )


def _new_entry(client: Client, job: Job, old: Entry, notes: list[str]) -> Entry | None:
    if not job.launch:
        return None
    if job.remote:
        return team_entry(client, job.remote, old, notes)
    if not address_of(old):
        return _program_entry(client, job, job.launch, old, notes)
    if job.keep_options:
        notes.append("The entry stays pointed at the team server.")
        return old
    return without_address(old) | _program_entry(client, job, job.launch, {}, notes)


def is_from_init(client: Client, root: Path) -> bool:
    """Whether the project has hooks of ours for this client, or an entry such as `kernel init` writes."""
    try:
        if client.hooks and HooksFile(inside(root, client.hooks.file), client.hooks).has_ours:
            return True
        path = client.file(root, True)
        entry = path and client.usual_form(ConfigFile(inside(root, path), client.key).entry)
    except KernelError:
        return False
    return bool(entry and is_ours(entry) and "--essential" in entry["args"])


def is_ours(entry: Entry) -> bool:
    """Whether the entry runs `kernel mcp`, directly or through a launcher."""
    args = entry.get("args")
    words = [str(word) for word in [entry.get("command"), *args]] if isinstance(args, list) else []
    if "mcp" not in words or Path(words[0]).stem in ("npx", "bunx", "pnpm", "node", "docker"):
        return False  # others have named their servers kernel too
    return any(Path(word).stem == "kernel" for word in words[: words.index("mcp")])


def _program_entry(client: Client, job: Job, launch: Launch, old: Entry, notes: list[str]) -> Entry:
    """`old` with our command, arguments and variables. Its other keys stay as they are."""
    command = launch.program[0]
    args = [*launch.program[1:], "mcp", *new_options(client, job, launch, old, notes)]
    if old and old["command"] == command and options_of({"args": args}) == options_of(old):
        args = old["args"]  # their order is no change
    entry = ({"type": client.type} if client.type else {}) | old | {"command": command, "args": args}
    if client.name == "vscode" and not job.project and any(client.marker.glob("profiles/*/")):
        notes.append("This is the default profile's file. With --project, every profile gets the entry.")
    env = _variables(job, launch, old)
    if launch.secrets:
        notes += _notes_on_secrets(client, job, launch)
        if client.reference:
            env = {name: client.reference % name for name in launch.secrets} | env
        elif client.name == "codex":
            entry["env_vars"] = list(dict.fromkeys([*old.get("env_vars", ()), *launch.secrets]))
    if env:
        entry["env"] = env
    elif old.get("env"):
        del entry["env"]
    return entry


def _variables(job: Job, launch: Launch, old: Entry) -> dict[str, Any]:
    env = variables_of(old) | launch.env
    if job.project:  # the file may have come from a colleague, with their folders
        env = {name: value for name, value in env.items() if name in launch.env or name not in USER_FOLDERS}
        env |= {name: from_root(env[name], job.root) for name in launch.env if name not in USER_FOLDERS}
    return env


def _notes_on_secrets(client: Client, job: Job, launch: Launch) -> list[str]:
    """What the user must still do, since a secret's value is never written into an entry."""
    if client.reference or client.name == "codex":
        unset = [name for name in launch.secrets if not os.environ.get(name)]
        return [f"Set {name} where the client starts. The entry holds only its name." for name in unset]
    own = job.host.sources.path_of("user")
    return [f"This client cannot forward {', '.join(launch.secrets)}. Put that setting in {own}."]


def _command_line(entry: Entry | None) -> str | None:
    if not entry or address_of(entry):
        return None
    return shlex.join(map(str, [entry["command"], *entry["args"]]))
