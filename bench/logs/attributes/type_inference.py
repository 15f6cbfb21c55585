"""Classification of an integer column as a quantity or as a categorical code, such as a user id."""

import re

import numpy as np

_CODE_KEYWORD = re.compile(
    "ids?|code|key|no|nr|number|ref|index|resource|user|actor|agent|employee|owner|assignee|clerk|customer|client|"
    "vendor|supplier|group|team|role|org|department|dept|branch|plant|store|center|centre|region|country|zip|zipcode|"
    "postcode|plz|phone|account|product|article|material|sku|type|class|category|status|state|channel|variant|"
    "(user|case|customer|order|event|product)id"
)
_QUANTITY_KEYWORD = re.compile(
    "amount|amt|sum|total|price|costs?|fee|salary|income|revenue|balance|budget|limit|count|quantity|qty|size|"
    "weight|age|score|duration|days|hours|minutes|seconds|per|value|worth|net|gross|paid|premium|volume|spend|"
    "turnover|tax|discount|profit|betrag|summe|preis|wert|menge|netwr|wrbtr|dmbtr|montant|prix|importe|valor|bedrag"
)
_DOTTED_CODE_KEYWORD = re.compile("versions?|release|build|revision|firmware|section|clause|chapter|icd|wbs|code|id")
_MIN_UNNAMED_CODE = 100_000
_MIN_SPREAD_CODE = 10_000_000
_MAX_CODE_SPREAD = 0.1  # the range relative to the maximum; a counter's values are close together


def split_name(name: str) -> list[str]:
    """Split a name such as monitoringResource, landRegisterID or AMOUNT_REQ into lower-case tokens."""
    return [token.lower() for token in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)]


def is_id_name(name: str) -> bool:
    return "id" in split_name(name) or name.startswith("IDof")


def is_dotted_code_name(name: str) -> bool:
    """Return whether a value such as 4.10 in this column is a version or a hierarchical code."""
    tokens = [token for token in split_name(name) if token not in ("s", "no", "nr", "number")]
    return bool(tokens and _DOTTED_CODE_KEYWORD.fullmatch(tokens[-1]))


def is_quantity_name(name: str) -> bool:
    tokens = split_name(name)
    if tokens and tokens[-1] in ("id", "code", "type", "group", "class", "category", "center", "centre"):
        return False
    return any(map(_QUANTITY_KEYWORD.fullmatch, tokens)) or " ".join(tokens[:2]) in ("number of", "no of", "nr of")


def is_code(name: str, values: np.ndarray, is_zero_padded: bool) -> bool:
    """Return whether `values` are integers that are zero-padded, named as codes, or long, similar and not round."""
    values = values[~np.isnan(values)]
    if is_quantity_name(name) or (values != np.floor(values)).any():
        return False
    if is_zero_padded or is_id_name(name) or any(map(_CODE_KEYWORD.fullmatch, split_name(name)[-1:])):
        return True
    if not len(values) or values.min() < _MIN_UNNAMED_CODE:
        return False
    if values.min() < _MIN_SPREAD_CODE and np.ptp(values) > _MAX_CODE_SPREAD * values.max():
        return False
    return len(f"{values.min():.0f}") == len(f"{values.max():.0f}") and bool((values % 100 != 0).mean() > 0.5)
