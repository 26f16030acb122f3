"""Tools that check quality."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from kernel import tool
from kernel.kit.paging import MAX_PAGE, Limit, Offset, capped, page
from kernel_pyrite.tools.arguments import AnyKb, KbName

if TYPE_CHECKING:
    from kernel_pyrite.library import Library


@tool(tier="read")
def kb_qa_validate(
    library: Library,
    kb_name: AnyKb = None,
    entry_id: str | None = None,
    severity: Annotated[Literal["error", "warning", "info"], "The least to report."] = "warning",
    limit: Limit = 50,
    offset: Offset = 0,
) -> dict[str, Any]:
    """Find unreadable files, id clashes, broken links, schema faults and entries whose code has moved on."""
    from kernel_pyrite.qa import rules

    reader = library.read()
    kbs = [] if entry_id else reader.chosen(kb_name)
    issues = rules.check_named(reader, entry_id, kb_name) if entry_id else rules.check_all(reader, kbs)
    wanted = rules.SEVERITIES[: rules.SEVERITIES.index(severity) + 1]
    paged = page("issues", [issue for issue in issues if issue.severity in wanted], capped(limit), offset)
    return paged | {"truncated": paged["has_more"]} | reader.not_entries(kbs)


@tool(tier="read")
def kb_qa_status(library: Library, kb_name: AnyKb = None) -> dict[str, Any]:
    """Counts of QA issues and, for one knowledge base, how much has been assessed."""
    from kernel_pyrite.qa import assessments, rules

    reader = library.read()
    kbs, sizes = reader.chosen(kb_name), reader.catalog.sizes()
    issues = rules.check_all(reader, kbs)
    return {
        "total_entries": sum(sizes.get(kb.name, (0, ""))[0] for kb in kbs),
        "total_issues": len(issues),
        "issues_by_severity": Counter(issue.severity for issue in issues),
        "issues_by_rule": Counter(issue.rule for issue in issues),
        **({"coverage": assessments.coverage(reader, kb_name)} if kb_name else {}),
    }


@tool(tier="write", destructive=False, idempotent=False)
def kb_qa_assess(
    library: Library,
    kb_name: KbName,
    entry_id: Annotated[str | None, "Default: all, 200 a call."] = None,
    tier: Annotated[int, Field(ge=1, le=2), "2 does the same as 1."] = 1,
    max_age_hours: Annotated[float, Field(ge=0), "Skip entries assessed since."] = 24,
    create_tasks: Annotated[bool, "For failures."] = False,
) -> dict[str, Any]:
    """Run the QA rules, with no language model, and save each result as an entry."""
    from kernel_pyrite.qa.assessments import assess, is_recent, latest

    note = {"llm_available": False, "note": "Rules only: no language model took part, at either tier."}
    with library.edit(kb_name) as edit:
        reader, name = edit.reader, edit.kb.name
        if entry_id:
            return {"kb_name": name, **assess(edit, reader.get(entry_id, name), create_tasks), **note}
        earlier = latest(reader, name)
        entries = [entry for entry in reader.entries(name) if entry.entry_type != "qa_assessment"]
        due = [entry for entry in entries if not is_recent(earlier.get(entry.id), entry, max_age_hours)]
        due.sort(key=lambda entry: earlier[entry.id].created_at if entry.id in earlier else "")
        results = [assess(edit, entry, create_tasks) for entry in due[:MAX_PAGE]]
    counts = {
        "assessed": len(results),
        "skipped": len(entries) - len(due),
        "remaining": len(due) - len(results),
    }
    brief = [{key: value for key, value in result.items() if key != "issues"} for result in results]
    return {"kb_name": name, **counts, "results": brief, **note}


TOOLS = [kb_qa_validate, kb_qa_status, kb_qa_assess]
