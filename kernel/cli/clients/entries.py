"""Put our entry and our hooks into one client's files, or take them out."""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernel.cli.clients.config_file import ConfigFile
from kernel.cli.clients.hooks_file import HooksFile
from kernel.cli.clients.known import Client, Entry
from kernel.cli.clients.launch import USER_FOLDERS, Launch, from_root
from kernel.cli.clients.remote import Remote, address_of, is_team_entry, team_entry, without_address
from kernel.errors import Conflict, KernelError, ValidationFailed
from kernel.kit.files import inside
from kernel.kit.git import Checkout
from kernel.kit.paging import without_unset
from kernel.pipeline.calls import TIERS, Caller, Tier, lower_tier
from kernel.pipeline.host import Host
from kernel.settings.model import Config

Report = dict[str, Any]
_FILTERS = ("--tools", "--exclude-tools")
_LISTING_FLAGS = ("--compact", "--essential")
_LOCAL_HOOKS = "The project's hooks still read the files here, not the server's. --remove takes them out."


@dataclass(frozen=True)
class Job:
    host: Host
    launch: Launch | None
    """None to remove the entry and the hooks."""
    project: bool
    dry_run: bool
    force: bool = False
    add_hooks: bool = False
    """Hooks that exist already are updated to match the entry, even if this is false."""
    keep_options: bool = False
    """Whether an option that the entry has stays without being given again."""
    remote: Remote | None = None
    """The team server that the entry names instead of a program."""

    @property
    def root(self) -> Path:
        return self.host.sources.project.root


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
        return [_failed(report, error), *([] if job.launch else _set_hooks(client, job, None))]
    # Only the command line is shown: a user's own env in the entry may hold secrets.
    was = (_command_line(kept) or address_of(kept)) if new != old else None
    status = _status(new != old, old is not None, new is not None)
    report |= {"status": status, "runs": _command_line(new), "was": was, "notes": notes}
    if address := address_of(new):
        report |= {"url": address}
        notes += [_LOCAL_HOOKS] if job.project and is_from_init(client, job.root) else []
    return [without_unset(report), *([] if address else _set_hooks(client, job, new))]


def _our_entry(old: Entry | None, job: Job) -> Entry:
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
        return _entry(client, job, job.launch, old, notes)
    if job.keep_options:
        notes.append("The entry stays pointed at the team server.")
        return old
    return without_address(old) | _entry(client, job, job.launch, {}, notes)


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
    args = entry.get("args")
    words = [str(word) for word in [entry.get("command"), *args]] if isinstance(args, list) else []
    if "mcp" not in words or Path(words[0]).stem in ("npx", "bunx", "pnpm", "node", "docker"):
        return False  # others have named their servers kernel too
    return any(Path(word).stem == "kernel" for word in words[: words.index("mcp")])


def _status(changed: bool, was_there: bool, is_there: bool) -> str:
    if not changed:
        return "unchanged"
    if not is_there:
        return "removed"
    return "changed" if was_there else "created"


def _failed(report: Report, error: KernelError) -> Report:
    return without_unset(report | {"status": "failed", "error": f"{error} The file was left as it is."})


def _entry(client: Client, job: Job, launch: Launch, old: Entry, notes: list[str]) -> Entry:
    host = job.host
    args = [*launch.program[1:], "mcp", *_options(client, job, launch, old, notes)]
    if old and old["command"] == launch.program[0] and _options_of({"args": args}) == _options_of(old):
        args = old["args"]  # their order is no change
    entry = (
        ({"type": client.type} if client.type else {}) | old | {"command": launch.program[0], "args": args}
    )
    env = (old["env"] if isinstance(old.get("env"), dict) else {}) | launch.env
    if job.project:  # the file may have come from a colleague, with their folders
        env = {name: value for name, value in env.items() if name in launch.env or name not in USER_FOLDERS}
        env |= {name: from_root(env[name], job.root) for name in launch.env if name not in USER_FOLDERS}
    if client.name == "vscode" and not job.project and any(client.marker.glob("profiles/*/")):
        notes.append("This is the default profile's file. With --project, every profile gets the entry.")
    if client.reference:
        env = {name: client.reference % name for name in launch.secrets} | env
    elif client.name == "codex" and launch.secrets:
        entry["env_vars"] = list(dict.fromkeys([*old.get("env_vars", ()), *launch.secrets]))
    elif launch.secrets:
        own = host.sources.path_of("user")
        notes.append(f"This client cannot forward {', '.join(launch.secrets)}. Put that setting in {own}.")
    if client.reference or client.name == "codex":
        unset = [name for name in launch.secrets if not os.environ.get(name)]
        notes += [f"Set {name} where the client starts. The entry holds only its name." for name in unset]
    if old.get("env") and not env:
        del entry["env"]
    return entry | ({"env": env} if env else {})


