"""Map GitHub's error responses to refusals."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kernel import Conflict, KernelError, NotConfigured, NotFound

API_VERSION = "2022-11-28"


class Unauthorized(KernelError):
    code = "UNAUTHORIZED"


class Forbidden(KernelError):
    code = "FORBIDDEN"


class RateLimited(KernelError):
    code = "RATE_LIMITED"
    retryable = True


class Unreachable(KernelError):
    code = "UNREACHABLE"
    retryable = True


class OutcomeUnknown(KernelError):
    code = "OUTCOME_UNKNOWN"
    retryable = True


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    data: Any
    """The body as JSON, or None if it is not."""

    def text(self, *keys: str) -> str:
        value = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, str) else ""

    @property
    def name_is_taken(self) -> bool:
        return self.status == 422 and bool(re.search(r"\bsha\b", self.text("message")))

    @property
    def branch_moved(self) -> bool:
        return self.status == 409 and "but expected" in self.text("message")


def refusal(answer: Answer, repo: str, branch: str | None) -> KernelError:
    message = " ".join(answer.text("message").split())[:300].rstrip(".")
    details = f"({answer.status}: {message})" if message else f"({answer.status})"
    if (wait := _rate_limit_wait(answer)) is not None:
        return RateLimited(
            f"GitHub's rate limit is reached {details}.",
            suggestion=f"Call again in {wait} s.",
            retry_after=wait,
        )
    return _by_status(answer.status, details, repo, branch)


def _by_status(status: int, details: str, repo: str, branch: str | None) -> KernelError:
    match status:
        case 401:
            return Unauthorized(
                f"GitHub does not accept the token {details}. It is mistyped, expired or revoked.",
                suggestion="Put a new token in VAULT_WRITE_PAT and restart the server.",
            )
        case 403:
            return Forbidden(
                f"The token lacks permission to write to {repo} {details}.",
                suggestion="Give VAULT_WRITE_PAT the permission Contents: Read and write on that repository.",
            )
        case 404:
            what = f"{repo} or its branch {branch}" if branch else repo
            return NotFound(
                f"GitHub cannot find the repository {what}, or the token cannot see it {details}.",
                suggestion="Check VAULT_REPO, VAULT_BRANCH and the repositories that the token is for.",
            )
        case 409:
            return Conflict(
                f"GitHub refuses a direct commit to {branch or 'the default branch'} of {repo} {details}.",
                suggestion="If the branch is protected, set VAULT_BRANCH to one that is not.",
            )
        case 410:
            return NotConfigured(
                f"GitHub has retired version {API_VERSION} of its API, which this pack uses {details}.",
                suggestion="Upgrade berbotu-vault. Until then, unset VAULT_WRITE_PAT and set VAULT_LOCAL_COMMITS=true.",
            )
        case 400 | 422:
            return KernelError(
                f"GitHub rejected the commit as invalid {details}.",
                suggestion="Check VAULT_BRANCH, the demo_folders setting and the repository's rules.",
            )
        case 301 | 302 | 303 | 307 | 308:
            return NotConfigured(
                f"GitHub says that {repo} has moved {details}. The token is not sent on to another address.",
                suggestion="Set VAULT_REPO to its present name, and check GITHUB_API_URL.",
            )
        case _ if status >= 500:
            return Unreachable(f"GitHub has a server error {details}.", suggestion="Call again later.")
    return NotConfigured(
        f"The answer {details} is not one that GitHub's API gives.", suggestion="Check GITHUB_API_URL."
    )


def _rate_limit_wait(answer: Answer) -> int | None:
    """A 403 is either a rate limit or a missing permission. The headers and the message tell which."""
    if answer.status not in (403, 429):
        return None
    after, reset = (answer.headers.get(name, "")[:12] for name in ("retry-after", "x-ratelimit-reset"))
    is_used_up = answer.headers.get("x-ratelimit-remaining") == "0"
    if after.isdecimal():
        return int(after)
    if is_used_up and reset.isdecimal():
        return max(int(reset) - int(time.time()), 1)
    return (
        60 if is_used_up or answer.status == 429 or "rate limit" in answer.text("message").lower() else None
    )
