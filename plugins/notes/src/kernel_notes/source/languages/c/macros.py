"""Hide from the grammar what only the preprocessor understands. Every byte stays where it is."""

import re
from collections.abc import Iterator

_PARTS = {
    b"keyword": rb"(?:return|else|static|extern|const|struct|int|void|char)\b",
    b"macro": rb"(?:_*+[A-Z][A-Z0-9_]{2,}+|[A-Z][a-zA-Z]{1,20}+_[A-Z]{3}[A-Z0-9_]*+"
    rb"|__(?!attribute|declspec|asm|typeof|extension|int\d)[a-z_]++)\b",
    b"arguments": rb"[ \t]?\((?:[^();{}]|\((?:[^();{}]|\([^();{}]*+\))*+\))*+\)",
}
_NOT_CODE = re.compile(
    rb"""//[^\n]*+|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.){1,4}'|\#(?:[^\n\\]|\\.)*+""",
    re.DOTALL,
)
_EXPORTED = re.compile(
    rb"(?:class|struct)\s++(%(macro)s(?:%(arguments)s)?)\s++(?!final\b)\w++\s*+(?:final\s*+)?(?:\{|:(?!:))"
    % _PARTS
)
_USE = re.compile(
    rb"(?=[A-Z_])(?<![\w.>])(%(macro)s)(%(arguments)s)?+(?=\s++[\w~*\[:-]|\s*+(?:[{};=]|\Z))" % _PARTS
)
# Where a macro is not an expression: what ends the text before it, and what starts the text after it.
_PLACES = [
    (re.compile(b"(?:%s)\\Z" % (before % _PARTS)), re.compile(after % _PARTS))
    for before, after in (
        # Alone on a line, as BEGIN_NAMESPACE is, or before a type and a name
        (rb"[;{}]|\A|(?:public|private|protected):", rb"[ \t]*+(?:\n\s*+(?![{:-]|\w++\s*+\([^;{]*+\{)|\Z)"),
        (rb"", rb"\s++(?:(?!(?:const|volatile)\s*[*&])[a-zA-Z_][\w:]*+(?:<|[\s*&]++[a-zA-Z_~])|~)"),
        # Before a constructor, or between a type and a name
        (rb"", rb"\s++\w++%(arguments)s\s*+:[^:]"),
        (rb"\b(?:explicit|constexpr|void|int|char|long|bool|\w+_t)|\*", rb"\s++\w++\s*+\("),
        # After a declarator, as in `void f() const NOEXCEPT` and `int a GUARDED_BY(b)`
        (rb"\)|\bconst|\boverride", rb"\s*+(?:[{;]|: \w++\(|->|%(macro)s)"),
        (rb"[\w>*&] [*&]*(?!%(keyword)s)[a-z_]\w*|\]", rb"(?<=\))\s*+[;=]"),
    )
]
_AS_TYPE = re.compile(rb"[ \t]++\**\w++\s*+[;=(\[,]")
_OTHERS = [
    re.compile(pattern % _PARTS)
    for pattern in (
        rb"\n[ \t]++(\w{0,20}?(?i:for_?each)\w*+%(arguments)s)(?=\s*+[^;\s])",  # a loop
        rb"(,\s*+(?:[<>=!]=?\s*+(?=\))|(?=,)))",  # an operator as an argument, or nothing
        rb"va_arg\([^,()]++,[\w ]++(\*++)\)",
        rb"new [\w:]++(\*++)\[",
        rb" (\w++\(\d++, ?\d++\))\s++\w++\(",  # which arguments are a format and its values
        rb"if (%(macro)s) \(",
    )
]
_DEFINE = re.compile(
    rb"(\#[ \t]*+define[ \t]++\w++(?:\([^)]{0,999}+\))?+(?:[ \t]|\\\n)?)((?:[^\n\\]|\\.)*+)", re.DOTALL
)
_CONDITIONAL = re.compile(rb"^[ \t]*+\#[ \t]*+(if|el|endif)(?:[^\n\\]|\\.)*+", re.MULTILINE | re.DOTALL)
_SPACED_DIRECTIVE = re.compile(rb"(\#(?:[ \t]*+[^\s\#]++)++)([ \t]++)\n")
_BLANK = bytes(each if each == ord("\n") else ord(" ") for each in range(256))


def prepared(source: bytes) -> bytes:
    """The grammar misreads a directive that ends in spaces, and takes `class API Name {}` for a function."""
    source = _SPACED_DIRECTIVE.sub(lambda found: b"%s\n%s" % (found[1], found[2]), source)
    return _blanked(source, (found.span(1) for found in _EXPORTED.finditer(source)))


def without_macros(source: bytes) -> bytes:
    source = _DEFINE.sub(_plain_body, without_conditions(source))
    return _blanked(
        source, _unknown(bytearray(_NOT_CODE.sub(lambda found: found[0].translate(_BLANK), source)))
    )


def _unknown(code: bytearray) -> Iterator[tuple[int, int]]:
    for found in _USE.finditer(bytes(code)):
        start, end = found.span()
        before = bytes(code[max(start - 400, 0) : start]).rstrip()[-60:]
        if any(after.match(code, end) and ending.search(before) for ending, after in _PLACES):
            code[start:end] = found[0].translate(_BLANK)  # the next macro must see what came before this one
            yield start, end
        elif found[2] and _AS_TYPE.match(code, end):  # as in `LIST_HEAD(a, b) items;`
            yield found.span(2)
    yield from (found.span(1) for pattern in _OTHERS for found in pattern.finditer(code))


def _blanked(source: bytes, spans: Iterator[tuple[int, int]]) -> bytes:
    result = bytearray(source)
    for start, end in spans:
        result[start:end] = source[start:end].translate(_BLANK)
    return bytes(result)


def _plain_body(define: re.Match[bytes]) -> bytes:
    """The grammar trips on a comment, or a line of nothing but a backslash, in the middle of a macro."""
    if b"\n" not in define[2] and not re.search(rb"\*/\s*\S", define[2]):
        return define[0]
    return define[1] + re.sub(rb"[^\n\\]|\\(?!\n)", b"_", define[2])


def without_conditions(source: bytes) -> bytes:
    """Blank each `#if`, which may be in the middle of a statement. Of branches that each open a bracket, keep one."""
    pieces, position, dropping = [], 0, [False]
    for found in _CONDITIONAL.finditer(source):
        branch = source[position : found.start()]
        pieces += [branch.translate(_BLANK) if dropping[-1] else branch, found[0].translate(_BLANK)]
        position = found.end()
        if found[1] == b"if":
            dropping.append(dropping[-1])
        elif found[1] == b"el":
            has_open_brace = branch.count(b"{") != branch.count(b"}")
            dropping[-1] |= has_open_brace or branch.count(b"(") > branch.count(b")")
        elif len(dropping) > 1:
            dropping.pop()
    return b"".join([*pieces, source[position:]])
