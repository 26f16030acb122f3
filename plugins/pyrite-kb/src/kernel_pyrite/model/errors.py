"""This pack's own refusals."""

from kernel import KernelError


class KbNotFound(KernelError):
    code = "KB_NOT_FOUND"


class Ambiguous(KernelError):
    code = "AMBIGUOUS"


class InvalidFrontmatter(KernelError):
    code = "INVALID_FRONTMATTER"


class EntryExists(KernelError):
    code = "ENTRY_EXISTS"


class UndeclaredType(KernelError):
    code = "UNDECLARED_TYPE"


class SchemaViolation(KernelError):
    code = "SCHEMA_VIOLATION"


class QueryTooLong(KernelError):
    code = "QUERY_TOO_LONG"


class MissingParameter(KernelError):
    code = "MISSING_PARAMETER"


class Protected(KernelError):
    code = "PROTECTED"
