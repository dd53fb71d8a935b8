"""From a file's bytes to UTF-8."""

import re
from contextlib import suppress

_ENCODINGS = [
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251", "cp1253"),
    *("cp1254", "cp1255", "cp1256", "cp1257", "cp932", "gb18030", "cp949", "cp950"),
]
_FOREIGN_CELL = re.compile(rb'(?<![^,;\t\r\n"])[^,;\t\r\n"\x80-\xff]*[\x80-\xff][^,;\t\r\n"]*')
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\0\x81\x8d\x8f\x90\x9d\x9f]")
_SAMPLE_BYTES = 2**20


def _guess(content: bytes) -> str:
    import charset_normalizer

    # A few accents fit many code pages, and statistics then choose no better than chance.
    if not _NOT_WESTERN.search(content):
        return "cp1252"
    is_wide = b"\0" in content[:1000]  # otherwise, the table's digits would drown its words
    words = b"" if is_wide else b" ".join(_FOREIGN_CELL.findall(content[:_SAMPLE_BYTES]) * 10)
    for evidence in filter(None, (words, content)):
        if match := charset_normalizer.from_bytes(evidence, cp_isolation=_ENCODINGS).best():
            return match.encoding
    raise ValueError("It is not text in a known encoding. Name one with --encoding.")


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it was in."""
    if encoding is None and b"\0" not in content[:4]:
        with suppress(UnicodeDecodeError):
            if content.isascii() or content.decode():
                return content, "utf_8"
    encoding = encoding or _guess(content)
    try:
        return content.decode(encoding).encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"Cannot read it as {encoding}: {error}. Check --encoding.") from error


def describe_guess(text: bytes, encoding: str) -> str:
    """A note by which the user can check a guessed encoding, from the text now in UTF-8."""
    note = f"Took the text to be encoded in {encoding.replace('_', '-')}"
    if not encoding.startswith("utf") and (cell := _FOREIGN_CELL.search(text[:_SAMPLE_BYTES])):
        sample = cell[0].decode(errors="ignore")[:40]
        return f"{note}, which gives {sample!r}. If that is misspelled, use --encoding."
    return f"{note}."
