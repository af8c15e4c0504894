"""What a model knows of its table. It is stored in the manifest, and it alone says what a cell means."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from truthserum.frozen import FrozenModel
from truthserum.parsing import CellError, DateOrder, Mark
from truthserum.parsing.companions import Stated
from truthserum.parsing.dates import DATE_PARTS, date_text
from truthserum.parsing.durations import Clock, duration_text
from truthserum.parsing.words import PLACEHOLDERS, Lookup, Markers, key_of

Kind = Literal["number", "category", "boolean", "date", "text", "image", "identifier"]
"""What a user can declare a column to be."""

KINDS: tuple[Kind, ...] = get_args(Kind)

KEPT_PREFIX = "kept:"
"""It marks a column that `audit export` added for people, and that no model is to learn from."""

Form = Literal["number", "word"]
"""How one of the user's own voters takes a column."""

Bounds = tuple[float, float]
"""A value outside these lies so far beyond those of training that its row is referred."""


class NumberColumn(FrozenModel):
    """Its feature is (value - median) / scale. The marks settle a string such as "1,234"."""

    kind: Literal["number"] = "number"
    name: str
    median: float
    scale: float
    decimal: Mark | None = None
    thousands: Mark | None = None
    unit: str | None = None
    zero_or_one: bool = False  # then false and true are read too
    fractions: bool | None = None  # whether 55% and 0.55 are one value; if None, only in a workbook's cell
    clock: Clock | None = None  # for durations and times of day, whose value is in seconds
    bounds: Bounds | None = None

    def example(self) -> float | str:
        return self.spelt(self.median)

    def spelt(self, value: float) -> float | str:
        """As a cell of a request that is read as this value, with no warning."""
        if self.clock:
            return duration_text(value)
        if self.unit == "%" and self.fractions is not None and 0 < abs(value) <= 1:
            return f"{value}%"
        return int(value) if value.is_integer() and abs(value) < 2**53 else value


class CategoryColumn(FrozenModel):
    """`levels` are the values seen in training, most common first; all past the first `common` are rare."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    common: int
    blank_is_level: bool = False
    keep_case: bool = False  # then b is not the level B
    keep_zeros: bool = False  # then 01882 is not simply the level 1882
    tick: bool = False  # one level or a blank, as in a tick box; true and false are read too
    ranked: bool = False  # then few levels have a feature of their own, and a last one holds the level's rank

    def example(self) -> str:
        return self.levels[0]


class BooleanColumn(FrozenModel):
    """True or false, in any usual spelling."""

    kind: Literal["boolean"] = "boolean"
    name: str
    mode: bool
    blank_is_level: bool = False

    def example(self) -> bool:
        return self.mode


class DatePart(FrozenModel):
    """One feature of a date: (part - centre) / scale."""

    part: Literal["time", "season_sine", "season_cosine", "day", "weekday", "hour"]
    centre: float
    scale: float

    @property
    def position(self) -> int:
        return DATE_PARTS.index(self.part)


class DateColumn(FrozenModel):
    """`median` is in seconds since 1970. `order` settles a string such as "01/02/2024"."""

    kind: Literal["date"] = "date"
    name: str
    median: float
    parts: list[DatePart]
    order: DateOrder | None = None
    last_year: int | None = None  # the latest that a year of two digits stands for
    pattern: str | None = None  # for `strptime`, if the training file declared one
    bounds: Bounds | None = None

    def example(self) -> str:
        return date_text(self.median)


class TextColumn(FrozenModel):
    """Free text, which has a graph of its own. That takes hashed terms, or else a `tokenizer`'s tokens."""

    kind: Literal["text"] = "text"
    name: str
    tokenizer: str | None = None  # a file of the bundle

    def example(self) -> str:
        return "Some text."


class ImageColumn(FrozenModel):
    """A picture, which has a graph of its own. That takes it scaled to a square of `side` pixels."""

    kind: Literal["image"] = "image"
    name: str
    side: int
    bicubic: bool = False  # as pretrained encoders expect; otherwise the scaling is bilinear

    def example(self) -> str:
        """One grey pixel."""
        return "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="


class VoteColumn(FrozenModel):
    """An outside voter: an answer that names a class, or else an abstention. A row need not have it."""

    kind: Literal["vote"] = "vote"
    name: str
    stated: list[Stated] = []  # its companions that are read too, such as NAME:probability

    def example(self) -> None:
        return None


class PassedColumn(FrozenModel):
    """A column that only the user's own voters read. A `score` is one voter's probability for one class."""

    kind: Literal["passed", "score"]
    name: str

    def example(self) -> float | None:
        return 0.5 if self.kind == "score" else None


Column = Annotated[
    NumberColumn
    | CategoryColumn
    | BooleanColumn
    | DateColumn
    | TextColumn
    | ImageColumn
    | VoteColumn
    | PassedColumn,
    Field(discriminator="kind"),
]


class LeftOut(FrozenModel):
    """A column that the model does not use. `predict` carries an identifier into its output."""

    name: str
    reason: str
    identifier: bool = False


class ClassFinder:
    """Finds the class of a label in any spelling. Build it once for many labels."""

    def __init__(self, classes: Sequence[str], missing: Sequence[str] = ()) -> None:
        """`missing` is `Schema.missing`."""
        self._lookup, self._markers = Lookup(classes), Markers(missing)

    def position(self, label: object) -> int | None:
        """None for a blank, and for a label that is no class."""
        try:
            return self._lookup.position(label)
        except CellError:
            return None

    def is_blank(self, label: object) -> bool:
        """`NA` and `None` are blank too, unless they are classes. Raises CellError."""
        return self._lookup.position(label) is None and (
            key_of(label) in PLACEHOLDERS or label in self._markers
        )


class Schema(FrozenModel):
    """`target` is None for a model trained with no true labels."""

    target: str | None
    classes: list[str]
    columns: list[Column]
    left_out: list[LeftOut] = []
    missing: list[str] = []  # more cells to read as blank, in any column
    group: str | None = None  # the column whose equal cells mark rows that belong together
    decisive: list[str] = []  # columns that alone gave the target away: a row is referred without their value
    passed: dict[str, Form] = {}  # the columns that the user's own voters read, with nothing imputed

    @property
    def names(self) -> list[str]:
        """The columns that the model reads. A row must have each, except for an outside voter's."""
        return [column.name for column in self.columns]

    @property
    def identifiers(self) -> list[str]:
        return [column.name for column in self.left_out if column.identifier]

    @property
    def outside_voters(self) -> list[str]:
        """In the order of `Encoded.votes`."""
        return [column.name for column in self.columns if column.kind == "vote"]

    def passed_as(self, form: Form) -> list[str]:
        """In the order of `Encoded.numbers`, or of `Encoded.words`."""
        return [name for name in self.names if self.passed.get(name) == form]

    def names_by_use(self) -> dict[str, list[str]]:
        """Every column but the target, under its kind or the reason to leave it out."""
        groups: dict[str, list[str]] = {}
        for column in self.columns:
            is_duration = column.kind == "number" and column.clock
            title = "Read by your own voters" if column.kind == "passed" else column.kind.capitalize()
            groups.setdefault("Duration" if is_duration else title, []).append(column.name)
        for unused in self.left_out:
            groups.setdefault(f"Left out, as {unused.reason}", []).append(unused.name)
        return groups

    def example_row(self) -> dict[str, Any]:
        """A row of medians and modes, ready for JSON."""
        return {
            column.name: self.classes[0] if column.kind == "vote" else column.example()
            for column in self.columns
        }
