"""The pack's state: the vault's folder, with the demos that are on GitHub and not synced yet."""

import os
from pathlib import Path

from kernel import NotConfigured, current_call
from kernel_berbotu.pending import Pending
from kernel_berbotu.scanner import KINDS, Scan, Scanner
from kernel_berbotu.settings import Kind, Settings


class Vault:
    def __init__(self, settings: Settings, project: Path, data_dir: Path) -> None:
        self.settings, self.project, self._data_dir = settings, project, data_dir
        self._scanners = {kind: Scanner(settings, settings.path, kind) for kind in KINDS if settings.path}

    @property
    def folder(self) -> Path:
        path = self.settings.path
        if path is None:
            raise NotConfigured(
                "BERBOTU_VAULT_PATH is not set.", suggestion="Set it, or give --vault, to the vault's folder."
            )
        if not os.path.isdir(path):  # noqa: PTH112 (pathlib's raises where a parent is closed to us)
            raise NotConfigured(
                f"The vault's folder {path} is not there.",
                suggestion="Correct BERBOTU_VAULT_PATH or --vault.",
            )
        if not current_call().may_see(path):
            raise NotConfigured("The vault is in a folder that this token may not see.")
        return path

    @property
    def pending(self) -> Pending:
        return Pending(self.settings, self.folder, self._data_dir)

    def scan(self, kind: Kind) -> Scan:
        pending = self.pending
        scan = self._scanners[kind].scan()
        if kind == "demo":
            pending.add_to(scan)
        if (call := current_call()).caller.scopes:  # a knowledge base may be inside the vault
            folder = self.folder
            scan.folders = [each for each in scan.folders if call.may_see(folder / each)]
            scan.records = [each for each in scan.records if call.may_see(folder / each.path)]
            scan.skipped = {path: why for path, why in scan.skipped.items() if call.may_see(folder / path)}
        return scan

    def no_folder(self, kind: Kind) -> NotConfigured:
        return NotConfigured(
            f"{self.folder} has no folder named {' or '.join(self.settings.folders(kind))}, at any depth.",
            suggestion=f"Check BERBOTU_VAULT_PATH, make the folder, or name yours in the {kind}_folders setting.",
        )
