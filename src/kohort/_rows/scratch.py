"""Arrays too large for memory, kept in a temporary file that has no name to leave behind."""

import errno
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import numpy as np

from kohort._types import Array


def has_room(n_bytes: int) -> bool:
    """Whether the temporary folder can take `n_bytes` and keep as much again free."""
    return 2 * n_bytes <= shutil.disk_usage(tempfile.gettempdir()).free


class Scratch:
    """Blocks of one type and width, end to end."""

    def __init__(self, blocks: Iterable[Array]) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.length = 0
        for block in blocks:
            self._append(block)

    def _append(self, block: Array) -> None:
        self.dtype, self.row_shape = block.dtype, block.shape[1:]
        self.length += len(block)
        unwritten = np.ascontiguousarray(block).reshape(-1).view(np.uint8)
        try:
            while len(unwritten):
                unwritten = unwritten[self.file.write(unwritten.data) :]
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            remedy = "No room for the working copy; set TMPDIR to a folder on a larger disk"
            raise OSError(error.errno, remedy, tempfile.gettempdir()) from None

    def mapped(self, first: int = 0, count: int | None = None) -> Array:
        """Some rows, or all. They count as resident from their first use until they are dropped."""
        shape = self.length - first if count is None else count, *self.row_shape
        offset = first * self.dtype.itemsize * int(np.prod(self.row_shape))
        return np.memmap(self.file, self.dtype, "r+", offset, shape)

    def blocks(self, size: int) -> Iterator[Array]:
        """The rows, `size` at a time."""
        for first in range(0, self.length, size):
            yield np.asarray(self.mapped(first, min(size, self.length - first)))
