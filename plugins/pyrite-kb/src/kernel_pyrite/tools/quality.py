"""Tools that check quality."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

from kernel import tool
from kernel.kit.paging import Limit, Offset, page
from kernel_pyrite.tools.arguments import AnyKb, capped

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

    view = library.read()
    issues = (
        rules.check_named(view, entry_id, kb_name)
        if entry_id
        else rules.check_all(view, view.chosen(kb_name))
    )
    wanted = rules.SEVERITIES[: rules.SEVERITIES.index(severity) + 1]
    paged = page("issues", [issue for issue in issues if issue.severity in wanted], capped(limit), offset)
    return paged | {"truncated": paged["has_more"]}


@tool(tier="read")
def kb_qa_status(library: Library, kb_name: AnyKb = None) -> dict[str, Any]:
    """Counts of QA issues and, for one knowledge base, how much has been assessed."""
    from kernel_pyrite.qa import assessments, rules

    view = library.read()
    issues = rules.check_all(view, view.chosen(kb_name))
    return {
        "total_entries": view.count(view.where(kb_name)),
        "total_issues": len(issues),
        "issues_by_severity": Counter(issue.severity for issue in issues),
        "issues_by_rule": Counter(issue.rule for issue in issues),
        **({"coverage": assessments.coverage(view, kb_name)} if kb_name else {}),
    }


TOOLS = [kb_qa_validate, kb_qa_status]
