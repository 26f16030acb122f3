"""A query with values filled in, such as JQL. A part in `[[ ]]` is left out when its value is absent."""

import re
from collections.abc import Mapping, Sequence

MAX_CHARACTERS = 10_000
_OPTIONAL = re.compile(r"\[\[(.*?)\]\]", re.DOTALL)
_VALUE = re.compile(r"\{(since|seen)\}")
_TOKEN = re.compile(r"""\\.|["']|\{(since|seen)\}""")


def checked(template: str) -> str:
    """Raises `ValueError` if a first sync, which has no values, could not send it."""
    if len(template) > MAX_CHARACTERS:
        raise ValueError(f"it has over {MAX_CHARACTERS:,} characters")
    if "{since}" not in template:
        raise ValueError("it needs {since}, as in `project = PAY [[AND updated >= {since}]]`")
    if found := _VALUE.search(_OPTIONAL.sub("", template)):
        raise ValueError(f"put the clause with {found[0]} in [[ ]], so that a first sync can leave it out")
    return template


def fill(template: str, values: Mapping[str, Sequence[str]]) -> str:
    """Each value is escaped for the quotes around it. Outside quotes, it is quoted if it needs to be."""

    def kept(part: re.Match[str]) -> str:
        return part[1] if all(values.get(name) for name in _VALUE.findall(part[1])) else ""

    quote = ""

    def filled(token: re.Match[str]) -> str:
        nonlocal quote
        if token[1]:
            return ",".join(_escaped(value, quote) for value in values[token[1]])
        if token[0] in ('"', "'") and quote in ("", token[0]):
            quote = "" if quote else token[0]
        return token[0]

    return _TOKEN.sub(filled, _OPTIONAL.sub(kept, template)).strip()


def _escaped(value: str, quote: str) -> str:
    if not quote:
        is_plain = re.fullmatch(r"[0-9][0-9TZ:.+-]*", value)
        return value if is_plain else '"' + _escaped(value, '"') + '"'
    return re.sub(r"[\r\n]", " ", value).replace("\\", "\\\\").replace(quote, f"\\{quote}")
