"""The types of argument that several tools take."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from kernel import Alias, Choices

MAX_NOTE = 20_000


def _wrapped(value: Any) -> Any:
    """One text reads as it would in a file: `a, b` is two items."""
    if isinstance(value, str | int):
        return [each.strip() for each in str(value).split(",") if each.strip()]
    return value


def _filled(value: str) -> str:
    if not value.strip():
        raise ValueError("It must not be blank")
    return value.strip()


def among(*words: str) -> Choices:
    """Choices that are only listed. The tool takes other spellings too."""
    return Choices(lambda settings: words)


Kb = Annotated[str | None, Alias("kb")]
Filled = Annotated[str, AfterValidator(_filled)]
Texts = Annotated[list[str] | None, BeforeValidator(_wrapped)]
Paths = Annotated[Texts, "Files, folders or globs that it is about."]
Note = Annotated[str, Field(max_length=MAX_NOTE)]
Holder = Annotated[str | None, "You. CONFLICT if another holds it."]
