"""A host in the test's own process."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernel.packs.discovery import Packs
from kernel.pipeline.calls import Caller, Channel, Tier
from kernel.pipeline.host import Host
from kernel.pipeline.session import Session
from kernel.settings.model import find_project
from kernel.settings.sources import Sources


@contextmanager
def open_host(
    *packs: str,
    root: Path,
    home: Path | None = None,
    tier: Tier = "admin",
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    env: Mapping[str, str] | None = None,
    plugins: Mapping[str, object] | None = None,
    caller: Caller | None = None,
) -> Iterator[Session]:
    """Serve the named installed packs, and `plugins` (name to module or object), on the project `root`.

    `settings` holds a table for each pack, as if given by flags, and "" for the kernel's. Settings see
    `env` alone, and `home` is a temporary KERNEL_HOME unless given. `Session.run` gets the first pack's state.
    """
    names = [*packs, *(plugins or {})]
    flags = {table: dict(values) for table, values in (settings or {}).items()}
    flags[""] = {"tier": tier, "packs": names} | flags.get("", {})
    with tempfile.TemporaryDirectory() as scratch:
        variables = {**(env or {}), "KERNEL_HOME": str(home or scratch)}
        loaded = Packs(plugins)
        if broken := [pack for pack in loaded.select(names) if pack.failure and pack.name in names]:
            raise AssertionError(f"The pack {broken[0].name} does not load: {broken[0].failure}")
        host = Host(
            loaded, Sources(find_project(root, {"KERNEL_HOME": variables["KERNEL_HOME"]}), variables, flags)
        )
        try:
            yield Session(host, Channel(caller), names[0] if names else None)
        finally:
            host.lifecycle.close()
