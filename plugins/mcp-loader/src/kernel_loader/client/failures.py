"""The error for a failed source, and how a rate limit is recognised."""

import re

from kernel import KernelError

_RATE_LIMIT = re.compile(r"rate[ _-]?limit|too many requests", re.IGNORECASE)
# "Retry after 1m30s", "Retry-After: 30 seconds", "rate reset in 87m02s", "try again in 500ms"
_PAUSE = re.compile(
    r"(?:retry.after|reset in|try again in):? (?=\d)(?:(\d{1,4}) ?h\D*)?(?:(\d{1,6}) ?m(?!s|ill)[a-z]* ?)?"
    r"(?:(\d{1,9}(?:\.\d{1,9})?) ?m(?:s|ill)|(\d{1,9}(?:\.\d{1,9})?))?",
    re.IGNORECASE,
)


class SourceFailed(KernelError):
    """The other server could not be reached, refused, or answered in another shape."""

    code = "SOURCE_FAILED"
    pause: float | None = None
    """For a rate limit, the seconds that the server asks all calls to wait. 0 if it does not say."""


def tool_failure(tool: str, said: str) -> SourceFailed:
    """A server in front of another service reports that one's rate limit only in words."""
    message = f"The tool {tool} failed: {said[:1000].strip().rstrip('.')}."
    if not _RATE_LIMIT.search(said):
        return SourceFailed(message, suggestion="Check the source's tool and arguments.")
    found = _PAUSE.search(said)
    hours, minutes, milliseconds, seconds = (
        (float(each or 0) for each in found.groups()) if found else [0] * 4
    )
    return rate_limited(message, hours * 3600 + minutes * 60 + seconds + milliseconds / 1000)


def rate_limited(message: str, pause: float) -> SourceFailed:
    advice = "Sync again later to carry on. If it happens often, lower callsPerMinute in the source."
    failure = SourceFailed(message, suggestion=advice, retryable=True)
    failure.pause = pause
    return failure
