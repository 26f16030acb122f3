"""The links that canvases hold. A vault has few, so they are read when asked for and kept by each server."""

from functools import lru_cache
from pathlib import Path

from kernel import Unreadable
from kernel.kit.files import decode, read_bytes
from kernel.kit.watch import signature_of
from kernel_pyrite.index.attachments import ref_to
from kernel_pyrite.index.catalog import Catalog, StatedLink
from kernel_pyrite.model.entry import Ref
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.links import ParsedLink
from kernel_pyrite.model.vault import canvas


def stated_links(catalog: Catalog, kb_name: str) -> list[StatedLink]:
    return [link for links, _ in _each(catalog, catalog.kbs[kb_name]).values() for link in links]


def unreadable(catalog: Catalog, kb_name: str) -> dict[str, str]:
    """Each canvas that cannot be read, with the cause."""
    return {path: cause for path, (_, cause) in _each(catalog, catalog.kbs[kb_name]).items() if cause}


def _each(catalog: Catalog, kb: KnowledgeBase) -> dict[str, tuple[list[StatedLink], str]]:
    return {
        path: _read(kb.name, kb.path, path, kb.conventions.prefix, signature_of(kb.path / path))
        for path in catalog.attachments(kb.name).canvases
    }


@lru_cache(maxsize=2048)
def _read(
    kb: str, folder: Path, path: str, prefix: str, _signature: int | None
) -> tuple[list[StatedLink], str]:
    try:
        links = canvas.links_in(decode(read_bytes(folder / path, within=folder)).text, path, prefix)
    except FileNotFoundError:
        return [], ""
    except Unreadable as error:
        return [], error.message
    return [_stated(ref_to(kb, path), link) for link in links], ""


def _stated(source: Ref, link: ParsedLink) -> StatedLink:
    kb, sections = link.kb or source.kb_name, "\n".join(link.sections)
    return StatedLink(source, kb, link.target, link.name, link.relation, "", False, sections=sections)
