"""Code, documents, commits and what agents wrote, for `search_all`."""

from itertools import islice, zip_longest

from kernel.kit.findings import Finding
from kernel.kit.text import coverage
from kernel_notes.integration.served import Served, from_each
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
    ranking, remarks = Ranking(served.view, query), served.remarks(query)
    # A file that only a commit's words lead to is in that commit's finding.
    signals, said = ranking.signals, {each.arguments["file_path"] for each in remarks}
    direct = (
        set[str]().union(signals.text, signals.phrases, signals.path, signals.named, signals.defines) - said
    )
    paths = list(
        islice((path for path in ranking.files(KINDS) if path in direct and served.is_ours(path)), limit)
    )
    ranking.passages(paths)
    found = [served.file(path, hits_in(ranking, path, 1)) for path in paths]
    commits = (
        each for each in ranking.commits() if coverage(query, f"{each[0].subject} {each[0].body}") > 0.5
    )
    for place, (commit, files) in enumerate(islice(commits, limit), 1):
        found.insert(place * (_FILES_A_COMMIT + 1) - 1, served.commit(commit, files))
    warn_of_unread(served.view, ["code", "document"])
    return [*remarks, *found][:limit]
