"""Where the vault is, how it is laid out, and where a new demo is committed."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, StringConstraints, field_validator, model_validator

from kernel import Env, Flag, UserOnly
from kernel.kit.network import is_loopback

MAX_NAME_CHARACTERS = 200
MAX_NOTES_CHARACTERS = 20_000
Kind = Literal["demo", "release"]
Key = Literal["artist", "title", "stage", "score", "received", "release_date", "genre", "type"]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
REPO_NAME = r"[\w-][\w.-]*/(?!\.+$)[\w.-]+"


class Settings(BaseModel):
    path: Annotated[Path | None, Flag("--vault", "DIR"), Env("BERBOTU_VAULT_PATH")] = Field(
        None, description="The record label's vault."
    )
    token: Annotated[SecretStr | None, Env("VAULT_WRITE_PAT")] = Field(
        None, description="A GitHub token with Contents: Read and write on the vault's repository."
    )
    repo: Annotated[_Name | None, Env("VAULT_REPO"), UserOnly()] = Field(
        None, description="The repository, as owner/name. Default: the vault's origin."
    )
    branch: Annotated[_Name | None, Env("VAULT_BRANCH")] = Field(
        None, description="The branch to commit to. Default: the repository's own default."
    )
    api_url: Annotated[_Name, Env("GITHUB_API_URL"), UserOnly()] = Field(
        "https://api.github.com", description="The address of GitHub's API."
    )
    timeout: Annotated[float, Env("VAULT_TIMEOUT")] = Field(
        12, gt=0, le=60, description="Seconds to wait for one answer from GitHub."
    )
    local_commits: Annotated[bool, Flag("--vault-local-commits"), Env("VAULT_LOCAL_COMMITS")] = Field(
        False, description="With no token, commit new demos in the vault's own clone."
    )
    demo_folders: list[_Name] = Field(
        ["demos"], min_length=1, description="The names of the folders that hold demos, at any depth."
    )
    release_folders: list[_Name] = Field(
        ["releases"], min_length=1, description="The names of the folders that hold releases, at any depth."
    )
    demo_stages: list[_Name] = Field(
        ["Listening", "New", "Shortlisted", "Accepted", "Signed", "Passed", "Rejected"],
        min_length=1,
        description="A demo's stages. A new demo gets the first unless another is given.",
    )
    release_stages: list[_Name] = Field(
        ["Idea", "Planned", "Production", "Mastering", "Scheduled", "Released", "Cancelled"],
        min_length=1,
        description="A release's stages.",
    )
    keys: dict[Key, _Name] = Field(
        {}, description="The vault's own frontmatter key for each value, tried before the usual ones."
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read a date such as 01/02/2026. Default: name it as ambiguous."
    )

    def folders(self, kind: Kind) -> list[str]:
        return self.demo_folders if kind == "demo" else self.release_folders

    def stages(self, kind: Kind) -> list[str]:
        return self.demo_stages if kind == "demo" else self.release_stages

    @field_validator("demo_folders", "release_folders", "demo_stages", "release_stages", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    @field_validator("demo_folders", "release_folders")
    @classmethod
    def _inside_the_vault(cls, folders: list[str]) -> list[str]:
        cleaned = [each.replace("\\", "/").removeprefix("./").rstrip("/") for each in folders]
        for part in "/".join(cleaned).split("/"):
            if not part or part.startswith(".") or ":" in part or not part.isprintable():
                raise ValueError("give folders inside the vault, such as demos or label/demos, none hidden")
        return cleaned

    @field_validator("keys")
    @classmethod
    def _one_value_a_key(cls, keys: dict[Key, str]) -> dict[Key, str]:
        if len({each.casefold() for each in keys.values()}) < len(keys):
            raise ValueError("two values cannot share one key")
        return keys

    # A field's own validator would have the value quoted in the refusal, and an address may hold the token.
    @model_validator(mode="after")
    def _safe_for_a_token(self) -> Self:
        if self.repo and not re.fullmatch(REPO_NAME, self.repo, re.ASCII):
            raise ValueError("VAULT_REPO (repo) must be owner/name")
        if not _is_api_address(self.api_url):
            raise ValueError(
                "GITHUB_API_URL (api_url) must be an address alone, such as https://HOST/api/v3. "
                "The token is sent there, so plain http is for this machine only"
            )
        return self


def _is_api_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = bool(parts.hostname) and parts.port != 0 and not re.search(r"[@?#]|[^!-~]", url)
    except ValueError:
        return False
    return plain and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname)))
