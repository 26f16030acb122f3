"""The four tools, under berbotu-mcp's names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from kernel import Alias, Choices, tool
from kernel.kit.paging import Limit, Offset
from kernel_berbotu.settings import MAX_NAME_CHARACTERS, MAX_NOTES_CHARACTERS

if TYPE_CHECKING:
    from kernel_berbotu.vault import Vault

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARACTERS)]
DemoStage = Annotated[str, Choices(lambda settings: settings.demo_stages)]
ReleaseStage = Annotated[str, Choices(lambda settings: settings.release_stages)]
File = Annotated[str, "Show this record in full."]


@tool(tier="read")
def ping(vault: Vault) -> str:
    """Check the label's vault: version, path, process, and where add_demo commits."""
    from kernel_berbotu import health

    return health.status(vault)


@tool(tier="read")
def list_demos(
    vault: Vault, stage: DemoStage = "", limit: Limit = 50, offset: Offset = 0, file: File = ""
) -> str:
    """The label's demos, newest first. Stage Listening is those not yet decided on."""
    from kernel_berbotu import listing

    if file:
        return listing.show_record(vault, "demo", file)
    return listing.list_records(vault, "demo", stage, limit, offset)


@tool(tier="read")
def list_releases(
    vault: Vault,
    stage: ReleaseStage = "",
    includeEps: Annotated[bool, Alias("include_eps")] = True,
    includeTracks: Annotated[bool, "Singles.", Alias("include_tracks")] = True,
    limit: Limit = 50,
    offset: Offset = 0,
    file: File = "",
) -> str:
    """The label's releases, the coming ones first. Stage Scheduled with limit 1 is the next."""
    from kernel_berbotu import listing

    if file:
        return listing.show_record(vault, "release", file)
    without = [name for name, wanted in (("EP", includeEps), ("single", includeTracks)) if not wanted]
    return listing.list_records(vault, "release", stage, limit, offset, without)


@tool(tier="write", destructive=True, idempotent=False, open_world=True)
def add_demo(
    vault: Vault,
    artist: Name,
    track: Annotated[Name, Alias("title")],
    stage: DemoStage = "",
    receivedDate: Annotated[str, "YYYY-MM-DD. Default: today.", Alias("received_date")] = "",
    notes: Annotated[str, Field(max_length=MAX_NOTES_CHARACTERS)] = "",
) -> str:
    """Log a new demo as one git commit. A repeat of the same artist and track is refused."""
    from kernel_berbotu import add_demo
    from kernel_berbotu.demos import new_demo

    return add_demo.add(vault, new_demo(vault.settings, artist, track, stage, receivedDate, notes))
