"""The prompts and the pyrite:// resources."""

from __future__ import annotations

from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from kernel import Alias, Complete, KernelError, NotFound, current_call, prompt, resource
from kernel.kit.files import read_bytes
from kernel.kit.paging import MAX_PAGE
from kernel_pyrite import serializers
from kernel_pyrite.model.entry import Ref
from kernel_pyrite.model.times import today
from kernel_pyrite.tools.listing import kb_timeline, listing_of
from kernel_pyrite.tools.overview import described
from kernel_pyrite.tools.querying import kb_list_entries
from kernel_pyrite.tools.reading import read_entry, with_notices

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.model.links import ParsedLink


def _kb_names(library: Library, typed: str) -> list[str]:
    return [name for name in library.read().kbs if name.casefold().startswith(typed.casefold())]


def _entry_ids(library: Library, typed: str) -> list[str]:
    return listing_of(library.read()).ids_containing(typed, 101)


EntryId = Annotated[str, "An entry's id.", Complete(_entry_ids)]


def _attached(library: Library, entry_id: str, kb_name: str | None = None) -> str | dict[str, Any]:
    """The entry, or a sentence that says why it cannot be attached."""
    reader = library.read()
    try:
        entry = reader.get(entry_id, kb_name)
    except KernelError as error:
        if error.retryable:
            raise
        return f"The entry {entry_id[:200]!r} was not found or cannot be attached. {error}"
    row = serializers.whole(reader.kbs[entry.kb_name], entry, reader.outlinks(entry))
    return with_notices(reader, [entry], [row])[0]


@prompt()
def research_topic(library: Library, topic: Annotated[str, "What to look into."]) -> str:
    """Research a topic across the knowledge bases."""
    return (
        f"Research this topic: {topic}\n\n"
        "Search all knowledge bases with kb_search, read the best entries with kb_get, and follow their links. "
        "Report the findings with the id of each entry behind them, where entries disagree, and what gaps remain."
    )


@prompt()
def summarize_entry(
    library: Library,
    entry_id: EntryId,
    kb_name: Annotated[str | None, "Its knowledge base.", Alias("kb"), Complete(_kb_names)] = None,
) -> tuple[Any, ...]:
    """Summarize one entry."""
    request = "Summarize this entry: its main points, and what it links to. If body_truncated, read on first."
    return request, _attached(library, entry_id, kb_name)


@prompt()
def find_connections(library: Library, entry_a: EntryId, entry_b: EntryId) -> tuple[Any, ...]:
    """Find how two entries relate."""
    request = "How do these two entries relate? Consider shared people, events, ideas and links, and what is missing."
    return request, _attached(library, entry_a), _attached(library, entry_b)


@prompt()
def daily_briefing(
    library: Library, days: Annotated[int, Field(ge=0, le=700_000), "How many days back."] = 7
) -> tuple[Any, ...]:
    """Brief me on the latest events."""
    first = (date.fromisoformat(today()) - timedelta(days)).isoformat()
    total = kb_timeline.function(library, first, today(), limit=1)["total"]
    request = (
        f"Write a briefing on the last {days} days, since {first}: what happened, and what needs attention."
    )
    return request, kb_timeline.function(library, first, today(), offset=max(total - 50, 0))


@resource("pyrite://kbs")
def knowledge_bases(library: Library) -> list[dict[str, Any]]:
    """The knowledge bases."""
    reader = library.read()
    return [
        {"entries": kb.pop("entry_count"), "indexed": True, **kb} for kb in described(reader, reader.chosen())
    ]


@resource("pyrite://kbs/{name}/entries")
def knowledge_base_entries(
    library: Library, name: Annotated[str, Complete(_kb_names)]
) -> list[dict[str, Any]]:
    """The 200 entries of a knowledge base that changed last, without their bodies."""
    keys = ["entry_type", "title", "date", "status", "importance", "tags", "file_path", "updated_at"]
    listed = kb_list_entries.function(library, name, limit=MAX_PAGE, fields=keys)
    if listed["has_more"]:
        current_call().warn(
            f"These are {MAX_PAGE} of {listed['total']} entries. kb_list_entries has the rest."
        )
    return list(listed["entries"])


@resource("pyrite://entries/{id}")
def entry(library: Library, id: EntryId) -> dict[str, Any]:
    """One entry, by its id or by kb:id."""
    reader = library.read()
    kb_name, _, inner = id.partition(":")
    has_kb = inner and reader.catalog.by_any_name(kb_name)
    return read_entry(reader, reader.get(inner, kb_name) if has_kb else reader.get(id))


@resource("pyrite://kbs/{name}/files/{path}", mime_type="application/octet-stream")
def attachment(library: Library, name: str, path: str) -> bytes:
    """An image or another attachment, by its percent-encoded path in the knowledge base."""
    from kernel_pyrite.model.links import ATTACHMENT

    reader = library.read()
    kb = reader.kb(name)
    if not ATTACHMENT.search(path) or path not in reader.catalog.attachments(kb.name).paths:
        raise NotFound(f"{kb.name} has no attachment {path[:200]!r}.")
    return read_bytes(kb.path / path, within=kb.path)


@resource("pyrite://kbs/{name}/links/{source}/{written}")
def link_targets(
    library: Library, name: str, source: str, written: Annotated[list[str], Field(max_length=MAX_PAGE)]
) -> list[dict[str, Any] | None]:
    """Where each of a JSON list of markdown links would lead, if it were in the file `source`."""
    from kernel_pyrite.index.link_graph import Resolver, attachment
    from kernel_pyrite.model.links import body_links

    reader = library.read()
    here = Ref("", reader.kb(name).name, path=source)
    links = [next(body_links(text, source), None) for text in written]
    resolver = Resolver(reader.catalog, (link.name for link in links if link))

    def target(link: ParsedLink) -> dict[str, Any]:
        kb = link.kb or here.kb_name
        found = resolver.resolve(here, kb, link.target, link.name, link.relation)
        if not found.path:
            found = attachment(reader.catalog, here, kb, link.target, link.relation) or found
        return serializers.ref(found) | {"resolved": bool(found.path)}

    return [link and target(link) for link in links]


PROMPTS = [research_topic, summarize_entry, find_connections, daily_briefing]
RESOURCES = [knowledge_bases, knowledge_base_entries, entry, attachment, link_targets]
