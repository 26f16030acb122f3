"""The argument types that tools share."""

from typing import Annotated, Any, Literal

from pydantic import Field

from kernel import Alias

KbName = Annotated[str, Field(min_length=1), Alias("kb")]
AnyKb = Annotated[str | None, Alias("kb")]
Fields = Annotated[list[str] | None, "Only these keys."]
BodyLimit = Annotated[int | None, "Characters. Default {body_chunk_default}, at most {body_chunk_max}."]
Mode = Literal["keyword", "semantic", "hybrid"]
Filled = Annotated[str, Field(min_length=1)]
Where = Annotated[
    dict[str, Any] | None,
    'Any fields: {"author": "Kim", "rating": {"gte": 6}}. Also gt, lt, lte, in, not, exists.',
]
