"""board.yaml: lanes with their limits, and the gates that guard a status."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from kernel import Unreadable, ValidationFailed, current_call, near
from kernel.kit.files import read_bytes
from kernel_pyrite.api import Entry, KnowledgeBase, normal
from kernel_software.workflow import BACKLOG

TEMPLATE = Path(__file__).parent / "template"
OTHER = "Other"
MAX_BYTES = 64 * 1024
_FILE_NAMES = ("board.yaml", "board.yml", "Board.yaml")


def _word(value: Any) -> Any:
    return normal(value) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _no_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


_Word = Annotated[str, BeforeValidator(_word)]
_Policy = Annotated[Literal["warn", "enforce"], BeforeValidator(_word)]
_CriterionType = Annotated[
    Literal["checker", "judgment", "agent_responsibility"] | None, BeforeValidator(_word)
]


class _Block(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        known = list(cls.model_fields)
        if isinstance(value, str) and "text" in known:
            return {"text": value}
        if not isinstance(value, dict):
            raise ValueError(f"it must be `key: value` lines, with the keys {', '.join(known)}")
        given = {normal(str(key)): item for key, item in value.items()}
        if len(given) < len(value):
            raise ValueError("one key is there twice, in two spellings")
        if unknown := [key for key in given if key not in known]:
            raise ValueError(
                f"{unknown[0]!r} is not a known key. Use {' or '.join(near(unknown[0], known) or known)}"
            )
        return {key: item for key, item in given.items() if item is not None}


class Lane(_Block):
    name: str
    statuses: Annotated[list[_Word], BeforeValidator(_listed)]
    wip_limit: Annotated[int, Field(ge=0), BeforeValidator(_no_boolean)] | None = None

    def limit_status(self, count: int) -> dict[str, Any]:
        limit = self.wip_limit
        return {} if limit is None else {"wip_limit": limit, "over_limit": count > limit}


class Criterion(_Block):
    text: str = ""
    checker: _Word = ""
    params: dict[_Word, Any] = {}
    type: _CriterionType = None
    hint: str = ""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.checker and (self.type == "checker" or self.params or not self.text):
            raise ValueError("it needs a `checker`, or a `text` and no `params`")
        return self


class Gate(_Block):
    name: str = ""
    policy: _Policy = "warn"
    criteria: list[Criterion] = []


class Board(_Block):
    lanes: list[Lane] = Field(default_factory=lambda: default_board().lanes)
    wip_policy: _Policy = "warn"
    gates: dict[_Word, Gate] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [normal(lane.name) for lane in self.lanes]
        statuses = [status for lane in self.lanes for status in set(lane.statuses)]
        for what, words in (("are named", names), ("list the status", statuses)):
            if twice := [each for each in words if words.count(each) > 1]:
                raise ValueError(f"two lanes {what} {twice[0]!r}")
        if unknown := [status for status in self.gates if status not in BACKLOG.moves]:
            raise ValueError(
                f"no move leads to the gate {unknown[0]!r}. Use one of {', '.join(BACKLOG.moves)}"
            )
        return self

    def lane_of(self, status: str) -> Lane | None:
        return next((lane for lane in self.lanes if status in lane.statuses), None)

    def by_lane(self, items: Sequence[Entry]) -> list[tuple[Lane, list[Entry]]]:
        """Each lane with its items, and one more lane if some are left over."""
        lanes = [(lane, [item for item in items if item.status in lane.statuses]) for lane in self.lanes]
        rest = [item for item in items if not self.lane_of(item.status)]
        name = f"{OTHER} (no lane)" if any(normal(lane.name) == "other" for lane in self.lanes) else OTHER
        return [*lanes, (Lane(name=name, statuses=[]), rest)] if rest else lanes


def default_board() -> Board:
    return _parsed((TEMPLATE / "board.yaml").read_bytes())[0]


def board_of(kb: KnowledgeBase) -> Board:
    """A board.yaml that cannot be read is refused, since the default would switch its gates off."""
    name = next((each for each in _FILE_NAMES if os.path.lexists(kb.path / each)), None)
    if name is None:
        return default_board()
    try:
        board, warnings = _parsed(read_bytes(kb.path / name, MAX_BYTES, within=kb.path))
    except (Unreadable, FileNotFoundError) as error:
        raise ValidationFailed(
            f"The {name} of {kb.name} cannot be used. {error}",
            suggestion="Fix it, or remove it to get the default board.",
            path=str(kb.path / name),
        ) from None
    for warning in warnings:
        current_call().warn(f"The {name} of {kb.name}: {warning}")
    return board


@lru_cache(maxsize=32)
def _parsed(data: bytes) -> tuple[Board, list[str]]:
    from kernel.kit.frontmatter import load_yaml

    warnings: list[str] = []
    value = load_yaml(data, warnings)
    try:
        return default_board() if value is None else Board.model_validate(value), warnings
    except ValidationError as error:
        first = error.errors()[0]
    place = " > ".join(f"item {step + 1}" if isinstance(step, int) else step for step in first["loc"])
    got = "" if isinstance(first["input"], dict | list) else f" (it is {first['input']!r:.100})"
    raise Unreadable(f"At {place or 'the top'}: {first['msg'].removeprefix('Value error, ')}{got}.")
