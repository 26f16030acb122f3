"""Which folders to serve, and how to search them."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from kernel import Env, Flag, UserOnly


class Source(BaseModel, defer_build=True, extra="forbid"):
    """`DIR`, `NAME=DIR`, or a table of these keys."""

    path: Path
    name: str = ""
    read_only: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str | Path):
            return value
        named = re.fullmatch(r"([^=/\\]+)=(.*)", str(value))
        name, path = (named[1].strip(), named[2]) if named else ("", str(value))
        if not path.strip():
            raise ValueError("give DIR or NAME=DIR")
        return {"name": name, "path": path}


class Settings(BaseModel, defer_build=True):
    kbs: Annotated[list[Source], Flag("--kb", metavar="[NAME=]DIR"), Env("KERNEL_KBS")] = Field(
        default=[], description="A knowledge base's folder. Repeat it for several."
    )
    config_dir: Annotated[Path | None, Env("PYRITE_DATA_DIR"), Env("PYRITE_CONFIG_DIR")] = Field(
        default=None, description="The folder of a Pyrite config.yaml."
    )
    search_mode: Annotated[str, Env("PYRITE_SEARCH_MODE")] = Field(
        default="hybrid", pattern="^(keyword|semantic|hybrid)$", description="kb_search's default mode."
    )
    embedding_model: Annotated[
        str, Flag("--embedding-model", metavar="NAME|DIR"), Env("KERNEL_EMBEDDING_MODEL"), UserOnly()
    ] = Field(
        default="Xenova/all-MiniLM-L6-v2",
        min_length=1,
        description="The ONNX model for search by meaning: its Hugging Face name, or its folder.",
    )
    require_own_name: Annotated[
        bool, Flag("--require-own-name"), Env("KERNEL_REQUIRE_OWN_NAME"), UserOnly()
    ] = Field(
        default=False, description="Refuse a token that claims, reviews or releases work as someone else."
    )
