"""Formatting of numbers and lists for messages."""

import math
from collections.abc import Iterable


def format_percent(fraction: float) -> str:
    """Return `fraction` as a percentage with one decimal, or "n/a" for NaN."""
    return "n/a" if math.isnan(fraction) else f"{100 * fraction:.1f} %"


def format_list(items: Iterable[object], max_items: int = 8) -> str:
    """Return the first `max_items` items, quoted and separated by commas, followed by a count of the others."""
    quoted = [f"'{item}'" for item in items]
    suffix = f" and {len(quoted) - max_items:,} more" if len(quoted) > max_items else ""
    return ", ".join(quoted[:max_items]) + suffix


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in its regular plural unless `count` is 1."""
    if count == 1:
        return f"{count:,} {noun}"
    plural_suffix = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural_suffix}"