def _options(client: Client, job: Job, launch: Launch, old: Entry, notes: list[str]) -> list[str]:
    host, before = job.host, _options_of(old)
    tier, options = _tier(host, before, old), [*launch.options]
    # Running this again must never widen what someone chose before.
    lasting = before if job.keep_options else (*_FILTERS, "--essential")
    kept = [
        flag for flag in lasting if flag in before and flag not in ("--tier", "--root", "--compact", *options)
    ]
    options += _words({flag: before[flag] for flag in kept})
    if kept and job.keep_options:
        notes.append(f"The entry keeps {', '.join(kept)}. This run was not given that, and did not use it.")
    if job.project:
        options = [from_root(word, job.root) for word in options]
    count = len(host.registry.tools(Caller("", tier)))
    if client.tool_cap and count > client.tool_cap and not (host.config.compact or "--essential" in options):
        options.append("--compact")
        notes.append(
            f"Compact mode is on, because {count} tools are past this client's cap of {client.tool_cap}."
        )
    if dropped := [flag for flag in before if flag not in ("--tier", "--root", *options)]:
        notes.append(f"The entry no longer has {', '.join(dropped)}. To keep an option, give it again.")
    return ["--tier", tier, *_root_option(client, job), *options]


def _words(options: dict[str, list[str]]) -> list[str]:
    pairs = (
        [word for value in values for word in (flag, value)] or [flag] for flag, values in options.items()
    )
    return [word for words in pairs for word in words]


def _root_option(client: Client, job: Job) -> list[str]:
    """A project's entry names no checkout, so that it serves whichever worktree the client has open."""
    if not job.project:
        return ["--root", str(job.root)]
    if client.root:
        return ["--root", client.root]
    return ["--root", "."] if _below_top(job.root) else []


def _below_top(root: Path) -> str:
    checkout = Checkout.find(root)
    return "/".join(root.relative_to(checkout.top).parts) if checkout else ""


def _options_of(entry: Entry) -> dict[str, list[str]]:
    words = [str(word) for word in entry.get("args", ["mcp"])]
    options: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words[words.index("mcp") + 1 :]:
        flag, _, value = word.partition("=") if word.startswith("--") else ("", "", word)
        values = options.setdefault(flag, []) if flag else values
        values += filter(None, [value])
    return options


def _tier(host: Host, before: dict[str, list[str]], old: Entry) -> Tier:
    """The one given with --tier. Without it, the entry's own, unless the settings now allow less."""
    env = old["env"] if isinstance(old.get("env"), dict) else {}
    written = str((before.get("--tier") or [env.get("KERNEL_TIER", "")])[-1]).lower()
    if "tier" in host.sources.flags.get("", {}) or not written:
        return host.config.tier
    kept = next((each for each in TIERS if each == written), TIERS[0])
    is_set = any(host.sources.candidates("", "tier", Config.model_fields["tier"]))
    return lower_tier(kept, host.config.tier) if is_set else kept


def _command_line(entry: Entry | None) -> str | None:
    return (
        shlex.join(map(str, [entry["command"], *entry["args"]])) if entry and not address_of(entry) else None
    )


def _set_hooks(client: Client, job: Job, entry: Entry | None) -> list[Report]:
    if not (client.hooks and job.project):
        return []
    report: Report = {"client": client.name, "part": "hooks", "location": str(job.root / client.hooks.file)}
    try:
        file = HooksFile(inside(job.root, client.hooks.file), client.hooks)
        if not (job.add_hooks or file.has_ours):
            return []
        command = _hook_command(job, job.launch, entry) if job.launch and entry else None
        status = _status(file.set(command, dry_run=job.dry_run), file.has_ours, bool(command))
    except KernelError as error:
        return [_failed(report, error)] if job.add_hooks or not job.launch else []
    return [without_unset(report | {"status": status, "runs": command})]


def _hook_command(job: Job, launch: Launch, entry: Entry) -> str:
    """A shell's line that gives `kernel hook` the entry's settings, so that both use the same files and indexes."""
    words = [*launch.program, "hook"]
    if below := _below_top(job.root):
        words += ["--root", below]
    for flag, values in _options_of(entry).items():
        if flag not in ("--root", *_LISTING_FLAGS) and (flag != "--tier" or values == ["read"]):
            words += _words({flag: values})
    if sys.platform == "win32":  # its shells share no way to set a variable
        return subprocess.list2cmdline([word.replace("\\", "/") for word in words])
    # The entry's other variables are the user's own, and may be secrets.
    names = [name for name in entry.get("env", ()) if name in launch.settings]
    variables = [f"{name}={entry['env'][name]}" for name in names]
    return shlex.join([*(["env", *variables] if variables else []), *words])
