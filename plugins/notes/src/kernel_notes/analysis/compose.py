"""One file's note, from what its source, the graph, git and the documents say."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from kernel.kit.text import listed
from kernel_notes.governance.file_rules import FileRules
from kernel_notes.source.history import FileHistory
from kernel_notes.source.roles import job_of
from kernel_notes.source.syntax.base import Facts, Links, one_line
from kernel_notes.storage.note import CONFIDENCE, SCHEMA_VERSION, Note

MAX_LINES = 30
_DECISIVE = re.compile(
    r"^(?:refactor|revert|perf)|\b(?:because|instead of|rather than|in favou?r of|migrated?|switched|decided)\b",
    re.IGNORECASE,
)
_LIBRARIES = {
    "Validates data at run time with": "zod yup joi ajv valibot superstruct class-validator pydantic marshmallow"
    " jsonschema validator garde javax.validation jakarta.validation",
    "Reads or writes a database with": "prisma @prisma/client typeorm sequelize mongoose knex drizzle-orm pg mysql2"
    " sqlalchemy sqlmodel sqlite3 psycopg psycopg2 pymongo database/sql gorm sqlx diesel rusqlite java.sql"
    " javax.persistence jakarta.persistence",
    "Uses a queue or a cache through": "redis ioredis bullmq kafkajs amqplib celery kafka pika sarama rdkafka",
    "Handles credentials with": "jsonwebtoken jose passport bcrypt argon2 jwt passlib",
    "Sends data to another service with": "stripe @sentry/node @sentry/react sentry_sdk nodemailer boto3 aws-sdk",
}
_KINDS = {name: kind for kind, names in _LIBRARIES.items() for name in names.split()}


@dataclass
class Subject:
    """All that is known of one file."""

    path: str
    facts: Facts
    links: Links
    dependents: list[str]
    tests: list[str]
    cycle: list[str]
    """The files that it imports which lead back to it."""
    history: FileHistory
    rules: FileRules
    divergences: list[dict[str, str]]
    coverage: float | None
    side_effect_packages: Sequence[str]
    problem: str

    @cached_property
    def partners(self) -> list[tuple[str, int]]:
        return sorted(self.history.partners.items(), key=lambda each: (-each[1], each[0]))[:10]

    def fingerprint(self) -> str:
        """A hash of everything that the note is made from."""
        links, past = self.links, self.history
        stated = {each.name: getattr(self, each.name) for each in fields(self)} | {
            "links": [sorted(links.files), sorted(links.external), links.unresolved],
            "history": [[each.hash for each in past.commits], self.partners],
        }
        return hashlib.blake2b(to_json(stated), digest_size=16).hexdigest()

    def remarks(self, section: str) -> list[str]:
        return [text for kind, text in self.facts.remarks if kind == section]


class _Section:
    """Builds one section. Evidence that is not from the graph or git must repeat part of its line: see `carry_over`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._observed: dict[str, None] = {}
        self._evidence: dict[tuple[str, str], None] = {}

    def add(
        self, kind: str, details: Sequence[str], line: str = "{}", proof: str = "{}", most: int = MAX_LINES
    ) -> None:
        for detail in details[:most]:
            self._observed[line.format(detail)] = None
            self._evidence[kind, proof.format(detail)] = None
        if len(details) > most:
            self._observed[line.format(f"… and {len(details) - most} more")] = None

    def done(self) -> dict[str, Any]:
        return {
            "observed": list(self._observed),
            "inferred": [],
            "confidence": CONFIDENCE[self._name][not self._observed],
            "evidence": [{"type": kind, "detail": detail} for kind, detail in self._evidence],
        }


def compose(subject: Subject) -> Note:
    """The note, with `filePath` and `generatedAt` left empty."""
    note: Note = {"schemaVersion": SCHEMA_VERSION, "filePath": ""}
    for name, fill in zip(
        CONFIDENCE, (_purpose, _invariants, _sensitive, _decisions, _pitfalls, _impact), strict=True
    ):
        section = _Section(name)
        fill(section, subject)
        note[name] = section.done()
    signals = _signals(subject)
    return note | {
        "recentChanges": [
            {"hash": each.hash, "date": each.date, "message": one_line(each.subject), "author": each.author}
            for each in subject.history.commits[:10]
        ],
        "criticalityScore": criticality(signals),
        "debugSignals": signals,
        "generatedAt": "",
        "model": "static",
    }


def _signals(subject: Subject) -> dict[str, Any]:
    return {
        "reverseDepCount": len(subject.dependents),
        "directDepCount": len(subject.links.files),
        "hasHooks": any(each.kind == "Hook" for each in subject.facts.exports),
        "hasExternalImports": bool(subject.links.external),
        "hasEnvVars": bool(subject.facts.env),
        "hasApiCalls": bool(subject.facts.calls),
        "hasTodoComments": bool(subject.remarks("knownPitfalls")),
        "hasTests": bool(subject.tests),
        "coveragePct": subject.coverage,
        "churnScore": len(subject.history.commits),
        "authorCount": len({each.author for each in subject.history.commits}),
        "coChangedFiles": [{"path": path, "count": count} for path, count in subject.partners],
    }


