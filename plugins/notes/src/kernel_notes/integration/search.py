"""Code, documents, commits and what agents wrote, for `search_all`."""

from dataclasses import replace
from itertools import islice, zip_longest

from kernel.kit.findings import Finding
from kernel_notes.integration.served import Served, commit_coverage, from_each
from kernel_notes.repos import Repos
from kernel_notes.search.hits import hits_in
from kernel_notes.search.ranking import Ranking
from kernel_notes.source.kinds import KINDS
from kernel_notes.tools.from_index import warn_of_unread

_FILES_A_COMMIT = 3


def search(repos: Repos, query: str, limit: int) -> list[Finding]:
    lists = from_each(repos, lambda served: _search(served, query, limit))
    return [each for row in zip_longest(*lists) for each in row if each][:limit]


def _search(served: Served, query: str, limit: int) -> list[Finding]:
    ranking = Ranking(served.view, query)
    annotated, stored = served.matching_notes(query, limit)
    # A file that matches only through a commit is named in that commit's finding instead.
    direct = ranking.direct_matches - {each.arguments["file_path"] for each in annotated}
    best = (path for path in ranking.files(KINDS) if path in direct and served.is_ours(path))
    paths = list(islice(best, limit))
    ranking.passages(paths)
    found = [served.file(path, hits_in(ranking, path, 1)) for path in paths]
    # As in release 0.1, a file whose stored note matches leads to that note.
    notes = {each.id: each for each in stored}
    for place, each in enumerate(found):
        if note := notes.get(each.id):
            found[place] = replace(each, tool=note.tool, arguments=note.arguments)
    given = {each.id for each in (*annotated, *found)}
    found += [each for each in stored if each.id not in given]
    commits = (each for each in ranking.commits() if commit_coverage(query, each[0]) > 0.5)
    for place, (commit, files) in enumerate(islice(commits, limit), 1):
        found.insert(place * (_FILES_A_COMMIT + 1) - 1, served.commit(commit, files))
    warn_of_unread(served.view, ["code", "document"])
    return [*annotated, *found][:limit]
