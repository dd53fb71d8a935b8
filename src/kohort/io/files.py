"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` only if the block succeeds.

    The draft's name ends as `path` does, for writers that choose the format by it.
    """
    if Path(path).is_fifo() or Path(path).is_char_device():
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
