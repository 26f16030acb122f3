"""Filters, sorts and counts on any field, in the largest collection."""

from statistics import median

from collection import generate
from driving import KERNEL, environment, print_table, seconds, started

CALLS = 31


def run(scratch, options):
    collection = generate(scratch / "fields" / "project", count := max(options.entries))
    with started([*KERNEL, "mcp"], collection.root, environment(scratch / "fields" / "home")) as client:
        print_table(f"{count:,} entries, medians", ["", "Matches", "Time"], measure(client))


def measure(client):
    tag = client.call("kb_list_entries", count_by="tags")["counts"][0]["value"]
    filters = {
        "a tag and a range": {"tags": tag, "importance": {"gte": 6}},
        "a type and a range": {"type": "event", "importance": {"gte": 6}},
        "a range": {"importance": {"gte": 6}},
        "`not`": {"type": {"not": "note"}},
    }
    lists = {f"where {label}": {"where": where} for label, where in filters.items()}
    lists["a year, sorted by a field"] = {"where": {"date": "2020"}, "sort_by": "importance"}
    lists |= {f"counted by {name}": {"count_by": name} for name in ("type", "tags")}
    calls = [(label, "kb_list_entries", each | {"fields": ["title"]}) for label, each in lists.items()]
    calls += [
        (
            f"the commonest tag's word, where {label}",
            "kb_search",
            {"query": tag, "mode": "keyword", "where": where},
        )
        for label, where in list(filters.items())[::2]
    ]
    rows = []
    for label, tool, arguments in calls:
        time = median(seconds(client.text, tool, **arguments) for _ in range(CALLS))
        rows.append(
            [f"`{tool}`, {label}", f"{client.call(tool, **arguments)['total']:,}", f"{time * 1000:.0f} ms"]
        )
    return rows
