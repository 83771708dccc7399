"""Size limits on input files, as listed in docs/input.md."""

from decisionplane.exceptions import InputError

MAX_BYTES = 8_000_000_000
# Real tables compress by a factor of 100 at most; a file of one repeated byte compresses by a factor of 1000.
MAX_COMPRESSION_RATIO = 400
RATIO_CHECK_MIN_BYTES = 250_000_000
MAX_VALUES = 1_000_000_000
MAX_WORKBOOK_CELLS = 100_000_000
MAX_COLUMNS = 2_000_000
MAX_SPECTRUM_POINTS = 10_000_000
MAX_FILES = 1_000_000


def check_limit(source: object, count: float, limit: int, quantity_name: str) -> None:
    """Raise InputError if `count`, the number of `quantity_name` in `source`, exceeds `limit`."""
    if count > limit:
        raise InputError(
            f"{source} has {count:,.0f} {quantity_name}; the limit is {limit:,}. Split it, or check the file."
        )


def check_decompressed_size(source: object, compressed_size: int, decompressed_size: int) -> None:
    """Raise InputError if `decompressed_size` is too large, in bytes or as a multiple of `compressed_size`."""
    check_limit(source, decompressed_size, MAX_BYTES, "bytes when unpacked")
    if decompressed_size > max(RATIO_CHECK_MIN_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise InputError(
            f"{source} unpacks to more than {MAX_COMPRESSION_RATIO} times its size, which is the limit. "
            "If it really is data, give it uncompressed."
        )
