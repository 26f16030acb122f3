"""Bytes to text and back, for files as editors really save them."""

import codecs
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from kernel.errors import Unreadable, ValidationFailed

_READ = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
    "cp1252",
)
_LOADING = threading.Lock()
_MARK = "\ufeff"
_SAVE_AS_UTF8 = "Save the file as UTF-8."


@dataclass(frozen=True)
class Decoded:
    """A file's text, with its line ends as they were, and what it takes to write it back the same way."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def warning(self) -> str | None:
        """What to tell the caller when the encoding was a guess."""
        if self.encoding == "cp1252":
            return f"The file is not UTF-8 and was read as Windows-1252. {_SAVE_AS_UTF8}"
        if self.encoding != "utf-8" and not self.bom:
            return f"The file has no byte-order mark and was read as {self.encoding.upper()}. {_SAVE_AS_UTF8}"
        return None

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding."""
        try:
            data = self.bom + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ValidationFailed(
                f"The file is saved as {self.encoding}, which cannot hold {text[error.start]!r}.",
                suggestion=_SAVE_AS_UTF8,
            ) from None
        if self.encoding == "utf-8" and "\0" not in text and not text.startswith(_MARK):
            return data  # no other encoding can claim it
        with suppress(Unreadable):
            if decode(data).text == text:
                return data
        raise ValidationFailed(
            "With this text the file would not read back as it was written, so nothing was changed.",
            suggestion="Remove any NUL characters from the text. If the file is not UTF-8, save it as that first.",
        )


@cache
def _detector() -> Callable[..., Any]:
    import chardet

    chardet.detect(b"text", include_encodings=_READ, no_match_encoding="utf-8")  # which loads its models
    return chardet.detect


def _encoding_of(data: bytes) -> str:
    with _LOADING:  # or each pack that opens would load them again, at 90 ms a time
        detect = _detector()
    verdict = detect(
        data, include_encodings=_READ, no_match_encoding="utf-8", max_bytes=len(data) + 1, compat_names=False
    )["encoding"]
    if verdict in ("utf-16", "utf-32"):  # these names leave out the byte order, which a write must keep
        return f"{verdict}-le" if data.startswith(codecs.BOM_LE) else f"{verdict}-be"
    return "utf-8" if verdict in (None, "ascii", "utf-8-sig") else str(verdict)


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, with or without a byte-order mark.

    Give `encoding` only if it is what an earlier call found for these very bytes.
    """
    encoding = encoding or _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Unreadable(
            f"Line {line} is not valid {encoding.upper()} (byte 0x{data[error.start]:02X}).",
            suggestion=_SAVE_AS_UTF8,
            line=line,
        ) from None
    return (
        Decoded(text[1:], encoding, _MARK.encode(encoding)) if text[:1] == _MARK else Decoded(text, encoding)
    )
