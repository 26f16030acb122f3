"""The pack's settings."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from kernel import Env, Flag, UserOnly

SCOPE = "mirror"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class Settings(BaseModel):
    sources: Annotated[
        list[Path], BeforeValidator(_listed), Flag("--sources", "FILE"), Env("KERNEL_LOADER_SOURCES")
    ] = Field(default=[], description="A YAML file of sources to mirror. Repeat it for several.")
    allow: Annotated[dict[str, Annotated[list[str], BeforeValidator(_listed)]], UserOnly()] = Field(
        default={}, description="For each variable, the addresses that a source may send it to."
    )
