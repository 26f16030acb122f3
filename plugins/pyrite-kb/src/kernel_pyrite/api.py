"""All that another pack may use of this one. Importing it is cheap.

Name "pyrite-kb" in `kernel_requires`; `context.require("pyrite-kb")` is then a `Library`. Call it inside a tool,
a hook or `Console.run`, so that the caller's tier and token apply. The hooks are in `Hooks`.
"""

from kernel_pyrite.hookspecs import Hooks
from kernel_pyrite.model.entry import Entry, Link, Ref, normal, slug
from kernel_pyrite.model.formats.adr_names import adr_name_parts
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.protocols import Edit, Library, Reader, Work
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.model.vocabulary import Checker, EntryType, Relation, Template
from kernel_pyrite.model.workflow import Related, Workflow, lease_has_run_out

__all__ = [
    "Checker",
    "Edit",
    "Entry",
    "EntryType",
    "Hooks",
    "KnowledgeBase",
    "Library",
    "Link",
    "Reader",
    "Ref",
    "Related",
    "Relation",
    "Template",
    "Work",
    "Workflow",
    "adr_name_parts",
    "instant_of",
    "lease_has_run_out",
    "normal",
    "slug",
]
