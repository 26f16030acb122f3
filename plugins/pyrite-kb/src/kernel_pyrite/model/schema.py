"""A knowledge base's types and rules: the built-in ones, overlaid with what its kb.yaml says."""

from collections.abc import Iterator, Mapping
from typing import Any

from kernel.kit.findings import Section
from kernel.kit.paging import without_unset
from kernel_pyrite.model.core_types import CORE_TYPES
from kernel_pyrite.model.entry import flag, items_of, mapping_of, normal, text_of, texts_of
from kernel_pyrite.model.knowledge_base import KnowledgeBase, lowered
from kernel_pyrite.model.vocabulary import EntryType, Vocabulary

ALWAYS_ALLOWED = ("task", "qa_assessment", "memory")
_SWITCHES = ("", "true", "false", "yes", "no", "on", "off", "1", "0")
_ADVICE = ("ai_instructions", "evaluation_rubric", "guidelines", "goals")
_SECTIONS: tuple[Section, ...] = ("rules", "work", "related")
_RULE_WORDS = ("adr", "decision", "standard", "component", "design_doc", "runbook")
"""Types that the brief lists as rules, even where no installed pack defines them."""
_RUBRIC = (
    {"text": "The title says what the entry is about", "checker": "descriptive_title"},
    {"text": "The entry has a tag", "checker": "has_tags"},
    {"text": "The entry links to another, or is a stub", "checker": "has_outlinks"},
)


class Schema:
    def __init__(self, kb: KnowledgeBase, vocabulary: Vocabulary) -> None:
        self._config, self._vocabulary = kb.config, vocabulary
        types = kb.config.get("types")
        named = dict.fromkeys(texts_of(types)) if isinstance(types, list) else mapping_of(types)
        self.declared = {name.lower(): lowered(stated) for name, stated in named.items()}
        self.policies = lowered(kb.config.get("policies"))
        self.validation = lowered(kb.config.get("validation"))
        self.enforce = flag(self.validation.get("enforce"))
        self.enforce_enums = flag(self.validation.get("enforce_enums"), default=True)
        self.qa_on_write = flag(self.validation.get("qa_on_write", self.policies.get("qa_on_write")))
        self.rules = [lowered(rule) for rule in items_of(self.validation.get("rules"))]
        self._types: dict[str, dict[str, Any]] = {}

    def type(self, name: str) -> dict[str, Any]:
        """All that is known of a type, in kb.yaml's words."""
        if name not in self._types:
            known = self._vocabulary.types.get(name) or EntryType(name, "")
            stated = {key: value for key, value in self.declared.get(name, {}).items() if value is not None}
            fields = {key: dict(spec) for key, spec in known.fields.items()}
            for key, spec in mapping_of(stated.get("fields")).items():
                fields[key] = lowered(spec) if isinstance(spec, dict) else without_unset({"type": spec})
            required = ["title", *known.required, *texts_of(stated.get("required"))]
            required += [key for key, spec in fields.items() if flag(spec.get("required"))]
            self._types[name] = {
                "description": known.description,
                "subdirectory": known.subdirectory,
                **stated,
                "required": list(dict.fromkeys(required)),
                "fields": fields,
                "evaluation_rubric": [*known.rubric, *items_of(stated.get("evaluation_rubric"))],
            }
        return self._types[name]

    def section(self, name: str) -> Section:
        """Where the brief puts entries of a type."""
        known = self._vocabulary.types.get(normal(name))
        usual: Section = "rules" if normal(name) in _RULE_WORDS else "related"
        if known:
            usual = "work" if known.workflow else known.section
        stated = text_of(self.declared.get(name, {}).get("section")).lower()
        return next((each for each in _SECTIONS if each == stated), usual)

    def managed(self, name: str) -> tuple[str, ...]:
        known = self._vocabulary.types.get(name)
        return tuple(known.managed) if known else ()

    def rubric(self, name: str | None = None) -> list[Any]:
        own = self.type(name)["evaluation_rubric"] if name else []
        return [*_RUBRIC, *items_of(self._config.get("evaluation_rubric")), *own]

    def describe(self, in_use: list[str], *, brief: bool = False) -> dict[str, Any]:
        """The core types, the declared ones, and those of other packs that entries use."""
        names = [each.name for each in CORE_TYPES] + list(self.declared)
        names += [name for name in in_use if name in self._vocabulary.types]
        inverse = self._vocabulary.inverse
        schema = {
            "types": {name: _shown(self.type(name), brief) for name in names},
            "guidelines": self._config.get("guidelines"),
            "goals": self._config.get("goals"),
            "evaluation_rubric": self.rubric(),
            "policies": self.policies,
            "validation": self.validation,
            "relationship_types": {
                name: (each.name == name and each.description) or f"Inverse: {inverse(name)}"
                for name, each in sorted(self._vocabulary.relations.items())
            },
        }
        return _shown(schema, brief)

    def faults(self) -> Iterator[str]:
        """What kb.yaml says in a form that has no effect."""
        for key in ("validation", "policies"):
            if not isinstance(self._config.get(key) or {}, dict):
                yield f"`{key}` must be a set of `key: value` lines."
        switches = {key: self._config.get(key) for key in ("read_only", "vault")}
        switches |= self.policies | self.validation
        for key in ("read_only", "vault", "enforce", "enforce_enums", "qa_on_write"):
            if text_of(switches.get(key)).lower() not in _SWITCHES:
                yield f"`{key}` must be true or false, and is taken as false."
        types = self._config.get("types") or {}
        if not isinstance(types, dict | list):
            yield "`types` must hold a block for each type."
        for name, stated in mapping_of(types).items():
            if not all(isinstance(each or {}, dict) for each in (stated, lowered(stated).get("fields"))):
                yield f"The type {name!r} and its `fields` must be sets of `key: value` lines."
        for number, rule in enumerate(self.rules, 1):
            if not rule.get("field") or not rule.keys() & {"enum", "range", "format"}:
                yield f"Rule {number} of `validation` needs a `field`, and an `enum`, `range` or `format`."


def _shown(values: Mapping[str, Any], brief: bool) -> dict[str, Any]:
    return without_unset({key: value for key, value in values.items() if not (brief and key in _ADVICE)})
