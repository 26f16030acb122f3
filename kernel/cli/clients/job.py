"""What one run of `kernel mcp-setup` or `kernel init` is to do to each client, and its reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernel.cli.clients.launch import Launch
from kernel.cli.clients.remote import Remote
from kernel.errors import KernelError
from kernel.kit.git import Checkout
from kernel.kit.paging import without_unset
from kernel.pipeline.host import Host

Report = dict[str, Any]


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

    @property
    def subfolder(self) -> str:
        """The root's path from the top of its checkout. Empty at the top, and outside git."""
        checkout = Checkout.find(self.root)
        return "/".join(self.root.relative_to(checkout.top).parts) if checkout else ""


def status_of(changed: bool, was_there: bool, is_there: bool) -> str:
    if not changed:
        return "unchanged"
    if not is_there:
        return "removed"
    return "changed" if was_there else "created"


def failed(report: Report, error: KernelError) -> Report:
    return without_unset(report | {"status": "failed", "error": f"{error} The file was left as it is."})
