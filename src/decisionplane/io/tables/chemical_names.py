"""Recognition of column names that denote an analyte or a molecular descriptor.

Values alone cannot tell a major element beside trace elements from a body weight beside peaks. These names only ever
keep a column among the features; no column is set aside for lacking one.
"""

import re
from collections.abc import Sequence

import numpy as np

from decisionplane.utils.arrays import Mask

_ELEMENT_REGEX = (
    "A[glrsu]|B[aeir]?|C[adelorsu]?|Dy|E[ru]|Fe?|G[ade]|H[fgo]?|I[nr]?|K|L[aiu]|M[gno]|N[abdi]?|Os?|P[bdrt]?|R[behu]"
    "|S[bceimnr]?|T[abehilm]|U|V|W|Yb?|Z[nr]"
)
# An element or its isotope, an oxide, or an oxyanion.
_FORMULA_REGEX = rf"\d{{0,3}}(?:{_ELEMENT_REGEX})|(?:(?:{_ELEMENT_REGEX})\d?){{1,2}}O\d?[Tt]?|NH[34]"
_BULK_PROPERTY_REGEX = "pH|Eh|EC|TDS|[DT]OC|[BC]OD|LOI"
_DESCRIPTOR_REGEX = (
    r"(?:[nN]|[nN]um)?(?:HB[AD]|H(?:Donors|Acceptors)|Rot\w*|\w*Rings?|\w*Atoms?)(?:Count)?"
    r"|(?:[acxACX]|Mol)?[lL]og[PD]|T?PSA|MW|(?:Exact)?MolWt|fr_\w+"
)
# Text such as a unit or a charge can follow the name.
_SYMBOL_PATTERN = re.compile(rf"(?:{_FORMULA_REGEX}|{_BULK_PROPERTY_REGEX}|{_DESCRIPTOR_REGEX})(?![^\W_])")
_ISOTOPE_RATIO_REGEX = r"(?:d|δ|delta)[ _.]?(?:2h|13c|15n|18o|34s)"
# The endings are long enough to exclude words such as "machine", "plate", "dose" and "control".
_COMPOUND_ENDING_REGEX = (
    "amine|(?:la|gi|ti|[ei]o|de|ua)nine|idine|oline|[uy]cine|[oy]sine|teine|serine|taurine|itine|thine|taine|valine"
    "|ffeine|cotine|(?:ace|lac|par|lmi)tate|[cn]itrate|(?:cci|io|lo|bo)nate|uvate|[mx]alate|amate|marate|oate|phate"
    "|lfate|ppurate|yrate|[in]nose|ucose|[cl]tose|ucrose|[uy]lose|ibose|erol|[aeh]nol|itol|diol|isol|terone|alene"
    "|onene|inene|otene|zene|amide|[lu]oride|ceride|bumin|rubin|ponin|etin|echin|acids?"
)
_COMPOUND_PATTERN = re.compile(rf"(?:\b{_ISOTOPE_RATIO_REGEX}|{_COMPOUND_ENDING_REGEX})(?![^\W_])", re.IGNORECASE)
# A lone symbol such as "Y", "N" or "No" is more often a code.
_MIN_SYMBOL_COUNT = 3


def find_symbol_names(names: Sequence[str]) -> Mask:
    """Return a mask of the `names` such as Fe, SiO2, pH and nHBD. It is all False if too few are distinct."""
    matches = list(map(_SYMBOL_PATTERN.match, names))
    has_enough_symbols = len({match[0] for match in matches if match}) >= _MIN_SYMBOL_COUNT
    return np.array([has_enough_symbols and match is not None for match in matches], bool)


def is_compound_name(name: str) -> bool:
    """Return whether `name` is that of an isotope ratio, or ends like that of a compound, such as glucose."""
    return _COMPOUND_PATTERN.search(name) is not None
