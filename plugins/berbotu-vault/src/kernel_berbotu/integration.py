"""The pack's part in a search and in a brief."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernel import current_call
from kernel.kit.findings import Finding, Focus
from kernel.kit.text import coverage, excerpt, listed, rank
from kernel_berbotu.listing import line
from kernel_berbotu.records import Record
from kernel_berbotu.scanner import KINDS
from kernel_berbotu.vault import Vault

_TOPIC_MATCHES = 5


def search(vault: Vault, query: str, limit: int) -> list[Finding]:
    return [_finding(vault, each, query) for each in _ranked(_records(vault), query)[:limit]]


def brief(vault: Vault, focus: Focus) -> Iterator[Finding]:
    folder = vault.settings.path
    if folder is None or not current_call().may_see(folder):
        return
    places = [vault.project / path for path in focus.paths]
    near_vault = [each for each in places if each.is_relative_to(folder) or folder.is_relative_to(each)]
    if not (near_vault or focus.topic):
        return
    others = []
    for record in _records(vault):
        if weight := _weight(folder / record.path, near_vault):
            yield replace(_finding(vault, record), why="its file is among the paths", weight=weight)
        else:
            others.append(record)
    for record in _ranked(others, focus.topic)[:_TOPIC_MATCHES]:
        if coverage(focus.topic, _searched(record)) > 0.5:
            yield replace(_finding(vault, record, focus.topic), why="matches the topic", weight=0.3)


def _weight(file: Path, places: list[Path]) -> float:
    if file in places:
        return 0.9
    return 0.5 if any(map(file.is_relative_to, places)) else 0


def _records(vault: Vault) -> list[Record]:
    if vault.settings.path is None or not current_call().may_see(vault.settings.path):
        return []
    scans = [vault.scan(kind) for kind in KINDS]
    if skipped := [path for scan in scans for path in scan.skipped]:
        current_call().warn(f"The vault cannot read {listed(skipped, 5)}. `kernel doctor` says why.")
    return [record for scan in scans for record in scan.records]


def _ranked(records: list[Record], query: str) -> list[Record]:
    # The name is there a second time, so that a record outranks those that only mention it.
    return [records[place] for place in rank(query, [f"{each.name}\n{_searched(each)}" for each in records])]


def _searched(record: Record) -> str:
    return "\n".join([record.kind, record.title, *(value for _, value in record.fields), record.body])


def _finding(vault: Vault, record: Record, query: str = "") -> Finding:
    passage = record.body
    if query and not coverage(query, f"{line(record)} {passage}"):
        passage = " · ".join(f"{key}: {value}" for key, value in record.fields)
    return Finding(
        id=record.path,
        title=line(record),
        kind=record.kind,
        tool=f"list_{record.kind}s",
        arguments={"file": record.path},
        text=excerpt(passage, query),
        source=os.path.realpath(vault.folder / record.path),
    )
