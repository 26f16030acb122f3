"""The three tools. Each names a configured source, so that no caller can choose an address."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from kernel import tool
from kernel.kit.paging import Offset

if TYPE_CHECKING:
    from kernel_loader.mirrors import Mirrors

SourceId = Annotated[str, "An id from loader_sources. Optional if there is one."]


@tool(tier="read")
def loader_sources(mirrors: Mirrors) -> dict[str, Any]:
    """List the sources mirrored into markdown, with each one's folder, size and newest change."""
    return mirrors.describe(mirrors.catalog())


@tool(tier="read")
def loader_read(mirrors: Mirrors, id: str, source: SourceId = "", body_offset: Offset = 0) -> dict[str, Any]:
    """Read one mirrored item, such as a ticket, as of the last sync."""
    return mirrors.read(mirrors.catalog().pick(source), id, body_offset)


@tool(tier="write", destructive=True, idempotent=True, open_world=True)
def loader_sync(
    mirrors: Mirrors,
    source: SourceId = "",
    full: Annotated[bool, "Read everything again."] = False,
    prune: Annotated[bool, "List everything, then delete items that the source no longer has."] = False,
) -> dict[str, Any]:
    """Fetch what changed in a source into its folder. If truncated, do as the warning says."""
    from kernel_loader.sync.run import sync

    catalog = mirrors.catalog()
    catalog.warn()
    return sync(catalog.pick(source), full=full, prune=prune)
