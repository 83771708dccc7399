"""What the name of a column or of a level suggests. It decides only where the values cannot."""

import re

_WORD_PATTERN = re.compile(r"[a-z]+")
_CAMEL_CASE_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_NUISANCE_WORD_PATTERN = re.compile(
    r"(batch|plate|site|lab|laboratory|hospital|clinic|cent(re|er)|cohort|instrument|machine|device|operator|analyst"
    r"|technician|run|session|injection|acq|acquisition|order|sequence|date|day|week|month|year|shipment|lot|cage|tray"
    r"|rack|chip|slide|supplier|storage|age|sex|gender|bmi|temperature|humidity)(e?s|id|no|nr)?"
)
# These words mark an outcome wherever they stand in a name.
_OUTCOME_WORD_PATTERN = re.compile(
    r"outcome|diagnosis|disease|histology|stage|grade|severity|(sub|pheno|geno)type|activ(e|ity)|potency|inhibition"
    r"|p?(ic|ec|ki|kd|mic|chembl)"
)
# These do so only as the whole name: `status` is an outcome, but `smoking status` is not.
_OUTCOME_NAME_PATTERN = re.compile(
    r"(class|label|group|target|status|condition|case|treatment|dose|response|score|type|category|species|variety"
    r"|cultivar|origin|visit|time ?point|phase|y)( (code|name|label|text|number))?"
)
_INDEX_NAME_PATTERN = re.compile(r"|id|index|row|unnamed|(index )?level")
_REFERENCE_LEVEL_PATTERN = re.compile(r"|-|0|no(ne)?|normal|healthy|control|negative|pure|genuine|authentic|vehicle")


def has_nuisance_name(name: str) -> bool:
    """Return whether `name` suggests a circumstance of sampling or measurement, such as a plate, a site or an age."""
    return any(map(_NUISANCE_WORD_PATTERN.fullmatch, _split_words(name)))


def has_outcome_name(name: str) -> bool:
    """Return whether `name` suggests the class in other words, such as a diagnosis or a potency, and no nuisance."""
    if has_nuisance_name(name):
        return False
    words = _split_words(name)
    return any(map(_OUTCOME_WORD_PATTERN.fullmatch, words)) or bool(_OUTCOME_NAME_PATTERN.fullmatch(" ".join(words)))


def has_index_name(name: str) -> bool:
    """Return whether `name` is one that programs give to the row numbers that they save."""
    return bool(_INDEX_NAME_PATTERN.fullmatch(" ".join(_split_words(name))))


def matches_class_name(level: str, class_name: str) -> bool:
    """Return whether one of `level` and `class_name` abbreviates the other, or is a word or a number in it."""
    shorter, longer = sorted((level.casefold(), class_name.casefold()), key=len)
    return bool(shorter) and (longer.startswith(shorter) or shorter in re.findall(r"[^\W\d_]+|\d+", longer))


def is_reference_level(level: str, class_name: str) -> bool:
    """Return whether `level` says that a column does not apply to the class `class_name`, as "none" does."""
    return bool(_REFERENCE_LEVEL_PATTERN.fullmatch(level.casefold())) or matches_class_name(level, class_name)


def _split_words(name: str) -> list[str]:
    return _WORD_PATTERN.findall(_CAMEL_CASE_BOUNDARY_PATTERN.sub(" ", name).lower())
