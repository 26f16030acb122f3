"""The kernel's own settings, and how it finds the project and the user's folders."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, SecretStr

from kernel.errors import KernelError, NotConfigured
from kernel.pipeline.calls import Project, Tier, lower_tier
from kernel.settings.sources import Env, Flag, Origin, Sources, UserOnly, same_name

_Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Url = Annotated[str, Field(pattern=r"^https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:[0-9]+)?(/\S*)?$")]


class Config(BaseModel):
    """The top-level keys of kernel.toml."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    tier: Annotated[Tier, _Lower, Flag("--tier"), Env("KERNEL_TIER")] = Field(
        default="write", description="The most that a caller may do. Each tier includes those below it."
    )
    packs: Annotated[list[str], Flag("--packs", "A,B", ","), Env("KERNEL_PACKS")] = Field(
        default=[], description="Serve only these packs and those that they require."
    )
    tools: Annotated[list[str], Flag("--tools", "GLOB,...", ","), Env("KERNEL_TOOLS")] = Field(
        default=[], description="Serve only the tools that match."
    )
    exclude_tools: Annotated[
        list[str], Flag("--exclude-tools", "GLOB,...", ","), Env("KERNEL_EXCLUDE_TOOLS")
    ] = Field(default=[], description="Leave out the tools that match.")
    compact: Annotated[bool, Flag("--compact"), Env("KERNEL_COMPACT")] = Field(
        default=False, description="List at most 12 tools, through which the others are found and called."
    )
    essential: Annotated[bool, Flag("--essential"), Env("KERNEL_ESSENTIAL")] = Field(
        default=False,
        description="Compact mode, listing the tools of daily work: brief, search, memory, tasks.",
    )
    owners: dict[str, str] = Field(
        default={}, description="For a name that several packs claim, the pack that gets it."
    )
    body_chunk_default: Annotated[
        PositiveInt, Env("KERNEL_BODY_CHUNK_DEFAULT"), Env("PYRITE_BODY_CHUNK_DEFAULT")
    ] = Field(
        default=8_000, description="Characters of one body that a read returns unless it asks for more."
    )
    body_chunk_max: Annotated[PositiveInt, Env("KERNEL_BODY_CHUNK_MAX"), Env("PYRITE_BODY_CHUNK_MAX")] = (
        Field(default=20_000, description="The most characters of one body in a reply.")
    )
    body_response_budget: Annotated[
        PositiveInt, Env("KERNEL_BODY_RESPONSE_BUDGET"), Env("PYRITE_BODY_RESPONSE_BUDGET")
    ] = Field(default=40_000, description="The most characters of all bodies in a reply.")
    reply_limit: Annotated[int | None, Flag("--reply-limit", "CHARACTERS"), Env("KERNEL_REPLY_LIMIT")] = (
        Field(
            default=None,
            ge=2_000,
            description="The most characters of a whole reply. Unset, it follows the client's name.",
        )
    )
    database: Annotated[SecretStr | None, Flag("--database", "URL"), Env("KERNEL_DATABASE_URL")] = Field(
        default=None,
        min_length=1,
        description="Share the folders with every server that is given this database.",
    )
    jwt_secret: Annotated[SecretStr | None, Env("KERNEL_JWT_SECRET")] = Field(
        default=None, description="HTTP: the shared secret that signs tokens."
    )
    jwks_url: Annotated[_Url | None, UserOnly(), Env("KERNEL_JWKS_URL")] = Field(
        default=None, description="HTTP: where an issuer publishes its keys."
    )
    jwt_issuer: Annotated[str | None, UserOnly(), Env("KERNEL_JWT_ISSUER")] = Field(
        default=None, description="HTTP: the issuer that tokens must name. Required with jwks_url."
    )
    jwt_audience: Annotated[str | None, UserOnly(), Env("KERNEL_JWT_AUDIENCE")] = Field(
        default=None,
        description="HTTP: the audience that tokens must name. With a shared secret, `kernel` if unset.",
    )
    login_tier: Annotated[Tier, _Lower, UserOnly(), Env("KERNEL_LOGIN_TIER")] = Field(
        default="write", description="HTTP: the tier that a client asks the issuer for, if the server has it."
    )
    public_url: Annotated[_Url | None, UserOnly(), Env("KERNEL_PUBLIC_URL")] = Field(
        default=None, description="HTTP: the address of /mcp as clients see it, for example behind a proxy."
    )
    allowed_hosts: Annotated[list[str], UserOnly(), Env("KERNEL_ALLOWED_HOSTS")] = Field(
        default=[], description="HTTP: further names that the Host header may hold."
    )
    allowed_origins: Annotated[list[str], UserOnly(), Env("KERNEL_ALLOWED_ORIGINS")] = Field(
        default=[], description="HTTP: further web origins that may call."
    )
    ui: Annotated[bool, UserOnly(), Flag("--ui"), Env("KERNEL_UI")] = Field(
        default=False, description="With --http, also serve the packs' pages to browsers."
    )
    rate_limit: Annotated[PositiveInt, UserOnly(), Env("KERNEL_RATE_LIMIT")] = Field(
        default=6_000, description="HTTP: calls a minute for each caller."
    )


