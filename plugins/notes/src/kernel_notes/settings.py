"""The pack's settings."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from kernel import Flag


class Root(BaseModel):
    alias: str = Field(min_length=1)
    path: Path


class Settings(BaseModel):
    roots: Annotated[list[Root], Flag("--roots", "ALIAS=DIR,...", split=",")] = Field(
        [], description="Several repositories to serve. Default: the project alone."
    )
    auto_generate: Annotated[bool, Flag("--auto-generate")] = Field(
        False, description="Generate the notes, and keep them up with the source."
    )

    @field_validator("roots", mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return [{"alias": alias, "path": path} for alias, path in given.items()]
        if isinstance(given, str):
            given = [each for each in given.split(",") if each.strip()]
        if not isinstance(given, list):
            return given
        return [_root(str(each)) if isinstance(each, str | Path) else each for each in given]

    @field_validator("roots")
    @classmethod
    def _distinct(cls, roots: list[Root]) -> list[Root]:
        aliases = [each.alias for each in roots]
        if repeated := [alias for alias in aliases if aliases.count(alias) > 1]:
            raise ValueError(f"two repositories are named {repeated[0]!r}; give each its own, as ALIAS=DIR")
        return roots


def _root(text: str) -> dict[str, str]:
    alias, equals, path = (part.strip() for part in text.partition("="))
    if equals and not path:
        raise ValueError(f"{alias!r} has no folder; write ALIAS=DIR")
    if equals and not {"/", "\\"} & set(alias):
        return {"alias": alias, "path": path}
    return {"alias": Path(os.path.abspath(text.strip())).name, "path": text.strip()}  # noqa: PTH100
