"""The replies of `code_search` and `code_symbol`."""

import os
import re
from collections.abc import Collection
from typing import Any

from kernel import Body, NotFound, Unreadable, ValidationFailed, current_call
from kernel.kit.git import Commit
from kernel.kit.paging import capped, page, page_of, without_unset
from kernel.kit.text import excerpt, listed
from kernel_notes.index.view import View
from kernel_notes.repo import Repo
from kernel_notes.search import references
from kernel_notes.search.hits import hits_in
from kernel_notes.search.ranking import Ranking
from kernel_notes.search.references import Definition
from kernel_notes.source.kinds import KINDS, Kind, is_document
from kernel_notes.source.rule_files import PERSONAL, is_rule_file
from kernel_notes.source.syntax.base import Symbol
from kernel_notes.source.syntax.symbols import describe
from kernel_notes.source.tree import base, read_text

Reply = dict[str, Any]
_MOST_HITS, _MOST_FILES_SHOWN = 50, 20
_LONGEST_DOC = 800
_COUNTED_CHARACTERS = 1_500_000
"""How much source is parsed only to count references, once the page is full."""


def search(
    repo: Repo, view: View, query: str, kind: Kind | None, given: str, limit: int, offset: int
) -> Reply:
    ranking, folder = Ranking(view, checked_query(query)), _folder(repo, view, given)
    found = ranking.files([kind] if kind else KINDS, folder)
    reply = page("results", list(found), capped(limit, _MOST_HITS), offset)
    ranking.passages(reply["results"])
    reply["results"] = [_file_hit(ranking, path) for path in reply["results"]]
    warn_of_unread(view, [kind] if kind else KINDS)
    if view.listing.elsewhere and kind in (None, "document"):
        current_call().warn("The pages of knowledge bases and mirrors are not included. search_all has them.")
    return reply


def _file_hit(ranking: Ranking, path: str) -> Reply:
    first, *others = hits_in(ranking, path, 4)
    also = [without_unset({"line": each.line, "symbol": each.symbol}) for each in others]
    place = {
        "path": path,
        "line": first.line,
        "symbol": first.symbol,
        "kind": ranking.view.listing.kinds[path],
    }
    return without_unset(place | {"text": first.around, "also": also})


def search_commits(repo: Repo, view: View, query: str, given: str, limit: int, offset: int) -> Reply:
    past, name, path = view.past, checked_query(query).lower(), given and repo.relative(given)
    # The path may be of a file that was deleted.
    folder = f"{path}/" if path in past.places and view.may_see(path) else _folder(repo, view, given)
    is_hash = re.fullmatch(r"[0-9a-f]{7,64}", name)
    places = [n for n, each in enumerate(past.commits) if each.hash.startswith(name)] if is_hash else []
    named = [(past.commits[n], past.files[n]) for n in places if view.may_see_commit(n)]
    found = [
        (commit, files)
        for commit, files in named or Ranking(view, query).commits(every=True)
        if not folder or any(f"{each}/".startswith(folder) for each in files)
    ]
    reply = page("results", found, capped(limit, _MOST_HITS), offset)
    reply["results"] = [
        _commit_hit(commit, files, "" if named else query) for commit, files in reply["results"]
    ]
    for line in past.warnings or ["There are no commits here."] * (not past.commits):
        current_call().warn(line)
    return reply


def _commit_hit(commit: Commit, files: list[str], query: str) -> Reply:
    """With a query, the commit is one of several results, so it is shortened."""
    most = 5 if query else _MOST_FILES_SHOWN
    return without_unset(
        {
            "commit": commit.short_hash,
            "date": commit.date[:10],
            "author": commit.author,
            "subject": commit.subject[:300],
            "text": excerpt(commit.body, query[:1000], 200) if query else commit.body,
            "files": files[:most],
            "total_files": len(files) if len(files) > most else None,
        }
    )


def outline(repo: Repo, view: View, given: str, limit: int, offset: int) -> Reply:
    path = repo.relative(given)
    if _folder(repo, view, given) != f"{path}/" or path not in view.files:
        inside = [each for each in view.files if each.startswith(f"{path}/") and view.may_see(each)]
        raise NotFound(f"{path} is a folder.", suggestion="Give a file, or a name.", did_you_mean=inside[:3])
    if problem := view.files[path].problem:
        raise Unreadable(f"{path}: {problem}")
    if not (view.languages.of(path) or is_document(path)):
        current_call().warn(f"{path} is in no language that is parsed. code_search finds it by its words.")
    if path in view.facts and (problem := view.facts[path].problem):
        current_call().warn(f"{path}: {problem}")
    reply = page("outline", view.symbols(path), capped(limit), offset)
    described = _described(view, path)
    items = [
        _symbol(each) | {"signature": described.get(each, {}).get("signature")} for each in reply["outline"]
    ]
    return {"path": path, **reply, "outline": list(map(without_unset, items))}


def text(repo: Repo, given: str, offset: int) -> Reply:
    if not is_readable(repo, path := repo.relative(given)):
        _folder(repo, repo.index.current(), given)  # raises with the reason, unless it is a folder
        raise NotFound(f"{path} is a folder.", suggestion="Give a file.")
    try:
        return {"path": path, "body": Body(read_text(repo.root / path, within=repo.root), offset, paged=True)}
    except FileNotFoundError:
        raise NotFound(f"{path} is not there.") from None


def is_readable(repo: Repo, path: str) -> bool:
    """Whether it is a rule file or is in the index. Other files, such as .env, may hold secrets."""
    if not repo.may_see(path) or (base(path).lower() == PERSONAL and current_call().subject):
        return False
    if is_rule_file(path) or ("/." not in f"/{path}" and path in repo.tree().files):
        return True
    return path in repo.index.current().files


