"""What `ping` and `kernel doctor` say. Neither contacts GitHub."""

import os
import platform
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version

from kernel import KernelError, NotConfigured
from kernel.kit.text import listed
from kernel_berbotu.clone import local_branch
from kernel_berbotu.github.remote import find_remote
from kernel_berbotu.scanner import KINDS, Scan
from kernel_berbotu.settings import Kind
from kernel_berbotu.vault import Vault

_OVERDUE_SYNC_SECONDS = 24 * 60 * 60


def status(vault: Vault) -> str:
    lines = [
        f"berbotu-vault {version('mcp-kernel-berbotu-vault')} is alive.",
        f"vault: {vault.settings.path or 'not set'}",
        f"pid: {os.getpid()}",
        f"python: {platform.python_version()}",
    ]
    try:
        lines += [f"{kind}s: {_summary(vault.scan(kind))}" for kind in KINDS]
        lines.append(f"add_demo commits to: {_destination(vault)}")
    except KernelError as error:
        lines.append(str(error))
    return "\n".join(lines)


def problems(vault: Vault) -> Iterator[KernelError]:
    settings = vault.settings
    writes = settings.token or settings.local_commits
    if settings.path is None and not writes:
        return
    try:
        scans = {kind: vault.scan(kind) for kind in KINDS}
    except NotConfigured as error:
        yield error
        return
    for kind, scan in scans.items():
        if not scan.folders:
            yield vault.no_folder(kind)
        yield from _problems_in(vault, kind, scan)
    try:
        if writes:
            _destination(vault)
    except KernelError as error:
        yield error


def _summary(scan: Scan) -> str:
    unreadable = f", and {len(scan.skipped):,} that cannot be read" if scan.skipped else ""
    return f"{len(scan.records):,} in {listed(scan.folders, 5) or 'no folder'}{unreadable}"


def _destination(vault: Vault) -> str:
    if remote := find_remote(vault.settings, vault.folder):
        return f"{remote.repo}, {remote.branch or 'its default branch'}, through {remote.api_url}"
    return f"the local branch {local_branch(vault.folder, vault.settings.branch)}"


def _problems_in(vault: Vault, kind: Kind, scan: Scan) -> Iterator[KernelError]:
    for path, error in scan.skipped.items():
        yield KernelError(f"{path}: {error.message}", suggestion=error.suggestion or "Fix or remove it.")
    unknown_stages: dict[str, list[str]] = {}
    for record in scan.records:
        for warning in record.warnings:
            yield KernelError(f"{record.path}: {warning}", suggestion="Edit the file.")
        if record.stage not in vault.settings.stages(kind):
            unknown_stages.setdefault(record.stage, []).append(record.path)
    for stage, paths in unknown_stages.items():
        problem = f"The stage {stage!r} is not a known one" if stage else "No stage is given"
        yield KernelError(
            f"{problem} in {', '.join(paths)}.",
            suggestion=f"Give one of {', '.join(vault.settings.stages(kind))}, or add to the {kind}_stages setting.",
        )
    for record in scan.unsynced:
        copy = vault.pending.file_of(record.path)
        with suppress(FileNotFoundError):
            if time.time() - copy.stat().st_mtime > _OVERDUE_SYNC_SECONDS:
                yield KernelError(
                    f"{record.path} was committed on GitHub over a day ago and is not in the vault's folder.",
                    suggestion=f"Sync the vault. If the demo was withdrawn, delete {copy}.",
                )
