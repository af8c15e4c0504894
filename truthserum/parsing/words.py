"""Labels, categories and column names, whose spelling varies while their meaning does not."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, time
from decimal import Context, Decimal
from difflib import get_close_matches

import numpy as np

from truthserum.limits import MAX_CELL_CHARACTERS
from truthserum.parsing import CellError, CellLimitError

_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
BLANKS = frozenset({"", "?", "n/a", "nan", "null", "<na>", "\\n", *_SPREADSHEET_ERRORS})
"""Keys that are missing in any column."""

PLACEHOLDERS = BLANKS | {
    "na",
    "n.a",
    "n.a.",
    "nat",
    "none",
    "nil",
    "missing",
    "unknown",
    ".",
    "-",
    "--",
    "\u2013",
    "\u2014",
}
"""Keys that are missing among numbers, dates and booleans, though some are real words elsewhere."""

_TRUTH_PAIRS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1", "0"))
TRUTH = {word: word == pair[0] for pair in _TRUTH_PAIRS for word in pair}
_SHORT_FOR = {"t": ("f", "true"), "f": ("t", "false"), "y": ("n", "yes"), "n": ("y", "no")}

_NUMERAL = re.compile(r"[+-]?(\d{1,40}([.,]\d{0,40})?|\.\d{1,40})(e[+-]?\d{1,2})?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_PADDED = re.compile(r"0\d+(\.\d+)?|\d+\.\d*[1-9]0+", re.ASCII)
_EXACT = Context(prec=100)
# NUL, the zero-width space, the byte order mark, and halves of surrogate pairs, which cannot be stored.
_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF, *range(0xD800, 0xE000)])


def text_of(cell: object) -> str:
    """The cell as a clean CSV file would hold it."""
    if isinstance(cell, str):
        if len(cell) > MAX_CELL_CHARACTERS:
            raise CellLimitError(f"is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
        return cell.strip()
    if cell is None or (isinstance(cell, datetime) and cell != cell):  # the second is pandas' NaT
        return ""
    if isinstance(cell, float | np.floating):
        if math.isinf(cell):
            raise CellError("is not a finite number")
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, list | dict | tuple | bytes):
        raise CellError("is not a single value")
    if isinstance(cell, int) and cell.bit_length() > 256:
        raise CellError("is too large")
    if isinstance(cell, datetime) and cell.tzinfo is None and cell.time() == time():
        return cell.date().isoformat()
    return str(cell)


def spelling_of(cell: object) -> str:
    """How a label or a level is shown: trimmed, and `1` for `1.0`."""
    text = unicodedata.normalize("NFC", " ".join(text_of(cell).translate(_INVISIBLE).split()))
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def key_of(cell: object) -> str:
    """What all spellings of one value share: not letter case, spaces, a full stop or a number's form.

    The zeros of 01882 and 1.10 stay, since they may tell two codes apart. Those of 2.0 go.
    """
    key = text_of(cell)
    if not (key.isascii() and key.isprintable()):
        key = unicodedata.normalize("NFKC", key.translate(_INVISIBLE)).replace("\u2019", "'")
    key = " ".join(key.casefold().split())
    if not _NUMERAL.fullmatch(key):
        return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key
    if not _one_reading(key):
        return key
    key = key.replace(",", ".")
    if isinstance(cell, str) and _PADDED.fullmatch(key):
        return whole[1] if (whole := _WHOLE.fullmatch(key)) else key
    return _shortest(key)


def value_key(cell: object) -> str:
    """As `key_of`, but the same for all cells that are equal as numbers."""
    key = key_of(cell)
    return _shortest(key) if is_numeral(key) else key


def _shortest(numeral: str) -> str:
    return f"{Decimal(numeral).normalize(_EXACT) or Decimal(0):f}"


def _one_reading(numeral: str) -> bool:
    """False for 1,000, which is not to be taken for 1."""
    return "," not in numeral or len(numeral.partition(",")[2]) != 3


class Markers:
    """The cells that `--missing` names. `cell in markers` holds for any spelling of one."""

    def __init__(self, words: Sequence[str]) -> None:
        self._keys = set(map(value_key, words))
        self.numbers = [float(key) for key in self._keys if is_numeral(key)]
        # A marker such as 99.9 is another number once it has been through float32.
        self.numbers += [float(np.float32(number)) for number in self.numbers if not number.is_integer()]

    def __contains__(self, cell: object) -> bool:
        try:
            return bool(self._keys) and value_key(cell) in self._keys
        except CellError:
            return False


class Lookup:
    """Finds a cell among some labels or levels.

    Letter case and the zeros of a code count only where two of those differ in that alone.
    """

    def __init__(self, spellings: Sequence[str]) -> None:
        keys = list(map(key_of, spellings))
        values = list(map(value_key, spellings))
        self.tells_zeros_apart = len(set(values)) < len(set(keys))
        self._exact = {spelling: position for position, spelling in enumerate(spellings)}
        self._by_key = _unique_positions(keys) | _unique_positions(values)
        if len(keys) == 2 and are_truth_values(values):
            self._by_key = {word: int(truth == TRUTH[values[1]]) for word, truth in TRUTH.items()}

    def position(self, cell: object) -> int | None:
        """Raises CellError for what is no single value."""
        if isinstance(cell, str) and cell in self._exact:
            return self._exact[cell]
        found = self._by_key.get(key_of(cell))
        if found is None:
            found = self._exact.get(spelling_of(cell))
        if found is None:
            # A workbook's percentage may have been seen as a plain fraction.
            found = self._by_key.get(value_key(float(cell) if isinstance(cell, float) else cell))
        return found


def _unique_positions(keys: Sequence[str]) -> dict[str, int]:
    counts = Counter(keys)
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}


def is_numeral(key: str) -> bool:
    return _NUMERAL.fullmatch(key) is not None and "," not in key


def are_truth_values(keys: Collection[str]) -> bool:
    """Whether these keys spell true and false. A lone letter does not: T, F and N are three things."""
    return {TRUTH.get(key) for key in keys} == {True, False} and all(
        any(other in keys for other in _SHORT_FOR[key]) for key in keys if key in _SHORT_FOR
    )


def name_key(name: str) -> str:
    """What `Loan amount`, `loan_amount` and `LoanAmount` share."""
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold())


def match_names(wanted: Sequence[str], present: Collection[str]) -> dict[str, str]:
    """For each wanted name that is present, its spelling there. One that fits two spellings is left out."""
    found = {name: name for name in wanted if name in present}
    if len(found) < len(wanted):
        spare: dict[str, list[str]] = {}
        for name in present:
            if name not in found:
                spare.setdefault(name_key(str(name)), []).append(name)
        for name in wanted:
            if name not in found and len(fits := spare.pop(name_key(name), [])) == 1:
                found[name] = fits[0]
    return found


def nearest_name(name: str, present: Collection[str], *, cutoff: float = 0.6) -> str | None:
    by_key = {str(other)[:100].casefold(): other for other in present}
    close = get_close_matches(name[:100].casefold(), by_key, n=1, cutoff=cutoff)
    return by_key[close[0]] if close else None
