"""Other programs on the same collection and the same calls. Each is a module here, with `measure`."""

import importlib
import json
import random
import time
from statistics import median

import psutil
from collection import generate
from driving import Refused

RIVALS = {"Pyrite": "pyrite", "basic-memory": "basic_memory"}
"""Each one's name, and its option. Its module is `rival_` and the option."""
BODY = "A decision, its reasons, and what was tried before it. " * 20
CHANGE = "Changed by the benchmark"
FOUND = 0.3
"""The share of searches that must find something. A rival may want every word, and a third of them have one."""
_FEWEST_CALLS, _SECONDS_A_KIND = 15, 6


def measured(scratch, count, options):
    """The name and figures of each rival that was asked for. Each gets the collection as it was generated."""
    for name, option in RIVALS.items():
        if program := getattr(options, option):
            place = scratch / f"{option}-{count}"
            collection = generate(place / "project", count)
            module = importlib.import_module(f"rival_{option}")
            figures = module.measure(program, collection, place / "home", options.rival_timeout)
            if "update" in figures:
                _check_files(collection)
            yield name, figures


def _check_files(collection):
    """A write counts only if it reached a file."""
    texts = [path.read_text("utf-8") for path in collection.root.rglob("*.md")]
    created, updated = len(texts) - len(collection.entries), sum(CHANGE in text for text in texts)
    if created < _FEWEST_CALLS or updated < len(set(chosen(collection)[1][:_FEWEST_CALLS])):
        raise AssertionError(f"Only {created} files were created, and {updated} updated.")


def answer(client, tool, /, **arguments):
    return _data(tool, client.text(tool, **arguments))


def _data(tool, text):
    """Both rivals send their refusals as if they were results, so those are raised here."""
    if not text.startswith("{") or (reply := json.loads(text)).get("error"):
        raise Refused(f"{tool}: {text[:500]}")
    return reply


def timed(client, tool, calls, proof, share=1.0):
    """The median time of as many of the calls as fit into a few seconds. `proof` must hold for `share` of them."""
    times, empty = [], []
    for arguments in calls:
        began = time.perf_counter()
        text = client.text(tool, **arguments)
        times.append(time.perf_counter() - began)
        if not proof(_data(tool, text)):
            empty.append(text[:500])
        if len(times) >= _FEWEST_CALLS and sum(times) > _SECONDS_A_KIND:
            break
    if len(empty) > (1 - share) * len(times):
        raise Refused(f"{len(empty)} of {len(times)} calls of {tool} gave no result, such as {empty[0]}")
    return median(times)


def chosen(collection):
    """The entries that kernel reads, and those that it updates."""
    chance = random.Random(0)
    return chance.choices(collection.entries, k=300), chance.choices(collection.entries, k=100)


def wait_until_idle(client, timeout):
    """So that no call is timed beside work in the background."""
    server, deadline = psutil.Process(client.process.pid), time.monotonic() + timeout
    while server.cpu_percent(2) > 10:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{client.process.args} was still at work after {timeout} s.")
