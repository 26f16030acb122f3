"""Refusals: each has a stable code, says what went wrong and suggests the way forward."""

import difflib
import logging
from collections.abc import Iterable
from typing import Any


class KernelError(Exception):
    """A refusal. Subclass it and set `code` for a pack's own; keyword details go into the reply."""

    code = "OPERATION_FAILED"
    retryable = False

    def __init__(
        self, message: str, /, *, suggestion: str | None = None, retryable: bool | None = None, **details: Any
    ) -> None:
        super().__init__(message)
        self.message = message
        self.suggestion = suggestion
        self.details = details
        if retryable is not None:
            self.retryable = retryable

    def __str__(self) -> str:
        return f"{self.message} {self.suggestion}" if self.suggestion else self.message

    def to_dict(self) -> dict[str, Any]:
        """The refusal as a caller receives it."""
        reply = {"error": self.message, "error_code": self.code, "retryable": self.retryable}
        extras = {"suggestion": self.suggestion, **self.details}
        return reply | {key: value for key, value in extras.items() if value is not None and value != []}


class ValidationFailed(KernelError):
    """The input is wrong. Give `field`, `value` and, where they are few, the valid `choices`."""

    code = "VALIDATION_FAILED"


class NotFound(KernelError):
    """The thing named does not exist. Give `did_you_mean=near(name, names)`."""

    code = "NOT_FOUND"


class ReadOnly(KernelError):
    """The caller's tier, or the place written to, does not allow the write."""

    code = "READ_ONLY"


class Conflict(KernelError):
    """The write would overwrite something that the caller has not seen."""

    code = "CONFLICT"


class NotConfigured(KernelError):
    """A setting is missing or wrong. Name the setting."""

    code = "NOT_CONFIGURED"


class StorageError(KernelError):
    """The disk refused a read or a write."""

    code = "STORAGE_ERROR"


class Busy(KernelError):
    """Something is locked or still loading, and the same call may succeed later."""

    code = "BUSY"
    retryable = True


class Unreadable(KernelError):
    """A file's content cannot be understood. `line` is where, counted from 1."""

    code = "INVALID_FILE"

    @property
    def line(self) -> int | None:
        return self.details.get("line")


class UnknownTool(KernelError):
    code = "UNKNOWN_TOOL"


class Cancelled(KernelError):
    code = "CANCELLED"
    retryable = True


class Internal(KernelError):
    code = "INTERNAL"


def as_refusal(error: BaseException, what: str) -> KernelError:
    """Turn whatever pack code raised into a refusal. A crash's details go to the log alone."""
    if isinstance(error, KernelError):
        return error
    if isinstance(error, KeyboardInterrupt):
        raise error
    logging.getLogger("kernel").error("%s crashed", what, exc_info=error)
    return Internal(
        f"{what} crashed with {type(error).__name__}.",
        suggestion="This is a bug. The server's stderr has the traceback.",
    )


def near(name: str, names: Iterable[str]) -> list[str]:
    """Up to three of `names` that someone who typed `name` may have meant, the likeliest first."""
    by_folded = {candidate.casefold(): candidate for candidate in names}
    wanted = name.casefold()[:200]
    close = difflib.get_close_matches(wanted, by_folded, n=3, cutoff=0.6)
    holding = sorted((folded for folded in by_folded if len(wanted) > 1 and wanted in folded), key=len)
    return [by_folded[folded] for folded in dict.fromkeys(close + holding[:3])][:3]
