"""The Python in a Jupyter notebook's cells, and the lines of the file that it is on."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from kernel import Unreadable
from kernel_notes.source.languages.manifests import strings, table, tables

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_MAGIC = re.compile(r"(\s*+)(?:[\w, ]+=\s*)?(?:%%?[a-zA-Z]|![^=]|\?)|(\s*)[\w.]+\?\??\s*$")
_WITH_CODE = re.compile(r"\s*%%(?:time|timeit|capture|prun)\b")


def code_of(notebook: str) -> str:
    return "\n".join(code for _, code in _lines(notebook))


def origins(notebook: str) -> list[int]:
    return [line for line, _ in _lines(notebook)]


@lru_cache(maxsize=1)
def _lines(notebook: str) -> list[tuple[int, str]]:
    """Each line of code, after the file's line that holds it."""
    try:
        data = table(json.loads(notebook or '{"cells": []}'))
    except (ValueError, RecursionError):
        raise Unreadable("It is not valid JSON, as a notebook must be.", suggestion="Fix it.") from None
    if not isinstance(data.get("cells"), list):
        raise Unreadable("It has no `cells`.", suggestion="Save it again with a current Jupyter.")
    kernel = table(table(data.get("metadata")).get("kernelspec")).get("language", "python")
    if not str(kernel).lower().startswith("python"):
        raise Unreadable(
            f"Its cells are in {str(kernel)[:40]}, and only Python's are read.", suggestion="Exclude it."
        )
    places, lines = _sources(notebook), []
    for cell in tables(data["cells"]):
        pieces = strings(cell.get("source"))
        starts = [next((line for line, found in places if found == piece), 1) for piece in pieces]
        if cell.get("cell_type") == "code" and pieces and _is_python(pieces[0]):
            for start, piece in zip(starts, pieces, strict=True):
                lines += [(start, _without_magic(code)) for code in re.split(r"\r?\n", piece.rstrip("\r\n"))]
    return lines


def _sources(notebook: str) -> Iterator[tuple[int, Any]]:
    """The strings under each `source` key, with their lines, which `json` does not give."""
    line, position, within = 1, 0, False
    for found in _STRING.finditer(notebook):
        line, position = line + notebook.count("\n", position, found.start()), found.start()
        if notebook[found.end() : found.end() + 9].lstrip().startswith(":"):
            within = found[0] == '"source"'
        elif within:
            yield line, json.loads(found[0])


def _is_python(start: str) -> bool:
    return not start.lstrip().startswith("%%") or bool(_WITH_CODE.match(start))


def _without_magic(code: str) -> str:
    """`%run` brings in another file, so it counts as an import that is computed."""
    if run := re.match(r"(\s*)%run\s+(\S+)", code):
        return f"{run[1]}__import__(run({run[2]!r}))"
    if timed := re.match(r"(\s*)%time(?:it)?\s+(\w.*)", code):
        return timed[1] + timed[2]
    return f"{magic[1] or magic[2] or ''}pass" if (magic := _MAGIC.match(code)) else code
