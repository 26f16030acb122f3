"""Gather what other packs add. A pack that fails, or takes a name already in use, is reported."""

from collections.abc import Iterable
from typing import TypeVar

from kernel import Context, current_call
from kernel.kit.files import templates_dir
from kernel_pyrite.model.core_types import CORE_RELATIONS, CORE_TYPES, TOOL_TYPES
from kernel_pyrite.model.vocabulary import (
    Checker,
    EntryType,
    Relation,
    Template,
    Vocabulary,
)
from kernel_pyrite.qa.checkers import CORE_CHECKERS

_Item = TypeVar("_Item", EntryType, Relation, Checker, Template)


def gather_vocabulary(context: Context) -> Vocabulary:
    relations = _gather(context, "pyrite_relations", Relation, CORE_RELATIONS)
    default = Template("default", templates_dir() / "kb" / "default")
    return Vocabulary(
        types={each.name: each for each in TOOL_TYPES}
        | _gather(context, "pyrite_entry_types", EntryType, CORE_TYPES),
        relations={each.inverse: each for each in relations.values()} | relations,
        checkers=_gather(context, "pyrite_checkers", Checker, CORE_CHECKERS),
        templates=_gather(context, "pyrite_templates", Template, [default]),
    )


def _gather(context: Context, hook: str, kind: type[_Item], own: Iterable[_Item]) -> dict[str, _Item]:
    found = {each.name: each for each in own}
    owners = dict.fromkeys(found, "pyrite-kb")
    warn = current_call().warn
    for answer in context.ask(hook):
        items = answer.value or ()
        if answer.error or not (isinstance(items, list | tuple) and all(isinstance(i, kind) for i in items)):
            reason = answer.error or f"It must give a list of {kind.__name__}."
            warn(f"{hook} of the pack {answer.pack} is left out. {reason}")
            continue
        for item in items:
            if found.setdefault(item.name, item) != item:
                warn(
                    f"{hook}: {answer.pack}'s {item.name!r} is left out, since {owners[item.name]} defines it."
                )
            owners.setdefault(item.name, answer.pack)
    return found
