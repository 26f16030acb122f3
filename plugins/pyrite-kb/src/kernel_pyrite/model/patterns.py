"""Regular expressions that come with a clone."""

from collections.abc import Callable

from pydantic_core import SchemaError, SchemaValidator, core_schema


def safe_search(pattern: str) -> Callable[[str], bool] | None:
    """A test for whether a text has a match. None if the pattern is invalid or uses look-around.

    It uses pydantic's engine, which runs in linear time, so that no pattern can hang the server.
    """
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        return None
