"""From a file's bytes to UTF-8."""

import re

import charset_normalizer

# A few accents fit many code pages equally well, so only the commonest is ever assumed.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_FOREIGN_CELL = re.compile(rb'(?<![^,;\t\r\n"])[^,;\t\r\n"\x80-\xff]*[\x80-\xff][^,;\t\r\n"]*')
_SAMPLE_BYTES = 2**20


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it was in."""
    if encoding is None:
        match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
        if match is None:
            raise ValueError(
                "It is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding."
            )
        if (encoding := match.encoding) == "utf_8":
            return content, encoding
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
