"""The code in a Vue, Svelte or Astro file: its scripts, and the expressions in its markup."""

import re
from collections.abc import Iterator

_BLOCK = re.compile(
    r"""<!--.*?(?:-->|\Z)|\A---$(?P<front>.*?)^---$"""
    r"""|<(?P<tag>script|style)(?P<attributes>(?:\s(?:[^<>"']|"[^"]{0,999}"|'[^']{0,999}'){0,999}?)?)"""
    r"""(?:/>|>(?P<body>.*?)(?:</(?P=tag)\s*>|\Z))""",
    re.DOTALL | re.MULTILINE,
)
_NOT_CODE = re.compile(r"""\btype=["']?(?!module|(?:text|application)/(?:java|type)script)\w""")
_SOURCE = re.compile(
    r"""<(?:script|style|template)\s[^<>]{0,999}?(?<=\s)src=(["'])(?!/|\w+:|\{)([^"'\n]+)\1"""
)
_IMPORT = re.compile(r"""\bimport\((?:\s*+(["'`])[^"'`\n]*\1\s*\)|[^()\n]{0,200}\)|)""")
_EXPRESSION = re.compile(
    r"""\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}|\s(?:[:@#]|v-)[\w.:-]*+="(?P<value>[^"]*+)\""""
    r"""|<[A-Z][\w.]*|\s(?:use|transition|in|out|animate):(?P<action>\w+)"""
)
_STRING = re.compile(r""""[^"\n]*+"|'[^'\n]*+'""")


def scripts_of(component: str) -> str:
    """The scripts, and each import that the markup makes, on their original lines."""
    pieces = list(_scripts(component))
    for found in _SOURCE.finditer(_blanked(component, keep_tags=True)):
        bare = not found[2].startswith((".", "@", "~", "$"))
        pieces.append((found.start(2), f';import "{"./" * bare}{found[2]}";'))
    for found in _IMPORT.finditer(_blanked(component)):
        call = found[0] if found[0].endswith(")") else "import(expression)"
        pieces.append((found.start(), f";{call};"))
    return _on_their_lines(component, pieces)


def markup_of(component: str) -> str:
    """The expressions and component names in the markup, less their strings, on their original lines."""
    found = _EXPRESSION.finditer(_blanked(component))
    pieces = [(each.start(each.lastgroup or 0), each[each.lastgroup or 0]) for each in found]
    return _on_their_lines(component, [(start, f" {_STRING.sub('', code)}") for start, code in pieces])


def _scripts(component: str) -> Iterator[tuple[int, str]]:
    for block in _BLOCK.finditer(component):
        if block["front"]:
            yield block.start("front"), block["front"]
        elif block["tag"] == "script" and block["body"] and not _NOT_CODE.search(block["attributes"]):
            yield block.start("body"), block["body"]


def _blanked(component: str, keep_tags: bool = False) -> str:
    """The markup alone, with every character where it was."""

    def blank(block: re.Match[str]) -> str:
        kept = block.end("attributes") - block.start() if keep_tags and block["tag"] else 0
        return block[0][:kept] + re.sub(r"[^\n]", " ", block[0][kept:])

    return _BLOCK.sub(blank, component)


def _on_their_lines(component: str, pieces: list[tuple[int, str]]) -> str:
    kept, position, owed = [], 0, 0
    for start, code in sorted(pieces):
        owed += component.count("\n", position, start)
        kept += ["\n" * owed, code]
        position, owed = start, min(owed, 0) - code.count("\n")
    return "".join(kept)
