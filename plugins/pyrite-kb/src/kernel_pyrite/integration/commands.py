"""`kernel kb`, for people."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

from kernel import Console, pass_console
from kernel.kit.files import inside

_IN = click.option("--in", "-k", "kb_name", metavar="NAME", help="Only this knowledge base.")
_TYPE = click.option("--type", "entry_type", help="Only this type of entry.")
_LIMIT = click.option("--limit", type=int, default=20, show_default=True, help="How many to show.")
_OFFSET = click.option("--offset", type=int, default=0, help="How many to skip.")


@click.group()
def kb() -> None:
    """Start, search and read knowledge bases."""


@kb.command()
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option("--name", help="Default: the folder's name, or the project's for a folder named kb.")
@click.option(
    "--template", default="default", show_default=True, help="What to start from. Packs add their own."
)
@pass_console
def init(console: Console, folder: Path | None, name: str | None, template: str) -> None:
    """Make FOLDER a knowledge base. The default is kb/ in the project. Files already there stay as they are."""
    from kernel_pyrite.registry.scaffold import start

    def work(library: Any) -> Any:
        return start(library.read(), folder or inside(console.root, "kb"), name, template)

    console.show(console.run(work, tier="write", name="kb init"))


@kb.command()
@click.argument("query", nargs=-1, required=True)
@_IN
@_TYPE
@click.option("--tag", "tags", multiple=True, help="Only entries with this tag. May be repeated.")
@click.option("--mode", help="keyword, semantic or hybrid.")
@_LIMIT
@_OFFSET
@pass_console
def search(console: Console, query: tuple[str, ...], tags: tuple[str, ...], **options: Any) -> None:
    """Search for QUERY."""
    reply = console.call("kb_search", query=" ".join(query), tags=list(tags), **options)
    if not console.as_json:
        for hit in reply["results"]:
            hit["snippet"] = re.sub("</?mark>", "", hit["snippet"])
    console.show(reply, columns=["kb_name", "id", "title", "snippet"])


@kb.command()
@pass_console
def embed(console: Console) -> None:
    """Prepare search by meaning now, and not in the background. It goes on from where it was stopped."""

    def work(library: Any) -> Any:
        reader = library.read()
        reader.chosen()  # warns of a missing folder
        return library.semantic.embed_all() | reader.skipped()

    console.show(console.run(work, name="kb embed"))


@kb.command()
@click.argument("entry_id")
@_IN
@pass_console
def get(console: Console, entry_id: str, kb_name: str | None) -> None:
    """Print one entry. A terminal gets the whole body, and JSON gets what kb_get gives."""
    reply = console.call("kb_get", entry_id=entry_id, kb_name=kb_name)
    if console.as_json:
        console.show(reply)
        return
    entry = reply["entry"]
    body = console.run(lambda library: library.read().look_up(entry["id"], entry["kb_name"]).body)
    about = [
        entry["entry_type"],
        entry.get("date"),
        entry.get("status"),
        *(f"#{tag}" for tag in entry["tags"]),
    ]
    lines = [entry["title"], "  ".join(filter(None, about)), entry["file_path"], "", body, ""]
    for label, key in (("Links to", "outlinks"), ("Linked from", "backlinks")):
        if entry[key]:
            lines.append(f"{label}: {', '.join(link['id'] for link in entry[key])}")
    lines += [
        f"Since this was written, {what}: {', '.join(p)}" for what, p in entry.get("code_moved", {}).items()
    ]
    lines += [f"Warning: {warning}" for warning in reply.get("warnings", ())]
    console.show("\n".join(lines).rstrip())


@kb.command(name="list")
@click.argument("kb_name", metavar="[NAME]", required=False)
@_TYPE
@click.option("--tag", help="Only entries with this tag.")
@_LIMIT
@_OFFSET
@pass_console
def list_(console: Console, limit: int, offset: int, **filters: str | None) -> None:
    """List the knowledge bases. With NAME or a filter, list entries, the last changed first."""
    if not any(filters.values()):
        console.show(console.call("kb_list"), columns=["name", "type", "entry_count", "read_only", "path"])
        return
    fields = ["entry_type", "title", "status", "updated_at"]
    console.show(console.call("kb_list_entries", limit=limit, offset=offset, fields=fields, **filters))
