"""Governance documents, divergences from them, and business rules."""

import pytest
from notes_support import FEES

ARCHITECTURE = """# Library

Rules are in `src/core`, and holds in src/core/holds.ts.

## Constraints

- Fines are whole
  pence

```text
# Decisions
- not a heading
```
"""


def test_documents_in_the_usual_places_are_found_with_no_notes(project):
    assert project.call("get_governance_context")["detected"] is False
    homes = ["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", "Docs/brief.md", "Docs/plan.md", "Docs/project.md"]
    homes += ["Docs/adr/0001-x.md", "Workflows/ship.yml", "Quality/gates.md"]
    reply = project.write(dict.fromkeys([*homes, "README.md"], "# Title\n")).call("get_governance_context")
    assert sorted(each["path"] for each in reply["documents"]) == sorted(homes)
    assert reply["style"] == "nebula-like"


def test_a_documents_rules_reach_the_files_that_it_names(library):
    record = "# ADR 1: Desk\n\nStatus: {}\n\n## Context\n\nSee src/web/desk.ts.\n\n## Decision\n\n{}\n"
    library.generate(
        {
            "docs/architecture.md": ARCHITECTURE,
            "docs/adr/1.md": record.format("Accepted", "Use one queue."),
            "docs/adr/0.md": record.format("Superseded by 1", "Use two queues."),
            "AGENTS.md": "# Rules\n\n- Write tests\n- Never log in `src/web/desk.ts`\n",
        }
    )
    fees, desk = library.stored(FEES), library.stored("src/web/desk.ts")
    assert "Doc constraint: Fines are whole pence" in fees["invariants"]["observed"]
    assert fees["importantDecisions"]["observed"] == []
    assert desk["importantDecisions"]["observed"] == ["Doc decision: Use one queue."]
    assert desk["invariants"]["observed"] == ["Doc constraint: Never log in `src/web/desk.ts`"]


def test_divergences_are_found_filtered_and_removed_when_fixed(library):
    library.generate(
        {f"lib/u{n}.ts": "import '../src/web/app'" for n in range(5)} | {"ARCHITECTURE.md": ARCHITECTURE}
    )

    def found(**filters):
        divergences = library.call("get_divergences", **filters)["divergences"]
        return [each.get("filePath", each["evidence"]) for each in divergences]

    assert found(type="missing_file") == ["src/core/holds.ts"]
    assert found(type="undocumented_hotspot") == ["src/web/app.ts"]
    assert len(found(severity="info")) == 7
    (library.root / "ARCHITECTURE.md").unlink()
    library.generate()
    assert (found(), "divergences.json" in library.bytes()) == ([], False)


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("`src/web` must not depend on `src/core`", True),
        ("The web layer cannot import from the core layer.", True),
        ("Be careful. Code in **src/web/** may not use `src/db` or `src/core/loans.ts`.", True),
        ("`src/web/**` must never access `src.core`", True),
        ("`src/core` must not depend on `src/web`", False),
        ("`src/web` may depend on `src/core`", False),
        ("`src/we` must not depend on `src/core`", False),
    ],
)
def test_a_forbidden_dependency_is_caught_as_people_word_it(library, rule, broken):
    library.generate({"CLAUDE.md": f"- {rule}\n"})
    found = library.call("get_divergences", severity="error")["divergences"]
    assert [each["filePath"] for each in found] == ["src/web/desk.ts"] * broken


SCRIPT = """const MAX_ITEMS = 5
const lateFee = 20
const name = z.string().email()
if (!user.isAdmin) { deny() }
if (closed) { throw new Error('a > 1') }
// if (x > 1) throw y
for (let i = 0; i < 9; i++) Math.max(i, 1 << 2)
"""
RULES = {
    "a.ts": SCRIPT,
    "a.js": SCRIPT,
    "a.py": "MAX_ITEMS: int = 5\nlate_fee = 20\nname = Field(min_length=1)\n"
    "user.has_perm('x')\nif closed:\n    raise E",
    "a.go": 'package a; const MaxItems = 5\nvar lateFee = 20\ntype T struct { N int `validate:"min=1"` }\n'
    'func f() error { u.HasRole("x")\nif closed { return errors.New("x") }\n'
    'if err != nil { return fmt.Errorf("") }\n}\n',
    "a.rs": "const MAX_ITEMS: u32 = 5;\nconst LATE_FEE: u32 = 20;\n#[validate(email)] struct T;\n"
    "fn f() { user.has_role(x);\nif closed { return Err(E); }\na.max(b); }",
    "A.java": "class A { static final int MAX_ITEMS = 5;\nint lateFee = 20;\n@NotNull String name;\n"
    '@PreAuthorize("x") void f() {\nif (closed) throw new E(); } }',
}


@pytest.mark.parametrize("path", RULES)
def test_each_kind_of_business_rule_is_found_in_each_language(project, path):
    rules = project.write(RULES).call("get_business_rules", path=path)["rules"]
    assert [(rule["type"], rule["location"]) for rule in rules] == [
        ("numeric_limit", "line 1"),
        ("permission_guard", "line 4"),
        ("schema_validation", "line 3"),
        ("business_constant", "line 2"),
        ("conditional_throw", "line 5"),
    ]


def test_a_guide_that_calls_one_part_deprecated_is_still_in_force(project):
    guide = "# Design\n\nKeep `src/pay.py` small.\n\n## The old API\n\nStatus: deprecated\n"
    project.write({"src/pay.py": "", "ARCHITECTURE.md": guide, "docs/adr/1.md": guide})
    brief = project.call("project_brief", paths=["src/pay.py"])
    assert [each["id"] for each in brief["rules"]] == ["ARCHITECTURE.md"]
    assert [each["text"][:18] for each in brief["related"]] == ["No longer in force"]


@pytest.mark.parametrize(
    ("name", "source", "kind"),
    [
        ("a.py", 'TAX_RATE = Decimal("0.2")', "business_constant"),
        ("A.java", 'class A {\nstatic final BigDecimal TAX = new BigDecimal("0.2");\n}', "business_constant"),
        ("a.py", "if late:\n    log.warning('late')\n    raise Late", "conditional_throw"),
        ("a.js", "if (late) { console.warn('late'); throw new Late() }", "conditional_throw"),
        (
            "a.go",
            'package a\nfunc f() {\nif late {\nlog.Print("x")\npanic("late")\n}\n}\n',
            "conditional_throw",
        ),
        ("a.rs", 'fn f() { if late { anyhow::bail!("late"); } }', "conditional_throw"),
    ],
)
def test_decimal_constants_and_guards_that_log_first_are_rules(project, name, source, kind):
    rules = project.write({name: source}).call("get_business_rules", path=name)["rules"]
    assert [each["type"] for each in rules] == [kind]
