"""Atomic writing of files, and checks of output paths."""

import codecs
import filecmp
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from decisionplane.exceptions import InputError
from decisionplane.utils.file_locks import LockHeldError, acquire_file_lock

_SPREADSHEET_SUFFIXES = {".csv", ".txt"}
_SIGNATURE_SEARCH_BYTES = 100
_OVERWRITE_HINT = "Choose another name, or add `overwrite=True`."


def encode_for_excel(text: str) -> bytes:
    """Return `text` as ASCII if possible, or else as UTF-8 with the byte order mark that Excel requires."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace")


def write_file(path: Path, text: str | Iterable[str], *, overwrite: bool = True) -> None:
    """Write the file at `path` atomically. `text` is a string or an iterable of chunks.

    Unless `overwrite` is True, raise `InputError` if the file exists with other content.
    """
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a directory or a device. Give the name of a file.")
    with _create_staging_directory(target.parent, path) as staging_directory:
        staged_path = staging_directory / target.name
        write_text(staged_path, text)
        try:
            with acquire_file_lock(target.with_name(f".{target.name}.lock")):
                if not (overwrite or _is_blank(target) or filecmp.cmp(staged_path, target, shallow=False)):
                    raise InputError(f"{path} exists, and has other content. {_OVERWRITE_HINT}")
                staged_path.replace(target)
        except LockHeldError as error:
            raise InputError(f"Another run is writing {path}. Choose another name.") from error


def check_writable(directory: Path) -> None:
    """Raise `InputError` if `directory` cannot be created or written, so that a run fails before it computes."""
    existing_path = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing_path.is_dir():
        raise InputError(f"Cannot write {directory}: {existing_path} is a file, not a directory. Choose another name.")
    with _create_staging_directory(existing_path, directory):
        pass


def check_not_input(path: Path, option: str, input_paths: Iterable[Path]) -> None:
    """Raise `InputError` if `path`, the value of `option`, is the same file as one of `input_paths`."""
    if is_among_files(path, input_paths):
        raise InputError(f"{option} {path} would replace one of the inputs. Choose another name.")


def is_among_files(path: Path, other_paths: Iterable[Path]) -> bool:
    """Return whether `path` is an existing file that one of `other_paths` also names."""
    return path.is_file() and any(other_path.is_file() and path.samefile(other_path) for other_path in other_paths)


def check_file_type(path: Path, signature: str, content_description: str) -> None:
    """Raise `InputError` if `path` is a file that is not blank and lacks `signature` near its start.

    `content_description` names the expected content in the message.
    """
    if not path.is_file() or _is_blank(path):
        return
    with translate_write_errors(path), path.open("rb") as stream:
        header = stream.read(_SIGNATURE_SEARCH_BYTES)
    if signature.encode() not in header:
        raise InputError(f"{path} exists and does not hold {content_description}. {_OVERWRITE_HINT}")


def encode_file_text(path: Path, text: str) -> bytes:
    """Return `text` as UTF-8, with a byte order mark if `path` is a spreadsheet file and `text` is not ASCII."""
    return encode_for_excel(text) if _is_spreadsheet(path) else text.encode()


def write_text(path: Path, text: str | Iterable[str]) -> None:
    """Write `text`, a string or an iterable of chunks, in the encoding of `encode_file_text`. It is not atomic."""
    chunks = iter([text] if isinstance(text, str) else text)
    first_chunk = next(chunks, "")
    path.write_bytes(encode_file_text(path, first_chunk))
    is_remainder_ascii = True
    with path.open("ab") as stream:
        for chunk in chunks:
            stream.write(chunk.encode())
            is_remainder_ascii &= chunk.isascii()
    if _is_spreadsheet(path) and first_chunk.isascii() and not is_remainder_ascii:
        _prepend_byte_order_mark(path)


@contextmanager
def translate_write_errors(target: Path) -> Iterator[None]:
    """Raise any `OSError` as an `InputError` that names `target`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. Close it in other programs, or choose another path."
        ) from error


def _is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in _SPREADSHEET_SUFFIXES


def _is_blank(path: Path) -> bool:
    """Return whether the file at `path` is missing, or holds at most a few whitespace characters."""
    return not path.exists() or (path.stat().st_size <= _SIGNATURE_SEARCH_BYTES and not path.read_bytes().strip())


def _prepend_byte_order_mark(path: Path) -> None:
    temporary_path = path.with_suffix(".bom")
    with path.open("rb") as source, temporary_path.open("wb") as destination:
        destination.write(codecs.BOM_UTF8)
        shutil.copyfileobj(source, destination)
    temporary_path.replace(path)


@contextmanager
def _create_staging_directory(parent: Path, target: Path) -> Iterator[Path]:
    """Yield a temporary directory in `parent`, and raise any `OSError` as an `InputError` that names `target`."""
    # tempfile.mkdtemp would set owner-only permissions, which the files inherit on Windows.
    staging_directory = parent / f".partial-{secrets.token_hex(6)}"
    try:
        with translate_write_errors(target):
            staging_directory.mkdir(parents=True)
            yield staging_directory
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