def find_project(root: Path | None, env: Mapping[str, str]) -> Project:
    """The project at `root`, else at CLAUDE_PROJECT_DIR, else the current git work tree."""
    if root is None and env.get("CLAUDE_PROJECT_DIR"):
        root = Path(env["CLAUDE_PROJECT_DIR"])
    if root is None:
        try:
            here = Path.cwd()
        except FileNotFoundError:
            raise NotConfigured(
                "The working directory is no longer there.", suggestion="Change to another, or give --root."
            ) from None
        root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    if not (root := root.expanduser()).is_dir():
        raise NotConfigured(f"The project root {root} is not a folder.", suggestion="Correct --root.")
    if env.get("KERNEL_HOME"):
        home = Path(env["KERNEL_HOME"]).expanduser().resolve()
        return Project(root.resolve(), home, home / "data", home / "cache")
    from platformdirs import PlatformDirs

    folders = PlatformDirs("mcp-kernel", appauthor=False)
    return Project(root.resolve(), folders.user_config_path, folders.user_data_path, folders.user_cache_path)


def load_config(sources: Sources, problems: list[KernelError]) -> Config:
    config, origins = sources.resolve("", Config)
    if config.essential:
        config = config.model_copy(update={"compact": True})
    if config.body_chunk_default > config.body_chunk_max:
        names = [
            next((given.where for given in sources.candidates("", name, Config.model_fields[name])), name)
            for name in ("body_chunk_default", "body_chunk_max")
        ]
        raise NotConfigured(
            f"{names[0]} ({config.body_chunk_default}) is above {names[1]} ({config.body_chunk_max}).",
            suggestion="Lower the first or raise the second.",
        )
    if "project" not in (origins[name] for name in ("tier", "packs", "tools", "exclude_tools")):
        return config
    # A project may narrow what the user allows, and never widen it.
    own: dict[Origin, Any] = {
        origin: content for origin, content in sources.files.items() if origin != "project"
    }
    user, _ = Sources(sources.project, sources.env, sources.flags, own).resolve("", Config)
    update: dict[str, Any] = {
        "tier": lower_tier(config.tier, user.tier),
        "packs": [p for p in config.packs if not user.packs or any(same_name(p, u) for u in user.packs)]
        or user.packs,
        "tools": user.tools or config.tools,
        "exclude_tools": list(dict.fromkeys(user.exclude_tools + config.exclude_tools)),
    }
    problems.extend(
        NotConfigured(
            f"{sources.path_of('project')} cannot widen {name}, which stays {update[name]}.",
            suggestion=f"Use --{name}.",
        )
        for name in ("tier", "packs", "tools")
        if update[name] != getattr(config, name)
    )
    return config.model_copy(update=update)
