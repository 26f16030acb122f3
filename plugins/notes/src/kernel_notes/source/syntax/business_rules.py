"""Business rules in a source file: limits, guards, validation, named constants and checks that throw."""

import re
from collections.abc import Iterator

from kernel_notes.source.roles import SCRIPTS
from kernel_notes.source.syntax.base import Language, capture, line_finder, line_of, one_line, parse
from kernel_notes.source.syntax.extract import first_error, without_comments
from kernel_notes.source.syntax.guards import refusals

_TYPES = ("numeric_limit", "permission_guard", "schema_validation", "business_constant", "conditional_throw")
_STRINGS = re.compile(r""""(?:[^"\\]|\\.)*+"|`[^`]*+`|(?<![&<])'(?:[^'\\]|\\.)*+\'""")
_NUMBER = r"-?\d[\d_]*+(?:\.\d++)?+[a-zA-Z]{0,2}+\b"
_BOUND = rf"{_NUMBER}|(?:\w++(?:\.|::))*+[A-Za-z_]\w*+(?![(.\[<])"
_OPERAND = (
    r"""(?<![\w.$@])(?:(?P<call>\w++\()(?!\)))?[$@]?[A-Za-z_](?:[\w$]|\??\.|->|\(\)|\[""\])*+(?(call)\))"""
)
_COMPARISONS = (
    re.compile(rf"(?P<operand>{_OPERAND})\s*+[<>]=?\s*+(?P<bound>{_BOUND})"),
    re.compile(rf"(?<![\w.<])(?P<bound>{_NUMBER})\s++[<>]=?\s++(?P<operand>{_OPERAND})"),
)
_LOOP = re.compile(r"\s*(?:\} )?(?:for|while|#\s*(?:if|elif))\b")
_ASSIGNMENT = re.compile(
    r"(?<![\w.])(?:self\.|this\.)?(\w++)(?:\s*+:\s*+[^=(),]{1,60}?)??\s*+:?=(?![=>])\s*+(\S.*)"
)
_MACRO = re.compile(r"""^\s*+(?:#\s*+define\s++|define\(["'])(\w++)(?:\s++|["'],)""")
_GO_TYPE = re.compile(r"^\s*+(?:const |var )?+(\w++) ++[\w.]++ ++=(?!=)")
_AMOUNT = re.compile(
    r"""(?:\(\s*+|(?:new )?[\w.:]++(?<!Exception)(?<!Error)\(\s*+(?:\w++=)?["']?|[\w.]++ \* )?"""
    r"(-?\d[\d_]*+(?:\.\d++)?+)(?!x)"
)
_LIMIT = frozenset({"max", "min", "maximum", "minimum", "limit", "threshold"})
_BUSINESS = frozenset(
    re.findall(
        r"\w+",
        """price fee tax vat rate discount cost commission interest penalty timeout retry retrie quota ttl expiry
        expiration lifetime grace attempt percent percentage deposit refund shipping surcharge salary""",
    )
)
_MEASURES = _BUSINESS | frozenset(
    re.findall(r"\w+", "amount balance quantity qty stock age credit subtotal budget password rating seat")
)
_UNITS = frozenset(
    re.findall(r"\w+", "ms millis second sec minute hour day week month year cent delay interval")
)
# A comparison with one of these is program logic, not a business rule.
_MECHANICS = frozenset(
    re.findall(r"\w+", "version index idx pos offset code status char byte bit major minor ord")
)
_OF_A_NUMBER_TYPE = re.compile(
    r"\w*(?:INT\d*|LONG|SHRT|CHAR|^S?SIZE|SSIZE_T)_M(?:AX|IN)|M(?:AX|IN)_(?:VALUE|SAFE_INTEGER)"
)
_SMALLEST_LIMIT = 5
_NO_RULE = re.compile(
    r"(?:raise|throw|return Err\(|panic\()\s*+(?:e|ex|exc|\w*[eE]rr|error)?\)?;?$"
    r"|.{0,20}(?:NotImplemented|AssertionError|StopIteration|StopAsyncIteration|unreachable|Skip)"
)
_PERMISSION = re.compile(
    r"(?<!def )(?<!function )(?<!boolean )\b(?:is_?(?:admin|staff|superuser|owner|authenticated|authori[sz]ed)"
    r"|(?:has|check|requires?)_?(?:any_?)?(?:role|perm|permission|scope|access|authority)s?"
    r"|can_?(?:access|edit|delete|read|write|view)|login_required|permission_required)\b"
    r"(?!\??:\s*bool| bool|\s*=[^=]|(?<=[nN]Read)\(\)|(?<=Write)\(\))"
    r"|\b(?:roles?|permissions?|scopes)(?:\(\))?\s*+(?:[=!]==?|\.(?:includes|contains|has|equals)\()"
    r"|\bnot in [\w.]*\b(?:roles|permissions)\b|@(?:PreAuthorize|RolesAllowed|Secured|Roles|UseGuards)\b"
    r"|\b(?:throw|raise|return|Err)\b.{0,60}?(?:Forbidden|Unauthori[sz]ed|Permission(?:Denied|Error)|AccessDenied)\w*",
    re.IGNORECASE,
)
_VALIDATION = re.compile(
    r"(?<!Math)(?<!math)(?<!np)\.(?:min|max|email|regex|uuid|url|positive|nonnegative|nonempty|required|minLength|maxLength)\("
    r"|^\s*validates?(?:_\w+_of)? :"
    r"|\[(?:Required|Range|StringLength|(?:Min|Max)Length|RegularExpression|EmailAddress)[](,]"
    r"|@(?:Is[A-Z]\w*|Min|Max|(?:Min|Max)?Length|Matches|Size|Not(?:Null|Blank|Empty)|Email|Pattern|Positive\w*"
    r"|Decimal(?:Min|Max)|Valid|(?:field_|model_)?validator|validates)\b"
    r"|\b(?:Field|\w+Field|con(?:int|str|float|list))\(.{0,200}?\b(?:[gl][te]|(?:min|max)_\w+|pattern|regex)\s*="
    r"|\b(?:Min|Max)(?:Value|Length)Validator\(|\b(?:validate|binding):\"[^\"]*\"|#\[(?:validate|garde)\b"
)
_Found = tuple[str, int, str]


