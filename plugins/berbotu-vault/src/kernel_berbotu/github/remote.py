"""The repository on GitHub that the vault's folder is a copy of."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from kernel import NotConfigured
from kernel.kit.network import is_loopback
from kernel_berbotu.clone import origin_of, prefix_in_clone
from kernel_berbotu.settings import Settings

COMMIT_ID = "[0-9a-f]{4,64}"


@dataclass(frozen=True)
class Remote:
    api_url: str
    token: SecretStr
    repo: str
    branch: str | None
    prefix: str
    """The vault's folder in the repository: "" or a path that ends with `/`."""
    timeout: float

    def scrub(self, text: str) -> str:
        """`text` without the token, which a gateway may quote in its answer."""
        return text.replace(self.token.get_secret_value(), "[token]")


def find_remote(settings: Settings, vault: Path) -> Remote | None:
    """None where commits are local. Raises `NotConfigured` where they can be made nowhere."""
    token = settings.token.get_secret_value().strip() if settings.token else ""
    if not token:
        if settings.local_commits:
            return None
        raise NotConfigured(
            "VAULT_WRITE_PAT is not set, so add_demo cannot commit.",
            suggestion="Set it to a GitHub token with Contents: Read and write on the vault's repository, "
            "or set VAULT_LOCAL_COMMITS=true to commit in the local clone.",
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise NotConfigured(
            "VAULT_WRITE_PAT holds a space, a line break or a character that no token has.",
            suggestion="Copy the token again, alone.",
        )
    prefix = prefix_in_clone(vault, settings.repo)
    repo = settings.repo or (_origin_repo(vault, settings.api_url) if prefix is not None else None)
    if not repo:
        raise NotConfigured(
            "VAULT_REPO is not set, and the vault has no git origin that names a repository.",
            suggestion="Set VAULT_REPO to owner/name.",
        )
    api_url = settings.api_url.rstrip("/")
    return Remote(api_url, SecretStr(token), repo, settings.branch, prefix or "", settings.timeout)


def _origin_repo(vault: Path, api_url: str) -> str:
    """A repository of the same name on another host is someone else's."""
    host, repo = origin_of(vault)
    api_host = urlsplit(api_url).hostname or ""
    hosts = {api_host, api_host.removeprefix("api."), *(["github.com"] if is_loopback(api_host) else [])}
    is_real_host = re.search(r"\.|gitlab|gitea|bitbucket|codeberg", host)
    is_ssh_alias = host.startswith("github.com-") or not is_real_host
    if not (is_ssh_alias or host.removeprefix("ssh.").removeprefix("www.") in hosts):
        raise NotConfigured(
            f"The vault's origin is on {host}, and add_demo commits through {api_host}.",
            suggestion="Set GITHUB_API_URL to that host's GitHub API, or VAULT_REPO if the host is an SSH alias. "
            "For any other service, unset VAULT_WRITE_PAT and set VAULT_LOCAL_COMMITS=true.",
        )
    return repo
