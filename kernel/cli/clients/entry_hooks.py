"""Keep a project's hooks in step with its entry.

`kernel hook` gets the entry's settings, so that both use the same files and indexes. Hooks are added only on request,
but those that exist are always updated or removed with the entry.
"""

import shlex
import subprocess
import sys

from kernel.cli.clients.entry_options import as_words, options_of
from kernel.cli.clients.hooks_file import HooksFile
from kernel.cli.clients.job import Job, Report, failed, status_of
from kernel.cli.clients.known import Client, Entry
from kernel.cli.clients.launch import Launch
from kernel.errors import KernelError
from kernel.kit.files import inside
from kernel.kit.paging import without_unset

_NOT_FOR_A_HOOK = ("--root", "--compact", "--essential")


def set_hooks(client: Client, job: Job, entry: Entry | None) -> list[Report]:
    """A report, if there is anything to say. Without an entry, the hooks are removed."""
    if not (client.hooks and job.project):
        return []
    report: Report = {"client": client.name, "part": "hooks", "location": str(job.root / client.hooks.file)}
    try:
        file = HooksFile(inside(job.root, client.hooks.file), client.hooks)
        if not (job.add_hooks or file.has_ours):
            return []
        command = _command(job, job.launch, entry) if job.launch and entry else None
        changed = file.set(command, dry_run=job.dry_run)
        status = status_of(changed, file.has_ours, bool(command))
    except KernelError as error:
        was_asked_for = job.add_hooks or not job.launch
        return [failed(report, error)] if was_asked_for else []
    return [without_unset(report | {"status": status, "runs": command})]


def _command(job: Job, launch: Launch, entry: Entry) -> str:
    """A line for the shell."""
    options = {flag: values for flag, values in options_of(entry).items() if flag not in _NOT_FOR_A_HOOK}
    if options.get("--tier") != ["read"]:  # a hook does the same at every higher tier
        options.pop("--tier", None)
    root = ["--root", job.subfolder] if job.subfolder else []
    words = [*launch.program, "hook", *root, *as_words(options)]
    if sys.platform == "win32":  # its shells share no way to set a variable
        return subprocess.list2cmdline([word.replace("\\", "/") for word in words])
    # The entry's other variables are the user's own, and may be secrets.
    names = [name for name in entry.get("env", ()) if name in launch.settings]
    variables = [f"{name}={entry['env'][name]}" for name in names]
    return shlex.join(["env", *variables, *words] if variables else words)