def find_rules(language: Language, path: str, source: str) -> tuple[list[dict[str, str]], int]:
    """The rules, by type and then by line, and the line where parsing failed, or 0."""
    code = language.code(source).encode()
    root = parse(language, code)
    captured = capture(language, root)
    lines = [line[:500] for line in without_comments(code, captured.get("comment", [])).split("\n")]
    throws = {line_of(each.node): each.said for each in refusals(captured) if not _NO_RULE.match(each.thrown)}
    found = [each for n, line in enumerate(lines, 1) for each in _on_line(path, n, line, n in throws)]
    guards = {number for kind, number, _ in found if kind == "permission_guard"}
    found += [("conditional_throw", n, said) for n, said in throws.items() if n not in guards]
    find_line = line_finder(language, source)
    rules = [
        {
            "type": kind,
            "description": said,
            "location": f"line {find_line(n)}",
            "evidence": one_line(" ".join(lines[n - 1 : n + 1])),
        }
        for kind, n, said in sorted(found, key=lambda each: (_TYPES.index(each[0]), each[1]))
    ]
    error = first_error(root)
    return rules, error and find_line(error)


def _on_line(path: str, number: int, line: str, throws: bool) -> Iterator[_Found]:
    bare = _STRINGS.sub(_number_or_nothing, _MACRO.sub(r"\1 = ", line))
    if path.endswith(".go"):
        bare = _GO_TYPE.sub(r"\1 =", bare)
    if (assigned := _ASSIGNMENT.search(bare)) and (kind := _constant(assigned[1], assigned[2])):
        yield kind, number, f"{'Limit' if kind == 'numeric_limit' else 'Constant'}: {one_line(line, 120)}"
    elif not _LOOP.match(bare):
        compared = (each for pattern in _COMPARISONS for each in pattern.finditer(bare))
        if limits := [each[0] for each in compared if _is_limit(each["operand"], each["bound"], throws)]:
            yield "numeric_limit", number, f"Limit: {one_line(limits[0])}"
    if _PERMISSION.search(bare) and not re.match(r"\s*(?:import|from|use)\b", bare):
        yield "permission_guard", number, f"Permission check: {one_line(line, 120)}"
    check = _VALIDATION.search(line if path.endswith(".go") else bare)
    # Outside JavaScript, `a.max(b)` is arithmetic.
    if check and (path.endswith(SCRIPTS) or not check[0].startswith(".")):
        yield "schema_validation", number, f"Validation: {one_line(line, 120)}"


def _number_or_nothing(string: re.Match[str]) -> str:
    """A decimal is often written as a string."""
    return string[0] if re.fullmatch(r"[\d.]+", string[0][1:-1]) else '""'


def _value(amount: re.Match[str]) -> float:
    return float(amount[1].replace("_", ""))


def _words(name: str) -> set[str]:
    """Each in lower case, and without its plural too."""
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    return words | {word.removesuffix("s") for word in words}


def _is_limit(operand: str, bound: str, throws: bool) -> bool:
    """`age < 18` and `size > MAX_SIZE` are limits. `len(a) > 0` and `i < 9` are not."""
    words = _words(operand)
    if not (number := _AMOUNT.match(bound)):
        name = re.split(r"\.|::", bound)[-1]
        is_own = name.isupper() and "_" in name and not _OF_A_NUMBER_TYPE.fullmatch(name)
        return is_own and bool(_words(name) & _LIMIT) and not throws
    if words & _MEASURES:
        return True
    is_named = re.search(r"[a-zA-Z]{3}", re.sub(r"\b(?:len|length|size|self|this)\b", "", operand))
    is_notable = abs(_value(number)) >= _SMALLEST_LIMIT or "." in number[1]
    return bool(is_named) and is_notable and not words & _MECHANICS


def _constant(name: str, value: str) -> str | None:
    """A number with a name that says it is a limit, a price or a time. A variable that starts at 0 is none."""
    words, is_upper, amount = _words(name), len(name) > 1 and name.isupper(), _AMOUNT.match(value)
    if not amount or not (is_upper or _value(amount) not in (0, -1, 1)):
        return None
    if words & _LIMIT:
        return "numeric_limit"
    return "business_constant" if words & _BUSINESS or (is_upper and words & (_UNITS | _MEASURES)) else None
