"""How well kb_search ranks, through a real server with its default settings."""

import csv
import json
import math
import random
import subprocess
import time
from collections import defaultdict
from statistics import mean, median

from driving import KERNEL, environment, print_table, started

MODES = ("keyword", "semantic", "hybrid")
_SAMPLE = 300


def ndcg(ranked, gains, depth=10):
    """Normalised discounted cumulative gain, with linear gains."""

    def worth(values):
        return sum(value / math.log2(place + 2) for place, value in enumerate(values[:depth]))

    return worth([gains.get(each, 0) for each in ranked]) / worth(sorted(gains.values(), reverse=True))


def run(scratch, options):
    env, rows = environment(scratch / "quality-home"), []
    if not (options.data / "cranfield").is_dir():
        print(f"\nRanking is not measured: there is no cranfield/ in {options.data}. See --data.")
        return
    folder = scratch / "cranfield"
    judged = cranfield(options.data / "cranfield", folder)
    with _embedded([folder], scratch, env) as client:
        rows += _scored(client, f"Cranfield, {len(judged)} queries, nDCG@10", judged, ndcg)
    if kbs := sorted(path.parent for path in options.data.glob("kbs/*/kb.yaml")):
        with _embedded(kbs, scratch, env) as client:
            titles, links, subjects = _known_entries(client)
            rows += _scored(client, "Real entries: the title finds its entry first", titles, _first)
            rows += _scored(client, "Real entries: a link's note finds its target, nDCG@10", links, ndcg)
            rows += _scored(client, "Real entries: a title finds what it links to, nDCG@10", subjects, ndcg)
    print_table("Ranking", ["", *MODES], rows)


def cranfield(source, folder):
    """Write the abstracts as a knowledge base. Each query comes back with its judged entries."""
    folder.mkdir()
    for line in (source / "corpus.jsonl").read_text("utf-8").splitlines():
        paper = json.loads(line)
        head = f"id: '{paper['_id']}'\ntitle: {json.dumps(paper['title'])}"
        (folder / f"{paper['_id']}.md").write_text(f"---\n{head}\n---\n\n{paper['text']}\n", "utf-8")
    gains = defaultdict(dict)
    with (source / "qrels.tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            gains[row["query-id"]][folder.name, row["corpus-id"]] = int(row["score"])
    queries = map(json.loads, (source / "queries.jsonl").read_text("utf-8").splitlines())
    return [(query["text"], gains[query["_id"]], None) for query in queries]


def _known_entries(client):
    """Queries whose answers the authors gave: titles, and the notes that say why a link is there."""
    entries, titled, links, subjects = [], defaultdict(dict), [], []
    while page := client.call("kb_list_entries", limit=200, offset=len(entries), fields=["title"])["entries"]:
        entries += page
    for entry in sorted(entries, key=lambda entry: (entry["kb_name"], entry["id"])):
        titled[entry["title"]][own := (entry["kb_name"], entry["id"])] = 1
        whole = client.call("kb_get", kb_name=own[0], entry_id=own[1], body_limit=0)["entry"]
        resolved = [link for link in whole["outlinks"] if link.get("title")]
        targets = [(link["kb_name"], link["id"]) for link in resolved]
        links += [
            (link["note"], {to: 1}, own)
            for link, to in zip(resolved, targets, strict=True)
            if link.get("note")
        ]
        subjects += [(entry["title"], dict.fromkeys(targets, 1), own)] if len(targets) > 2 else []
    titles = [(title, holders, None) for title, holders in titled.items()]
    return titles, *(random.Random(0).sample(each, min(_SAMPLE, len(each))) for each in (links, subjects))


def _embedded(kbs, cwd, env):
    flags = [part for kb in kbs for part in ("--kb", str(kb))]
    subprocess.run([*KERNEL, "kb", "embed", *flags], cwd=cwd, env=env, check=True, stdout=subprocess.DEVNULL)
    return started([*KERNEL, "mcp", "--tier", "read", *flags], cwd, env)


def _first(ranked, gains):
    return bool(ranked) and ranked[0] in gains


def _scored(client, label, judged, score):
    """`judged` holds each query, its gains, and an entry to leave out of the results."""
    scores, times = defaultdict(list), defaultdict(list)
    for mode in MODES:
        for query, gains, left_out in judged:
            began = time.perf_counter()
            reply = client.call("kb_search", query=query, mode=mode)
            times[mode].append(time.perf_counter() - began)
            ranked = [(hit["kb_name"], hit["id"]) for hit in reply["results"]]
            scores[mode].append(score([each for each in ranked if each != left_out], gains))
    return [[label, *(f"{mean(scores[m]):.3f} ({median(times[m]) * 1000:.0f} ms)" for m in MODES)]]
