"""Entries as the full text holds them: their terms and their key. All else is in the catalog."""

from collections.abc import Iterable, Iterator, Mapping

from kernel.kit.fulltext import Analyzed, Analyzer, Document, Fields, prepare, tokens
from kernel.kit.text import identifiers, split_identifiers, stem_words
from kernel_pyrite.model.entry import Entry, leaves, name_key, normal, text_of, types_of
from kernel_pyrite.model.times import day_of
from kernel_pyrite.model.vault.conventions import Conventions
from kernel_pyrite.model.vault.inline import with_parents

# Prefixes and misspellings need whole words: `producti*` is no prefix of the stem `product`.
FIELDS = Fields(
    day="number",
    facet="exact",
    title="analyzed",
    text="analyzed",
    words="words",
    title_length="number",
    text_length="number",
    change="number",
)
LENGTHS = {"title": "title_length", "text": "text_length"}
"""Where each field's number of words is. These and `change` are for `recent`."""
_NOT_PROSE = frozenset(
    {
        "id",
        "title",
        "aliases",
        "tags",
        "created_at",
        "updated_at",
        "importance",
        "links.relation",
        "links.type",
    }
)
"""Fields that are searched in another way, or that nearly every entry has with much the same value."""


def facet(name: str, value: str) -> str:
    """The term by which a filter finds a value."""
    if name in ("title", "name"):
        value = " ".join(tokens(value))
    elif name != "kb":
        value = normal(value) if name == "status" else name_key(value)
    return f"{name}={value[:500]}"


def day_number(day: str) -> int:
    return int(day.replace("-", ""))


def documents(
    entries: Iterable[Entry], conventions: Mapping[str, Conventions], analyzer: Analyzer
) -> Iterator[Document]:
    for entry in entries:
        if entry.text("lifecycle").lower() != "archived":
            yield _document(entry, conventions.get(entry.kb_name) or Conventions(), analyzer)


def field_texts(entry: Entry) -> list[tuple[str, str]]:
    """Each value of the entry's other fields, with the field's name."""
    found = leaves({name: value for name, value in entry.fields.items() if name not in _NOT_PROSE})
    return [
        (name, text_of(leaf))
        for name, leaf in found
        if name not in _NOT_PROSE
        and not isinstance(leaf, bool)
        and (name, leaf) != ("type", entry.entry_type)
    ]


def _document(entry: Entry, conventions: Conventions, analyzer: Analyzer) -> Document:
    names, day = [entry.title, *entry.texts("aliases")], day_of(entry.text("date"))
    facets = [
        ("kb", entry.kb_name),
        *(("type", each) for each in {entry.entry_type, *types_of(entry)}),
        ("status", entry.status),
        ("title", entry.title),
    ]
    facets += [("tag", tag) for tag in (with_parents(entry.tags) if conventions.is_vault else entry.tags)]
    facets += [("name", name) for name in (entry.id, *names)]
    about = [entry.id, entry.entry_type, " ".join(entry.tags), *(text for _, text in field_texts(entry))]
    forms = [_forms(text, conventions.language, analyzer) for text in (*names, *about, entry.body) if text]
    stems = [each.stems for each in forms]
    return entry.key, {
        "day": [day_number(day)] if day else [],
        "facet": [facet(name, value) for name, value in facets if value],
        "title": stems[: len(names)],
        "text": stems,
        "words": [" ".join(each.words for each in forms)],
        "title_length": [sum(each.length for each in forms[: len(names)])],
        "text_length": [sum(each.length for each in forms)],
    }


def _forms(text: str, language: str, analyzer: Analyzer) -> Analyzed:
    """The analyzer stems English alone, so the rest is stemmed first."""
    plain = analyzer.analyze(prepare(text))
    if (stemmed := stem_words(text, language)) == text:
        return plain
    parts = stem_words(split_identifiers(" ".join(identifiers(text))), language)
    return analyzer.analyze(prepare(f"{stemmed} {parts}", parts=False))._replace(words=plain.words)
