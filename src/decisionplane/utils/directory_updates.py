"""Locking of an output directory, and the replacement of several of its files as one transaction.

The directory itself cannot be exchanged by a rename: it may hold other files, or be a working directory. An update
therefore uses a hidden subdirectory:

    new/, old/    the two versions of the files
    current       a symbolic link to old/, and after the commit to new/
    pending       a symbolic link to new/; the commit renames it to `current`
    active        exists while the files of the directory may be displaced

Each file is first replaced by a link through `current`, which does not change its content. The commit then switches
all of them at once, and the links are replaced by the new files. Where links are unavailable, as on Windows, the old
files are moved to old/ instead, so a killed process leaves some files of one version, and never a mixture.
Either state is resolved when the directory is next locked.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from decisionplane.utils.file_locks import LockHeldError, acquire_file_lock
from decisionplane.utils.files import check_writable, translate_write_errors, write_text

_LOCK_FILE_NAME = ".decisionplane-lock"
_UPDATE_DIRECTORY_NAME = ".decisionplane-update"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`, and resolve any interrupted update. Raise `LockHeldError` if it is locked.

    Directories that were created here are removed again if they are still empty afterwards.
    """
    check_writable(directory)
    missing_directories = list(takewhile(lambda path: not path.exists(), (directory, *directory.parents)))
    with ExitStack() as stack:
        stack.callback(_remove_empty_directories, missing_directories)
        with translate_write_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(acquire_file_lock(directory / _LOCK_FILE_NAME))
            _DirectoryUpdate(directory).resolve()
        yield


@contextmanager
def lock_unused_directory(base_directory: Path) -> Iterator[Path]:
    """Lock and yield the first of BASE, BASE-2, BASE-3, ... that is neither in use nor locked."""
    for number in count(1):
        directory = base_directory if number == 1 else Path(f"{base_directory}-{number}")
        if not _is_unused(directory):
            continue
        with ExitStack() as stack:
            try:
                stack.enter_context(lock_directory(directory))
            except LockHeldError:
                continue
            # Another run may have written its files between the first check and the lock.
            if _is_unused(directory):
                yield directory
                return


def update_directory(directory: Path, files: Mapping[str, str], deleted_names: Collection[str]) -> None:
    """Write `files`, which maps names to text, and delete `deleted_names`: all of that, or after an error none of it.

    The caller must hold `lock_directory`. Other files in `directory` are not changed.
    """
    update = _DirectoryUpdate(directory)
    with translate_write_errors(directory):
        try:
            update.commit(files, deleted_names)
            update.resolve()
        except BaseException:
            with suppress(OSError):
                update.resolve()
            raise


class _DirectoryUpdate:
    """The paths and steps of one update of `directory`, as the module describes them."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._root = directory / _UPDATE_DIRECTORY_NAME
        self._new = self._root / "new"
        self._old = self._root / "old"
        self._current = self._root / "current"
        self._pending = self._root / "pending"
        self._active = self._root / "active"

    def commit(self, files: Mapping[str, str], deleted_names: Collection[str]) -> None:
        """Stage `files`, displace their old versions and `deleted_names`, and make the new version the current one."""
        self._new.mkdir(parents=True)
        self._old.mkdir()
        for name, text in files.items():
            write_text(self._new / name, text)
        uses_links = self._create_version_links()
        self._active.touch()
        for name in (*files, *deleted_names):
            path = self._directory / name
            with translate_write_errors(path):
                if uses_links:
                    self._replace_with_link(path)
                elif path.exists():
                    path.replace(self._old / name)
        self._pending.replace(self._current)

    def resolve(self) -> None:
        """Complete the update if it was committed, or else roll it back. A file written since then is kept."""
        if self._active.exists():
            version = self._old if os.path.lexists(self._pending) else self._new
            for source in sorted(version.iterdir()):
                path = self._directory / source.name
                if self._is_update_link(path) or not os.path.lexists(path):
                    source.replace(path)
            for path in filter(self._is_update_link, list(self._directory.iterdir())):
                path.unlink()
            self._active.unlink()
        shutil.rmtree(self._root, ignore_errors=True)

    def _create_version_links(self) -> bool:
        """Create `current` and `pending`, and return True. Without the needed link operations, `pending` is a file."""
        probe = self._root / "probe"
        try:
            # Windows cannot rename a link onto another link to a directory, and some file systems have no hard links.
            self._current.symlink_to(self._new.name, target_is_directory=True)
            probe.symlink_to(self._old.name, target_is_directory=True)
            probe.replace(self._current)
            os.link(next(self._new.iterdir()), probe, follow_symlinks=False)
            self._pending.symlink_to(self._new.name, target_is_directory=True)
        except OSError, NotImplementedError:
            self._current.unlink(missing_ok=True)
            self._pending.touch()
            return False
        return True

    def _replace_with_link(self, path: Path) -> None:
        """Replace the file at `path`, if any, with a link to its current version."""
        if path.exists():
            os.link(path, self._old / path.name, follow_symlinks=False)
        link = self._root / "link"
        link.symlink_to(self._get_link_target(path))
        link.replace(path)

    def _is_update_link(self, path: Path) -> bool:
        return path.is_symlink() and path.readlink() == self._get_link_target(path)

    def _get_link_target(self, path: Path) -> Path:
        return Path(self._root.name, self._current.name, path.name)


def _is_unused(directory: Path) -> bool:
    """Return whether `directory` does not exist, or holds only a lock file, as after a killed run."""
    try:
        return [path.name for path in directory.iterdir()] == [_LOCK_FILE_NAME]
    except OSError:
        return not os.path.lexists(directory)


def _remove_empty_directories(directories: list[Path]) -> None:
    """Remove `directories` in order, up to the first that is not empty."""
    with suppress(OSError):
        for directory in directories:
            directory.rmdir()
