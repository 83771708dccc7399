"""Exclusive locks between threads and processes, which the operating system releases if the process is killed."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import get_ident
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

# Some network file systems have no locks. Output to them is written unlocked.
_UNSUPPORTED_ERROR_CODES = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP}
_OWNER_THREAD_BY_PATH: dict[Path, int] = {}


class LockHeldError(Exception):
    """Raised if another thread or process holds the requested lock."""


@contextmanager
def acquire_file_lock(path: Path) -> Iterator[None]:
    """Lock the file at `path`, which is created and afterwards deleted, or raise `LockHeldError` without waiting.

    The lock is reentrant. A file that a killed process has left does not block.
    """
    path = path.resolve()
    if _OWNER_THREAD_BY_PATH.get(path) == get_ident():
        yield
        return
    with path.open("ab") as stream:
        _lock_stream(stream, path)
        _OWNER_THREAD_BY_PATH[path] = get_ident()
        try:
            yield
        finally:
            del _OWNER_THREAD_BY_PATH[path]
            # Windows deletes only a file that nobody has open. Elsewhere the deletion must precede the release.
            if sys.platform == "win32":
                stream.close()
            with suppress(OSError):
                path.unlink()


def _lock_stream(stream: BinaryIO, path: Path) -> None:
    """Lock `stream`, which was opened from `path`, until it is closed, or raise `LockHeldError`."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        is_same_file = os.path.samestat(os.fstat(stream.fileno()), path.stat())
    except (BlockingIOError, PermissionError, FileNotFoundError) as error:
        raise LockHeldError from error
    except OSError as error:
        if error.errno in _UNSUPPORTED_ERROR_CODES:
            return
        raise
    if not is_same_file:
        # The previous owner deleted the file after it was opened here, and a third process created it again.
        raise LockHeldError
