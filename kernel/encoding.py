"""Bytes to text and back, for files as editors really save them."""

import codecs
import re
from dataclasses import dataclass

from kernel.errors import Unreadable, ValidationFailed

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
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
        return None

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding."""
        try:
            return self.bom + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ValidationFailed(
                f"The file is saved as {self.encoding}, which cannot hold {text[error.start]!r}.",
                suggestion=_SAVE_AS_UTF8,
            ) from None


def decode(data: bytes) -> Decoded:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, with or without a byte-order mark."""
    bom, encoding = next(((bom, name) for bom, name in _MARKS if data.startswith(bom)), (b"", ""))
    data = data[len(bom) :]
    encoding = encoding or _guess_without_mark(data)
    try:
        return Decoded(data.decode(encoding), encoding, bom)
    except UnicodeDecodeError as error:
        if not bom and encoding == "utf-8" and _looks_western(data):
            return Decoded(data.decode("cp1252"), "cp1252")
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Unreadable(
            f"Line {line} is not valid {encoding.upper()} (byte 0x{data[error.start]:02X}).",
            suggestion=_SAVE_AS_UTF8,
            line=line,
        ) from None


def _guess_without_mark(data: bytes) -> str:
    start = data[:512]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) * 8 <= len(start):
        return "utf-8"
    if min(even, odd) * 4 > max(even, odd):
        raise Unreadable("The file holds binary data, not text.", suggestion=_SAVE_AS_UTF8, line=1)
    return "utf-16-le" if odd > even else "utf-16-be"


def _looks_western(data: bytes) -> bool:
    # Bytes that Windows-1252 lacks, whole words of high bytes (Cyrillic, CJK) or
    # stretches of good UTF-8 all mean that reading it as Western would garble it.
    if re.search(rb"[\x00\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{4}", data):
        return False
    return not re.search(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]", data)
