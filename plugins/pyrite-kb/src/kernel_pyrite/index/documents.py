"""Entries as the full text holds them: their terms and their key. All else is in the catalog."""

from collections.abc import Iterable, Iterator

from kernel.kit.fulltext import Document, Fields, prepare, tokens
from kernel_pyrite.model.entry import Entry, name_key, normal
from kernel_pyrite.model.times import day_of

# Prefixes and misspellings need whole words: `producti*` is no prefix of the stem `product`.
FIELDS = Fields(day="number", facet="exact", title="stems", text="stems", words="words")


def facet(name: str, value: str) -> str:
    """The term by which a filter finds a value."""
    if name in ("title", "name"):
        value = " ".join(tokens(value))
    elif name != "kb":
        value = normal(value) if name == "status" else name_key(value)
    return f"{name}={value[:500]}"


def day_number(day: str) -> int:
    return int(day.replace("-", ""))


def documents(entries: Iterable[Entry]) -> Iterator[Document]:
    for entry in entries:
        if entry.text("lifecycle").lower() != "archived":
            yield _document(entry)


def _document(entry: Entry) -> Document:
    names, day = [entry.title, *entry.texts("aliases")], day_of(entry.text("date"))
    facets = [
        ("kb", entry.kb_name),
        ("type", entry.entry_type),
        ("status", entry.status),
        ("title", entry.title),
    ]
    facets += [*(("tag", tag) for tag in entry.tags), *(("name", name) for name in (entry.id, *names))]
    about = [entry.id, entry.entry_type, entry.text("summary"), entry.text("location"), " ".join(entry.tags)]
    titles = [*map(prepare, names)]
    texts = [*titles, *map(prepare, filter(None, (*about, entry.body)))]
    return entry.key, {
        "day": [day_number(day)] if day else [],
        "facet": [facet(name, value) for name, value in facets if value],
        "title": titles,
        "text": texts,
        "words": texts,
    }
