"""Business rules in a source file: limits, guards, validation, named constants and checks that throw."""

import re
from collections.abc import Iterator

from kernel_notes.source.extract import first_error, without_comments
from kernel_notes.source.guards import refusals
from kernel_notes.source.languages.base import Language, line_of, one_line

_TYPES = ("numeric_limit", "permission_guard", "schema_validation", "business_constant", "conditional_throw")
_STRINGS = re.compile(r""""(?:[^"\\]|\\.)*+"|`[^`]*+`|(?<![&<])'(?:[^'\\]|\\.)*+\'""")
_NUMBER = r"-?\d[\w.]*+"
_COMPARISON = re.compile(
    rf"(?<![<>=-])(?:[<>]=?)(?![<>])\s*+{_NUMBER}|(?<![\w.\[;] )(?<![\w.<]){_NUMBER}\s++[<>]=?\s"
)
_EQUALITY = re.compile(rf"[=!]==?\s*+{_NUMBER}")
_COUNTING = re.compile(r"^\s*for\b")
_ASSIGNMENT = re.compile(
    r"(?<![\w.])(?:self\.|this\.)?(\w++)(?:\s*+:\s*+[^=(),]{1,60}?)??\s*+:?=(?![=>])\s*+(\S.*)"
)
_GO_TYPE = re.compile(r"^\s*+(?:const |var )?+(\w++) ++[\w.]++ ++=(?!=)")
_LITERAL = re.compile(
    r"""-?\d|["'`]|(?:new )?[\w.:]++\(\s*+(?:\w++=)?\d|(?:new )?[\w.]*Decimal\(""|(?:true|false)\b""",
    re.IGNORECASE,
)
_LIMIT = re.compile(r"(?:^|_)(?:max|min|maximum|minimum|limits?|threshold)(?:_|$)")
_BUSINESS = re.compile(
    r"(?:^|_)(?:price|fee|tax|vat|rate|discount|cost|commission|interest|penalty|timeout|retry|retries|quota|ttl|expiry)s?(?:_|$)"
)
_PERMISSION = re.compile(
    r"(?<!def )(?<!function )(?<!boolean )\b(?:is_?(?:admin|staff|superuser|owner|authenticated|authori[sz]ed)"
    r"|(?:has|check|requires?)_?(?:any_?)?(?:role|perm|permission|scope|access|authority)s?"
    r"|can_?(?:access|edit|delete|read|write|view)|login_required|permission_required)\b"
    r"(?!\??:\s*bool| bool)"
    r"|\b(?:roles?|permissions?|scopes)(?:\(\))?\s*+(?:[=!]==?|\.(?:includes|contains|has|equals)\()"
    r"|\bnot in [\w.]*\b(?:roles|permissions)\b|@(?:PreAuthorize|RolesAllowed|Secured|Roles|UseGuards)\b"
    r"|\b(?:throw|raise|return|Err)\b.{0,60}?(?:Forbidden|Unauthori[sz]ed|Permission(?:Denied|Error)|AccessDenied)\w*",
    re.IGNORECASE,
)
_VALIDATION = re.compile(
    r"(?<!Math)(?<!math)(?<!np)\.(?:min|max|email|regex|uuid|url|positive|nonnegative|nonempty|required|minLength|maxLength)\("
    r"|@(?:Is[A-Z]\w*|Min|Max|(?:Min|Max)?Length|Matches|Size|Not(?:Null|Blank|Empty)|Email|Pattern|Positive\w*"
    r"|Decimal(?:Min|Max)|Valid|(?:field_|model_)?validator|validates)\b"
    r"|\b(?:Field|\w+Field|con(?:int|str|float|list))\(.{0,200}?\b(?:[gl][te]|(?:min|max)_\w+|pattern|regex)\s*="
    r"|\b(?:Min|Max)(?:Value|Length)Validator\(|\b(?:validate|binding):\"[^\"]*\"|#\[(?:validate|garde)\b"
)
_ARITHMETIC = re.compile(r"\.(?:min|max)\($")
_Found = tuple[str, int, str]


def find_rules(language: Language, path: str, source: str) -> tuple[list[dict[str, str]], int]:
    """The rules, by type and then by line, and the line where parsing failed, or 0."""
    code = language.code(source).encode()
    root = language.parse(code)
    captured = language.capture(root)
    lines = [line[:500] for line in without_comments(code, captured.get("comment", [])).split("\n")]
    found = [each for number, line in enumerate(lines, 1) for each in _on_line(path, number, line)]
    guards = {number for kind, number, _ in found if kind == "permission_guard"}
    throws = (("conditional_throw", line_of(node), said) for node, said, _ in refusals(captured))
    found += [each for each in throws if each[1] not in guards]
    rules = [
        {
            "type": kind,
            "description": said,
            "location": f"line {n}",
            "evidence": one_line(" ".join(lines[n - 1 : n + 1])),
        }
        for kind, n, said in sorted(found, key=lambda each: (_TYPES.index(each[0]), each[1]))
    ]
    return rules, first_error(root)


def _on_line(path: str, number: int, line: str) -> Iterator[_Found]:
    bare = _STRINGS.sub('""', line)
    if path.endswith(".go"):
        bare = _GO_TYPE.sub(r"\1 =", bare)
    kind = None
    if (assigned := _ASSIGNMENT.search(bare)) and (kind := _constant(assigned[1], assigned[2])):
        yield kind, number, f"{'Limit' if kind == 'numeric_limit' else 'Constant'}: {one_line(line, 120)}"
    compared = _COMPARISON.search(bare) or _EQUALITY.search(bare)
    if compared and kind != "numeric_limit" and not _COUNTING.match(bare):
        before = re.search(r"[\w.()\[\]]*\s*$", bare[max(compared.start() - 40, 0) : compared.start()])
        operand = before[0].lstrip("(") if before else ""
        yield "numeric_limit", number, f"Compares with a number: {one_line(operand + compared[0])}"
    if (guard := _PERMISSION.search(bare)) and not re.match(r"\s*(?:import|from|use)\b", bare):
        yield "permission_guard", number, f"Permission check: {guard[0].strip()}"
    check = _VALIDATION.search(line if path.endswith(".go") else bare)
    if check and not (path.endswith((".rs", ".java", ".py")) and _ARITHMETIC.search(check[0])):
        yield "schema_validation", number, f"Validation: {check[0]}"


def _constant(name: str, value: str) -> str | None:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    shouted, literal = len(name) > 1 and name.isupper(), _LITERAL.match(value)
    if _LIMIT.search(words) and (shouted or value[:1].isdigit()):
        return "numeric_limit"
    return "business_constant" if literal and (shouted or _BUSINESS.search(words)) else None
