"""A prompt's template, and the item's text that goes into it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from truthserum.errors import InputError
from truthserum.parsing import CellError, shown
from truthserum.parsing.words import text_of

# Other braces, such as those of an example in JSON, are ordinary text.
_BRACES = re.compile(r"\{(?P<literal>\{[^{}]*\})\}|\{(?P<field>\w[^{}\"\n]*)\}")


def fields_of(template: str) -> list[str]:
    """The columns that a template names as {column}. Doubled braces stand for themselves."""
    return list(dict.fromkeys(found["field"] for found in _BRACES.finditer(template) if found["field"]))


def filled(template: str, item: Mapping[str, str]) -> str:
    """In one pass, so that braces in the item's text stay as they are."""
    return _BRACES.sub(lambda found: found["literal"] or item[found["field"]], template)


def field_text(column: str, cell: Any) -> str:
    """A cell as a prompt shows it. A list or an object, such as a conversation, is written as JSON."""
    try:
        nested = isinstance(cell, list | dict)
        return text_of(json.dumps(cell, ensure_ascii=False, default=str) if nested else cell)
    except CellError as error:
        raise InputError(f"The value {shown(cell)} of {shown(column)} {error}.") from None