def criticality(signals: dict[str, Any]) -> float:
    importers, commits = signals["reverseDepCount"], signals["churnScore"]
    together = max((each["count"] for each in signals["coChangedFiles"]), default=0)
    share = together / max(commits, 1)
    hundredths: int = (
        min(10 * importers, 40)
        + 20 * signals["hasHooks"]
        + 10 * (signals["hasExternalImports"] + signals["hasEnvVars"] + signals["hasApiCalls"])
        + 5 * signals["hasTodoComments"]
        + (0 if signals["hasTests"] else 15 if importers else 5)
        + min(commits, 15)
        + 5 * (signals["authorCount"] > 3)
        + (15 if share >= 0.6 and together >= 3 else 10 if share >= 0.4 and together >= 2 else 0)
    )
    return min(hundredths, 100) / 100


def _purpose(section: _Section, subject: Subject) -> None:
    facts = subject.facts
    section.add("comment", [facts.summary] if facts.summary else [])
    section.add("code", [job] if (job := job_of(subject.path)) and not facts.summary else [])
    # In Java the class says what a file is for. Elsewhere a function does.
    order = ("Type", "Export") if subject.path.endswith(".java") else ("Hook", "Export", "Type")
    others = [each.name for each in facts.exports if each.kind == "Value"]
    for kind in order:
        exports = [each for each in facts.exports if each.kind == kind]
        for each in exports[:12]:
            doc = f" — {each.doc}".replace("{", "{{").replace("}", "}}") if each.doc else ""
            section.add("code", [each.signature], f"{kind}: {{}}{doc}")
        others += [each.name for each in exports[12:]]
    if others:
        section.add("graph", [listed(list(dict.fromkeys(others)), 200)], "Names: {}", "Exports more names")
    section.add("doc", subject.rules.documents, "Governed by: {}")


def _invariants(section: _Section, subject: Subject) -> None:
    section.add("comment", subject.remarks("invariants"))
    section.add("code", subject.facts.checks, "Check: {}", most=8)
    for name in sorted(subject.links.external):
        spellings = (name, name.rpartition("/")[2], ".".join(name.split(".")[:2]))
        kind = next((_KINDS[each] for each in spellings if each in _KINDS), None)
        if not kind and any(each in name for each in subject.side_effect_packages):
            kind = "Has side effects through"
        if kind:
            section.add("code", [name], f"{kind} '{{}}'")
    if subject.facts.env:
        section.add("code", [listed(subject.facts.env, MAX_LINES)], "Reads environment variables: {}")
    section.add("doc", subject.rules.constraints, "Doc constraint: {}")


def _sensitive(section: _Section, subject: Subject) -> None:
    section.add("code", sorted(subject.links.external))
    section.add("code", subject.facts.calls, "Calls {}")
    section.add("graph", subject.dependents[:5], proof="Reverse dep: {}")


def _decisions(section: _Section, subject: Subject) -> None:
    section.add("comment", subject.remarks("importantDecisions"))
    messages = [
        one_line(each.subject) for each in subject.history.commits[:10] if _DECISIVE.search(each.subject)
    ]
    section.add("git", messages, 'Commit: "{}"')
    section.add("doc", subject.rules.decisions, "Doc decision: {}")


def _pitfalls(section: _Section, subject: Subject) -> None:
    section.add("code", [subject.problem] if subject.problem else [], "This note may be incomplete. {}")
    section.add("comment", subject.remarks("knownPitfalls"))
    partners = [f"{path} ({count} times)" for path, count in subject.partners if count >= 2]
    section.add("git", partners[:5], "Often changes with {}")
    if subject.cycle:
        section.add("graph", [listed(subject.cycle, 3)], "Part of an import cycle, through {}")
    for severity in ("error", "warn", "info"):
        messages = [each["message"] for each in subject.divergences if each["severity"] == severity]
        section.add("doc", messages, f"Divergence ({severity}): {{}}", most=5)
    section.add("graph", [each.spec for each in subject.links.unresolved], "Unresolved import: {}", most=5)
    if (count := len(subject.dependents)) and not subject.tests:
        section.add("graph", [f"Imported by {count} file{'s' * (count > 1)}, but has no tests of its own"])


def _impact(section: _Section, subject: Subject) -> None:
    section.add("graph", subject.dependents, proof="Consumer: {}", most=10)
    section.add("test", subject.tests, most=10)
    for path, count in subject.partners[:5]:
        section.add("git", [path], proof=f"Co-changed {count}x: {{}}")
    if subject.coverage is not None:
        section.add("test", [f"Line coverage: {subject.coverage:.0%}"])