def symbol(repo: Repo, view: View, given: str, place: str, limit: int, offset: int) -> Reply:
    (owner, name), folder, limit = references.split_name(given), _folder(repo, view, place), capped(limit)
    every = references.definitions_of(view, name)
    meant = _within(view, references.owned_by(owner, every) if owner else every, folder)
    name = meant[0].symbol.name if meant else name
    reply: Reply = {"name": given, "definitions": _definitions(view, meant[offset : offset + limit])}
    if len(meant) > len(reply["definitions"]):
        reply["total_definitions"] = len(meant)
    if (count := len(_distinct(every))) > 1:
        narrow = (
            "Give path, or Owner.name, to narrow it."
            if len(_distinct(meant)) > 1
            else "Some may mean another."
        )
        reply["ambiguous"] = (
            f"{name} has {count} definitions, and references go by name and imports, not by type. {narrow}"
        )
    if not meant:
        reply["note"] = f"No definition of {given} is in {place or 'the project'}."
        found = [f"{each.symbol.full_name} in {each.path}" for each in every[:3]]
        reply |= without_unset({"did_you_mean": found or references.similar_names(view, name)})
    paths, doubtful = references.files_using(view, name, meant, every) if meant or not every else ([], [])
    homes = references.default_exports(view, meant[:limit])
    importers = (each for home in homes for each in view.graph.importers.get(home, ()) if view.may_see(each))
    paths = list(dict.fromkeys([*paths, *importers]))
    if doubtful := [path for path in doubtful if path not in paths]:
        reply["left_out"] = (
            f"{len(doubtful)} files have the name but are nearer to another definition: {listed(doubtful, 3)}. "
            "They may still reach this one, as through an interface. The bare name lists their references too."
        )
    warn_of_unread(view, ["code", "test"], parsed=True)
    return reply | _references(view, paths, name, homes, limit, offset)


def _distinct(definitions: list[Definition]) -> set[tuple[str, str]]:
    """The different things that have the name. Overloads, prototypes, constructors and partial classes add none."""
    own = (each for each in definitions if each.symbol.kind != "declaration")
    return {
        ("" if path.endswith(".cs") else path, each.full_name)
        for path, each in own
        if not each.is_constructor
    }


def _within(view: View, definitions: list[Definition], folder: str) -> list[Definition]:
    """Those in a file or folder, or else in what that file imports."""
    imported = view.graph.imports.get(folder[:-1], ())
    inside = [each for each in definitions if f"{each.path}/".startswith(folder)]
    return inside or [each for each in definitions if each.path in imported]


def _definitions(view: View, definitions: list[Definition]) -> list[Reply]:
    described = {path: _described(view, path) for path in {each.path for each in definitions}}
    return [
        without_unset({"path": path} | _symbol(each) | described[path].get(each, {}))
        for path, each in definitions
    ]


def _references(view: View, paths: list[str], name: str, homes: list[str], limit: int, offset: int) -> Reply:
    found: list[references.Reference] = []
    size = done = 0
    while done < len(paths) and (len(found) <= offset + limit or size < _COUNTED_CHARACTERS):
        current_call().progress(done, len(paths), "Reading references")
        found += references.references_in(view, paths[done], name, homes)
        size, done = size + len(view.text(paths[done])), done + 1
    items = [
        without_unset({"path": each.path, "line": each.line, "symbol": each.inside, "text": each.text})
        for each in found[offset : offset + limit]
    ]
    if done < len(paths):
        current_call().warn(
            f"{len(paths) - done} more files may have references, which total does not count yet."
        )
    return page_of("references", items, len(found), limit, offset)


def _symbol(each: Symbol) -> Reply:
    return {"name": each.full_name, "kind": each.kind, "line": each.line, "end_line": each.end}


def _described(view: View, path: str) -> dict[Symbol, Reply]:
    if not (language := view.languages.of(path)):
        return {}
    try:
        return {
            each.symbol: {"signature": each.signature, "doc": _shortened(each.doc)}
            for each in describe(language, view.text(path))
        }
    except Unreadable as error:
        current_call().warn(f"{path}: {error.message}")
        return {}


def _shortened(doc: str) -> str:
    return doc if len(doc) <= _LONGEST_DOC else f"{doc[:_LONGEST_DOC]}… (the file has the rest)"


def checked_query(query: str) -> str:
    if not query.strip():
        raise ValidationFailed("query is blank. Give a word to look for.", field="query")
    return query.strip()


def _folder(repo: Repo, view: View, given: str) -> str:
    """A file or folder as a prefix that ends in `/`, or "" for the root. Raises if it is not in the index."""
    if not given or (path := repo.relative(given)) == ".":
        return ""
    if view.may_see(path) and (path in view.files or any(each.startswith(f"{path}/") for each in view.files)):
        return f"{path}/"
    if view.may_see(path) and os.path.lexists(repo.root / path):
        raise NotFound(f"{path} is not in the index.", suggestion="It is ignored by git, built, or not text.")
    raise repo.no_such_file(path, list(view.files))


def warn_of_unread(view: View, kinds: Collection[Kind], *, parsed: bool = False) -> None:
    """Name the files that could have been in the answer, had they been read."""
    unread = [
        path for path in view.unread if view.listing.kinds.get(path, "code") in kinds and view.may_see(path)
    ]
    if unread := [path for path in unread if not parsed or view.languages.of(path) or path not in view.files]:
        current_call().warn(f"Not searched: {listed(unread, 2)}. {view.unread[unread[0]]}")
