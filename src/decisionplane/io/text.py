"""Reading files as bytes or text, with gzip decompression and encoding detection."""

import gzip
import logging
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_BYTES, check_decompressed_size, check_limit

_GZIP_SIGNATURE = b"\x1f\x8b"
_FIRST_CHUNK_BYTES = 1 << 20
_MAX_CHUNK_BYTES = 1 << 24
_MAX_LINE_BYTES = 1 << 28
_MIN_FIRST_CHUNK_LINES = 40
_MIN_LAST_CHUNK_LINES = 20
_BLANK_ROW_BYTES = b" \t\r\n,;|"
_BINARY_CHECK_LENGTH = 10_000

# Without a handler, this logger's warning about the bytes of a binary file would be printed to the user.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class TextChunk(NamedTuple):
    """Complete lines of a file, which follow `line_offset` lines."""

    line_offset: int
    text: str
    is_last: bool


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    """Return the content of the file at `path`, or its first `max_bytes` bytes, decompressed if it is gzipped."""
    with _open_decompressed(path) as (raw_stream, stream):
        if max_bytes:
            return stream.read(max_bytes)
        check_limit(path, path.stat().st_size, MAX_BYTES, "bytes")
        if stream is raw_stream:
            return stream.read()
        chunks = []
        while chunk := stream.read(_MAX_CHUNK_BYTES):
            chunks.append(chunk)
            check_decompressed_size(path, raw_stream.tell(), stream.tell())
        return b"".join(chunks)


def read_text_chunks(path: Path, max_lines: int) -> Iterator[TextChunk]:
    """Yield the file at `path` in chunks of complete lines. Each after the first is sized to hold about `max_lines`.

    A short remainder is appended to the chunk before it, so that the rows that close a table are in its last chunk.
    """
    with _open_decompressed(path) as (_, stream):
        chunk = _read_lines(path, stream, _FIRST_CHUNK_BYTES)
        # The header and the first rows must be in one chunk, however wide they are.
        while chunk.count(b"\n") < _MIN_FIRST_CHUNK_LINES and len(chunk) < _MAX_LINE_BYTES:
            line = _read_lines(path, stream, 0)
            if not line:
                break
            chunk += line
        line_offset = 0
        while chunk:
            line_count = chunk.count(b"\n")
            chunk_size = min(_MAX_CHUNK_BYTES, len(chunk) * max_lines // max(line_count, 1))
            next_chunk = _read_lines(path, stream, chunk_size)
            if next_chunk and _is_short_remainder(next_chunk) and len(chunk) < 2 * _MAX_CHUNK_BYTES:
                chunk += next_chunk
                continue
            yield TextChunk(line_offset, decode_text(chunk), is_last=not next_chunk)
            line_offset += line_count
            chunk = next_chunk


def _read_lines(path: Path, stream: BufferedIOBase, byte_count: int) -> bytes:
    """Return the next `byte_count` bytes of `stream`, which reads `path`, and the rest of the line after them."""
    lines = stream.read(byte_count) + stream.readline(_MAX_LINE_BYTES)
    last_line_length = len(lines) - lines.rfind(b"\n", 0, -1) - 1
    check_limit(path, last_line_length, _MAX_LINE_BYTES - 1, "or more bytes in a line")
    return lines


def _is_short_remainder(chunk: bytes) -> bool:
    """Return whether `chunk` has fewer than `_MIN_LAST_CHUNK_LINES` lines before its final blank rows."""
    end = len(chunk.rstrip(_BLANK_ROW_BYTES))
    for _ in range(_MIN_LAST_CHUNK_LINES):
        end = chunk.rfind(b"\n", 0, end)
        if end < 0:
            return True
    return False


def decode_text(raw_bytes: bytes) -> str:
    """Return `raw_bytes` decoded with the detected encoding, in Unicode normal form C."""
    text = UnicodeDammit(raw_bytes, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    # macOS writes accents as combining characters, and a name must match in either form.
    return unicodedata.normalize("NFC", text)


def read_text(path: Path) -> str:
    """Return the decoded content of the file at `path`, or raise InputError if it is binary."""
    text = decode_text(read_bytes(path))
    if "\0" in text[:_BINARY_CHECK_LENGTH]:
        raise InputError(f"{path} is in a binary format that is not read. Export it as CSV or JCAMP-DX.")
    return text


def get_uncompressed_name(path: Path) -> Path:
    """Return the file name of `path` without the suffix ".gz"."""
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name)


@contextmanager
def _open_decompressed(path: Path) -> Iterator[tuple[BufferedIOBase, BufferedIOBase]]:
    """Yield the raw stream of `path` and its decompressed stream, which are one object unless the file is gzipped."""
    try:
        with path.open("rb") as raw_stream:
            if raw_stream.peek(len(_GZIP_SIGNATURE)).startswith(_GZIP_SIGNATURE):
                yield raw_stream, gzip.GzipFile(fileobj=raw_stream)
            else:
                yield raw_stream, raw_stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file. Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name and the directory.") from error
