"""Frontmatter spelled as Braid spells it (YAML 1.2, never folded), so that neither program rewrites the other's files.

PyYAML quotes by the rules of YAML 1.1 and would change most files.
"""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from kernel import ValidationFailed

MAX_KEY_CHARACTERS = 1000
_UNPRINTABLE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff"
_NEEDS_ESCAPES = re.compile(f"[{_UNPRINTABLE}]")
_ESCAPED = re.compile(f'[{_UNPRINTABLE}\t"\\\\]')
_ESCAPES = dict(zip('\0\a\b\t\v\f\r\x1b"\\', '0abtvfre"\\', strict=True))
_OTHER_TYPE = re.compile(
    r"|~|null|Null|NULL|true|True|TRUE|false|False|FALSE|0o[0-7]+|0x[0-9a-fA-F]+|\.(?:nan|NaN|NAN)"
    r"|[-+]?(?:\.(?:inf|Inf|INF)|(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)
_SYNTAX = re.compile(r"""\A[ \t#,\[\]{}&*!|>%@`"']|(?:\A[-?]|:)(?:[ \t]|\Z)|[ \t](?:#|\Z)""")
_COLLATION = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_ONE_LINE_BELOW = 40


def frontmatter(fields: Mapping[str, Any]) -> str:
    """The lines between the fences, without a final line end."""
    names = sorted(fields, key=_order)
    text = "\n".join(f"{_key(name)}: {_value(fields[name])}" for name in names)
    # Braid trims the end of the frontmatter, and with it that of a last literal block. An id must stay exact.
    return text if names[-1] == "id" else text.rstrip(" \t\n")


def number(value: float) -> str:
    """A number as JavaScript prints it, except that a long integer keeps all its digits."""
    if isinstance(value, int):
        return str(value)
    if not math.isfinite(value):
        return {"inf": ".inf", "-inf": "-.inf"}.get(str(value), ".nan")
    if value == 0 or 1e-6 <= abs(value) < 1e21:
        return format(Decimal(repr(value)).normalize(), "f")
    return re.sub(r"(?<=e[-+])0", "", repr(value))


@lru_cache(maxsize=4096)
def _order(name: str) -> tuple[Any, ...]:
    if re.fullmatch(r"0|[1-9][0-9]{0,9}", name) and int(name) < 2**32 - 1:
        return (0, int(name))
    accented = unicodedata.normalize("NFD", name.casefold())
    letters = [
        _COLLATION.index(each) - len(_COLLATION) if each in _COLLATION else ord(each)
        for each in accented
        if not unicodedata.combining(each)
    ]
    return (1, letters, accented, name.swapcase())


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    if "\n" in name or name.startswith("\ufeff"):  # at the start of a line, it would be a byte-order mark
        text = _double_quoted(name, wrap=False)
    else:
        text = _quoted(name) if name.startswith(("---", "...")) else _string(name)
    if len(text) > MAX_KEY_CHARACTERS:
        raise ValidationFailed(f"It has a key of over {MAX_KEY_CHARACTERS:,} characters.")
    return text


def _value(value: Any) -> str:
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number(value)
    return _NEEDS_ESCAPES.sub(_escape, json.dumps(value, ensure_ascii=False))


def _string(text: str) -> str:
    if "\n" in text:
        return _block(text) if _fits_a_block(text) else _double_quoted(text)
    if _NEEDS_ESCAPES.search(text) or _SYNTAX.search(text) or _OTHER_TYPE.fullmatch(text):
        return _quoted(text)
    return text


def _quoted(text: str) -> str:
    if '"' in text and "'" not in text and not _NEEDS_ESCAPES.search(text):
        return f"'{text}'"
    return _double_quoted(text)


def _fits_a_block(text: str) -> bool:
    last = text.rpartition("\n")[2]
    # libyaml takes a tab at the start of a block for indentation.
    starts_well = text.lstrip(" \n")[:1] not in ("", "\t")
    return starts_well and not _NEEDS_ESCAPES.search(text) and bool(not last or last.strip(" \t"))


def _block(text: str) -> str:
    ends = text[len(text.rstrip(" \t\n")) :].count("\n")
    header = ("2" if text.lstrip("\n").startswith(" ") else "") + {0: "-", 1: ""}.get(ends, "+")
    first, *rest = text.removesuffix("\n").split("\n")
    return "\n".join([f"|{header}", f"  {first}", *(line and f"  {line}" for line in rest)])


def _double_quoted(text: str, *, wrap: bool = True) -> str:
    escaped = _ESCAPED.sub(_escape, text).replace(" \n", "\\ \n")
    if wrap and len(json.dumps(text, ensure_ascii=False).encode("utf-16-le")) // 2 >= _ONE_LINE_BELOW:
        # A reader folds away one line break of each run, and the spaces that follow it.
        inner = re.sub(
            r"(\n+)( ?)", lambda run: run[1] + "\n  " + (run[2] and "\\ "), escaped.removesuffix("\n")
        )
        return f'"{inner}\\n"' if text.endswith("\n") else f'"{inner}"'
    return '"' + escaped.replace("\n", "\\n") + '"'


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return "\\" + (_ESCAPES.get(found[0]) or (f"x{code:02x}" if code < 256 else f"u{code:04x}"))
