"""The pack's settings."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from kernel import Env, Flag, UserOnly

SCOPE = "mirror"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _allowance(text: str) -> str:
    if not re.fullmatch(r"\w+=https?://\S+", text):
        raise ValueError("write it as VARIABLE=https://HOST")
    return text


class Settings(BaseModel):
    sources: Annotated[
        list[Path], BeforeValidator(_listed), Flag("--sources", "FILE"), Env("KERNEL_LOADER_SOURCES")
    ] = Field(default=[], description="A YAML file of sources to mirror. Repeat it for several.")
    allow: Annotated[
        list[Annotated[str, AfterValidator(_allowance)]],
        BeforeValidator(_listed),
        Flag("--allow-secret", "VAR=URL"),
        Env("KERNEL_LOADER_ALLOW"),
        UserOnly(),
    ] = Field(default=[], description="Let a sources file in the project send that variable to that address.")
