"""Start an index as a copy of another project's that has nearly the same files, such as another worktree's."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from kernel import KernelError
from kernel.kit.sqlite import Database
from kernel.kit.writes import folder_lock, folder_stamp
from kernel_pyrite.index import scan

_FEWEST_FILES = 200
_SHARE = 0.8
"""Of the files of each, how many the other must have too. With fewer, a new index is as quick."""
_MOST_TRIED, _WAIT_SECONDS = 30, 2


def copy_similar(others: Iterable[Path], draft: Path, folders: Mapping[str, scan.Folder]) -> bool:
    """False if none of the `others` will do. The copy must be synced, which reads and compares every file."""

    @cache
    def paths(kb: str) -> set[str]:
        served = {str(each.path) for each in folders.values()}
        return set(scan.scan(folders[kb].path, served, folders[kb].conventions).signatures)

    for other in sorted(others, key=folder_stamp, reverse=True)[:_MOST_TRIED]:
        # It may be in use, damaged or half removed. Its own servers will see to that.
        with suppress(KernelError, OSError), closing(Database(other / "catalog.db", "an index")) as catalog:
            if kept := _similar_kbs(catalog, folders, paths):
                _copy(other, catalog, draft, {kb: folders[kb].identity for kb in kept})
                return True
        shutil.rmtree(draft, ignore_errors=True)
    return False


def _similar_kbs(
    catalog: Database, folders: Mapping[str, scan.Folder], paths: Callable[[str], set[str]]
) -> list[str]:
    """Those that both read in the same way, if they hold enough of the files of both."""
    stored = catalog.rows("SELECT kb, path FROM folder")
    same = [kb for kb, identity in stored if kb in folders and folders[kb].reads_like(identity)]
    if not same or (theirs := catalog.rows("SELECT count(*) FROM file")[0][0]) < _FEWEST_FILES:
        return []
    sql = "SELECT path FROM file WHERE kb = ?"
    shared = sum(path in paths(kb) for kb in same for (path,) in catalog.rows(sql, kb))
    return same if shared >= _SHARE * max(theirs, sum(len(paths(kb)) for kb in folders)) else []


def _copy(other: Path, catalog: Database, draft: Path, identities: Mapping[str, str]) -> None:
    # With this lock the full text stays as it is, and the catalog lists each later change as pending.
    with folder_lock(other / "text", _WAIT_SECONDS):
        shutil.copytree(other / "text", draft / "text")
        catalog.copy_to(draft / "catalog.db")
    with closing(Database(draft / "catalog.db", "the index")) as copy:
        for kb, identity in identities.items():
            copy.rows("UPDATE folder SET path = ?, stamp = -1 WHERE kb = ?", identity, kb)
