"""The file names of numbered decision records. This is apart from `adr`, so that a start loads no markdown parser."""

import re

_NUMBERED = re.compile(r"(adr[-_ ]?)?([0-9]{1,5})(?![0-9]|-[0-9]{2}-[0-9]{2})([-_ ]?)", re.IGNORECASE)


def adr_name_parts(name: str) -> tuple[str, str, str] | None:
    """The prefix, digits and separator of a numbered record's file name: `ADR-`, `007` and `_` in `ADR-007_tax.md`."""
    found = _NUMBERED.match(name)
    return (found[1] or "", found[2], found[3]) if found else None
