"""Recognition of the spellings of axis and signal units, and their canonical names."""

import re
from functools import lru_cache

_PATTERN_BY_AXIS_UNIT = {
    "cm-1": r"cm[ .]?\^?\(?[-\u2212\u207b.]?[1\u00b9]\)?|1/cm|wavenumbers?",
    "nm": r"nm|nanomet(?:er|re)s?",
    "\u00b5m": r"[\u00b5\u03bcu]m|micromet(?:er|re)s?|microns?",
    "m/z": r"m[/.]?z",
    "ppm": "ppm",
    "Hz": "hz",
    "eV": "ev",
    "keV": "kev",
    "min": "min(?:utes)?",
}
AXIS_UNIT_PATTERN = "|".join(_PATTERN_BY_AXIS_UNIT.values())
_PATTERN_BY_SIGNAL = {
    "absorbance": r"^[(\[]?a[)\]]?$|\babs\b|absorban|log\s?\(?1/[rt]",
    "transmittance": r"^[(\[]?t[)\]]?$|%\s?t\b|\bt\s?[(\[]?%|transmi",
    "reflectance": r"^[(\[]?r[)\]]?$|%\s?r\b|\br\s?[(\[]?%|reflect",
    "Kubelka-Munk": r"kubelka|^k-?m$",
}
_OTHER_UNIT_PATTERN = re.compile(
    rf"[(\[].*[)\]]|.*[%/\u00b0].*|[-\u2013]|{AXIS_UNIT_PATTERN}"
    r"|[pnu\u00b5\u03bcmk]?(?:g|l|m|v|s|pa|mol)|pp[bt]|a\.?u\.?|cps|counts?",
    re.I,
)
# A transmittance or reflectance above this value is a percentage.
_MAX_FRACTION = 2


@lru_cache
def parse_axis_unit(label: str) -> str:
    """Return the canonical axis unit in a label such as "Wavelength (nm)", or "" if it has none."""
    for unit, pattern in _PATTERN_BY_AXIS_UNIT.items():
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", label, re.I):
            return unit
    return ""


def parse_signal_unit(label: str, max_value: float) -> str:
    """Return the optical quantity that `label` names, or "" if it names none.

    Files use one name for fractions and percentages, so `max_value`, the maximum of the signal, also decides that.
    """
    for quantity, pattern in _PATTERN_BY_SIGNAL.items():
        if re.search(pattern, label.strip(), re.I):
            is_percentage = quantity in {"transmittance", "reflectance"} and ("%" in label or max_value > _MAX_FRACTION)
            return f"% {quantity}" if is_percentage else quantity
    return ""


def is_unit(text: str) -> bool:
    """Return whether `text` has the form of a unit or names an optical quantity."""
    return bool(_OTHER_UNIT_PATTERN.fullmatch(text) or (len(text) > 1 and parse_signal_unit(text, max_value=0)))


def is_unit_mismatch(first: str, second: str) -> bool:
    """Return whether both units are known, and differ in more than spelling."""
    first_key = _normalise_unit(first)
    second_key = _normalise_unit(second)
    return bool(first_key and second_key) and first_key != second_key


def _normalise_unit(unit: str) -> str:
    """Return `unit` in lower case, with "u" for micro, and without spaces, brackets or dashes."""
    return re.sub(r"[\s()\[\]\u2013-]", "", unit.casefold().replace("\u03bc", "u"))
