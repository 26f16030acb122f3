"""Add a demo as one commit, on GitHub or in the local clone, and record in the history how to revert it."""

import shlex
from datetime import date

from kernel import Conflict, KernelError, ReadOnly, StorageError, current_call
from kernel.kit.files import inside
from kernel.kit.git import GitError
from kernel.kit.text import listed
from kernel.kit.writes import record_remote, transaction
from kernel_berbotu import clone
from kernel_berbotu.demos import Demo
from kernel_berbotu.github.errors import OutcomeUnknown
from kernel_berbotu.github.remote import Remote, find_remote
from kernel_berbotu.listing import line
from kernel_berbotu.pending import Copy
from kernel_berbotu.records import Record, read_record
from kernel_berbotu.scanner import Scan
from kernel_berbotu.vault import Vault


def add(vault: Vault, demo: Demo) -> str:
    remote = find_remote(vault.settings, vault.folder)
    return _on_github(vault, remote, demo) if remote else _in_clone(vault, demo)


def _on_github(vault: Vault, remote: Remote, demo: Demo) -> str:
    from kernel_berbotu.github.client import create_file

    # GitHub asks for one write at a time. The vault itself may be read-only, so the copies' folder is the lock.
    with transaction(vault.pending.folder):
        record = _checked_record(vault, demo)
        path = remote.prefix + record.path
        where = f"{remote.repo} ({remote.branch})" if remote.branch else remote.repo
        try:
            created = create_file(remote, record.path, demo.content, _message(record))
        except OutcomeUnknown:
            record_remote(f"May have committed {path} to {where}.", _revert(remote, record, None))
            raise
        commit = (
            f"commit {created.commit}"
            if created.commit
            else "a commit whose id is unknown, since GitHub's answer was lost"
        )
        revert = _revert(remote, record, created.commit)
        record_remote(f"Added {path} to {where} in {commit}.", revert)
        copy = Copy(path=record.path, content=demo.content.decode(), blob=created.blob, commit=created.commit)
        try:
            vault.pending.keep(copy)
        except (StorageError, ReadOnly) as error:
            current_call().warn(f"list_demos will show it only after the vault syncs. {error.message}")
    return f"Added {line(record)}\nFile: {path}\nIn {where}, {commit}.\nTo revert: {revert}"


def _in_clone(vault: Vault, demo: Demo) -> str:
    folder = vault.folder
    with transaction(folder) as files:
        branch = clone.local_branch(folder, vault.settings.branch)
        record = _checked_record(vault, demo)
        if files.read(record.path) is None and clone.is_committed(folder, record.path):
            raise Conflict(
                f"This demo already exists in the last commit, as {record.path}, though its file was deleted.",
                suggestion="Restore the file with git, or commit its deletion first.",
            )
        files.create(record.path, demo.content)
        files.commit()
        try:
            commit = clone.commit_file(folder, record.path, _message(record))
        except GitError as error:
            files.delete(record.path)
            files.commit()
            record_remote("git refused the commit, so the file was removed again.", "Nothing to revert.")
            raise KernelError(
                f"The demo was not added. {error.message}",
                suggestion=f"Fix that in {folder}, then call again.",
                retryable=error.retryable or "index.lock" in error.message,
            ) from None
    revert = f"git -C {shlex.quote(str(folder))} revert --no-edit {commit}"
    record_remote(f"Added {record.path} to the local branch {branch} in commit {commit}.", revert)
    where = f"In the local branch {branch}, commit {commit}. It is not pushed."
    return f"Added {line(record)}\nFile: {record.path}\n{where}\nTo revert: {revert}"


def _checked_record(vault: Vault, demo: Demo) -> Record:
    """The demo as a list will show it, in the vault's own demos folder. Refused if it is there under any name."""
    scan = vault.scan("demo")
    path = f"{_demo_folder(vault, scan)}/{demo.file_name}"
    record = read_record(vault.settings, "demo", path, demo.content)
    for other in scan.records:
        # A demo that is not synced yet may have been reverted since, which only GitHub knows.
        left_to_github = vault.settings.token and other.path == path and other in scan.unsynced
        if other.identity == record.identity and not left_to_github:
            raise Conflict(
                f"This demo already exists, as {other.path}: {line(other)}. Nothing was overwritten.",
                suggestion="Edit that file to change it. For another version, give the track another name.",
                file=other.path,
            )
    if scan.skipped:
        names = listed(list(scan.skipped), 5)
        current_call().warn(
            f"{len(scan.skipped)} unreadable file(s) could not be checked for a repeat: {names}"
        )
    return record


def _demo_folder(vault: Vault, scan: Scan) -> str:
    """The shallowest folder of demos. Of several, the one with the newest demo, which is not an archive."""

    def preference(folder: str) -> tuple[int, int]:
        days = (each.day for each in scan.records if each.day and each.path.startswith(f"{folder}/"))
        return folder.count("/"), -max(days, default=date.min).toordinal()

    chosen = min(scan.folders, key=preference, default=vault.settings.demo_folders[0])
    # git cannot commit through a symlink.
    return inside(vault.folder, chosen).relative_to(vault.folder).as_posix()


def _message(record: Record) -> str:
    return f"Add demo: {record.name}\n\nAdded by {current_call().caller.name} with add_demo."


def _revert(remote: Remote, record: Record, commit: str | None) -> str:
    path = shlex.quote(f":/{remote.prefix}{record.path}")
    commit = commit or f"$(git log -1 --diff-filter=A --format=%H -- {path})"
    switch = f"git switch {shlex.quote(remote.branch)} && " if remote.branch else ""
    return f"in a clone of {remote.repo}, run `{switch}git pull && git revert --no-edit {commit} && git push`"
