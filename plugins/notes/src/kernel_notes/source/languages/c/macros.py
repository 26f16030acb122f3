"""Hide from the grammar what only the preprocessor understands. Every byte stays where it is."""

import re

_MACRO = rb"(?:_*[A-Z][A-Z0-9_]{2,}+|__(?!attribute|declspec|asm|typeof|extension|int\d)[a-z_]++)\b"
_ARGUMENTS = rb"\((?:[^();{}]|\((?:[^();{}]|\([^();{}]*+\))*+\))*+\)"
_QUALIFIER = rb"(?:const|volatile|override|final|noexcept|operator)\b"
# Each pattern skips comments, strings and directives, and blanks its group `macro`.
_SKIPPED = (
    rb"""//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\(?s:.))*+"?|'(?:[^'\\\n]|\\.){1,4}'"""
    rb"|^[ \t]*+\#(?:[^\n\\]|\\(?s:.))*+"
)
_EXPORTED = (
    rb"\b(?:class|struct)\s++(?P<macro>%s(?:%s)?)\s++(?!final\b)\w++\s*+(?:final\s*+)?(?:\{|:(?!:))"
    % (
        _MACRO,
        _ARGUMENTS,
    )
)
_UNKNOWN = [
    # Alone on a line, between declarations: BEGIN_NAMESPACE, or Q_PROPERTY(int a)
    rb"(?:[;{}]|(?<=\n)(?=\n))[ \t]*+\n\s*+(?P<macro>(?:%(macro)s(?:%(arguments)s)?[ \t]*+\n\s*+)++)(?![{,.=|&<:+)-])",
    # Before a type and a name: API int f()
    rb"(?<![\w.>])(?P<macro>%(macro)s)\s++(?=(?!%(qualifier)s\s*[*&])[a-zA-Z_][\w:]*+(?:<|[\s*&]++[a-zA-Z_~])|~)",
    # After a declarator: void f() const NOEXCEPT, or int a GUARDED_BY(b);
    rb"(?:\)|\bconst|\boverride)\s++(?P<macro>%(macro)s(?:%(arguments)s)?)(?=\s*+(?:[{;]|->|%(macro)s))",
    rb"^[ \t]*+(?!return|else|typedef|static|extern|const|struct|unsigned)[\w:]++(?:<[^;(){}\n]*>)?[ *&]++\w++\s++"
    rb"(?P<macro>%(macro)s%(arguments)s)(?=\s*+[;=])",
    # Between a type and a name: int WINAPI f()
    rb"(?:\b(?:void|int|char|long|bool)\s++|\*\s*+)(?P<macro>%(macro)s|\w++%(arguments)s)\s++(?=\w++\()",
    # In place of a type: LIST_HEAD(a, b) items;
    rb"(?<![\w.>])%(macro)s(?P<macro>%(arguments)s)[ \t]++(?=\**\w++\s*+[;=(\[,])",
    # A type as an argument: va_arg(list, char *)
    rb"\b(?:va_arg|%(macro)s)\((?:[\w&>.*-]++,\s*+)?[\w ]++(?P<macro>\*++)(?=[,)])",
]
_PARTS = {b"macro": _MACRO, b"arguments": _ARGUMENTS, b"qualifier": _QUALIFIER}
_LOOP = rb"^[ \t]++(?P<loop>\w*(?i:for_?each)\w*+\s?%s)(?=\s*+[^;\s])" % _ARGUMENTS
_CONDITIONAL = re.compile(rb"^[ \t]*+\#[ \t]*+(if|el|endif)(?:[^\n\\]|\\.)*+", re.MULTILINE | re.DOTALL)


def without_export_macros(source: bytes) -> bytes:
    """`class API Name {}` would be read as a function."""
    return _blanked(_EXPORTED, source) if re.search(_EXPORTED, source) else source


def without_macros(source: bytes) -> bytes:
    source = _without_conditions(source)
    for pattern in _UNKNOWN:
        source = _blanked(pattern % _PARTS, source)
    return re.sub(_LOOP, lambda found: _blank(found[0]), source, flags=re.MULTILINE)


def _blanked(pattern: bytes, source: bytes) -> bytes:
    def replace(found: re.Match[bytes]) -> bytes:
        if found["macro"] is None:
            return found[0]
        start, end = found.span("macro")
        return source[found.start() : start] + _blank(found["macro"]) + source[end : found.end()]

    return re.sub(b"%s|%s" % (_SKIPPED, pattern), replace, source, flags=re.MULTILINE)


def _blank(code: bytes) -> bytes:
    return re.sub(rb"[^\n]", b" ", code)


def _without_conditions(source: bytes) -> bytes:
    """Blank each `#if`, which may be in the middle of a statement. Of branches that each open a bracket, keep one."""
    pieces, position, dropping = [], 0, [False]
    for found in _CONDITIONAL.finditer(source):
        branch = source[position : found.start()]
        pieces += [_blank(branch) if any(dropping) else branch, _blank(found[0])]
        position = found.end()
        if found[1] == b"if":
            dropping.append(False)
        elif found[1] == b"el":
            dropping[-1] |= branch.count(b"{") != branch.count(b"}") or branch.count(b"(") > branch.count(
                b")"
            )
        elif len(dropping) > 1:
            dropping.pop()
    return b"".join([*pieces, source[position:]])
