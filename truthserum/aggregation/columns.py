"""Which columns of some tables hold the items, the voters, their votes and the true labels."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from truthserum.errors import InputError
from truthserum.parsing import shown
from truthserum.parsing.companions import is_companion
from truthserum.parsing.words import spelling_of
from truthserum.tables import Table
from truthserum.tables.nested import is_pattern, list_lengths, unnested, with_lists_as_rows

ITEM, TRUTH, CHECK = "item", "truth", "check"
_DECIDED = {"label", "verdict", "majority", "surprisingly_popular"}
_EXPECTED = re.compile(r"expected[ _](.+)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class VoteColumns:
    """What the user called the columns. For one that is None, the usual name is sought."""

    item: str | None = None  # several, with commas between, name an item together
    voter: str = "voter"
    vote: str = "vote"
    votes: Sequence[str] = ()  # in place of those two: names or patterns, with a column for each voter
    agreement: str | None = None
    expected: Mapping[str, str] = field(default_factory=dict)  # from a label to its column
    truth: str | None = None
    by: str | None = None

    @property
    def names(self) -> list[str]:
        """Those that a table may have, as names, paths or patterns."""
        votes = self.votes or [self.voter, self.vote]
        others = [self.agreement, *self.expected.values(), self.truth or TRUTH, self.by]
        return [*with_parts([self.item or ITEM, *votes]), *filter(None, others)]


@dataclass(frozen=True, kw_only=True)
class VoteTable:
    """One table, and its own names for the columns that it has. One with no `votes` only describes items."""

    table: Table
    item: list[str]  # empty where each row is an item
    votes: list[str]
    voter: str | None = None  # a column; without one, each column of `votes` is a voter's
    only_voter: str | None = None  # or else the name of the one voter whose file this is
    agreement: str | None = None
    expected: Mapping[str, str] = field(default_factory=dict)
    truth: str | None = None
    by: str | None = None
    check: str | None = None


def with_parts(given: Iterable[str]) -> list[str]:
    """Each name, and what stands between its commas."""
    return list(
        dict.fromkeys(part.strip() for one in given for part in (one, *one.split(",")) if part.strip())
    )


def vote_columns(given: Sequence[str], table: Table, taken: Collection[str]) -> list[str]:
    """The voters' columns that `--votes` names. No pattern finds one that is `taken`."""
    columns = []
    for name in _split(given, table):
        if not (found := _matches(name, table, taken)):
            found = [table.resolve(name)] if not is_pattern(name) else []
        if not found:
            raise InputError(f"--votes {shown(name)} matches no column of {table.source}.")
        columns += found
    return [name for name in dict.fromkeys(columns) if not is_companion(name, table.names)]


def present_columns(given: Sequence[str], table: Table, taken: Collection[str]) -> list[str]:
    """As `vote_columns`, in one of several tables, which need not have each voter."""
    return vote_columns([name for name in _split(given, table) if _matches(name, table, taken)], table, taken)


def find_sheets(tables: Sequence[Table], columns: VoteColumns) -> list[VoteTable]:
    tables = [unnested(table, columns.names, lists_as_rows=True) for table in tables]
    sheets = _wide_sheets(tables, columns) if columns.votes else _long_sheets(tables, columns)
    if not any(sheet.votes for sheet in sheets):
        raise _no_votes(tables[0], columns)
    for sheet in sheets:
        if not (sheet.votes or sheet.truth or sheet.by):
            raise _no_votes(sheet.table, columns, " If it holds true labels, --truth names their column.")
    for flag, given, table in (("truth", columns.truth, tables[-1]), ("by", columns.by, tables[0])):
        if given and not any(getattr(sheet, flag) for sheet in sheets):
            _resolve(table, given, flag)
            raise InputError(f"{shown(given)} holds the votes, so it cannot be given to --{flag}.")
    return sheets


def _long_sheets(tables: Sequence[Table], columns: VoteColumns) -> list[VoteTable]:
    by_file = len(tables) > 1 and not any(_find(table, columns.voter) for table in tables)
    names = _file_names(tables) if by_file else [None] * len(tables)
    return [_long_sheet(table, columns, name) for table, name in zip(tables, names, strict=True)]


def _long_sheet(table: Table, columns: VoteColumns, only_voter: str | None) -> VoteTable:
    voter, vote = _find(table, columns.voter), _find(table, columns.vote)
    truth, by = _find(table, columns.truth or TRUTH), columns.by and _find(table, columns.by)
    if vote is None or not (voter or only_voter) or (only_voter and _is_output(table)):
        return _item_sheet(table, columns)
    lengths = list_lengths(table.column(voter)) if voter else []
    if voter and any(lengths) and lengths == list_lengths(table.column(vote)):
        # A list of voters beside a list of their votes.
        table = with_lists_as_rows(table, [voter, vote])
    agreement = columns.agreement and _resolve(table, columns.agreement, "agreement")
    expected = {
        spelling_of(label): _resolve(table, name, "expected") for label, name in columns.expected.items()
    }
    if not (agreement or expected):
        agreement = table.find("agreement")
        expected = {
            spelling_of(found[1]): name for name in table.names if (found := _EXPECTED.fullmatch(name))
        }
    return VoteTable(
        table=table,
        item=_item_columns(table, columns),
        votes=[vote],
        voter=voter,
        only_voter=only_voter,
        agreement=agreement,
        expected=expected,
        truth=None if truth == vote else truth,
        by=by,
    )


def _wide_sheets(tables: Sequence[Table], columns: VoteColumns) -> list[VoteTable]:
    if columns.agreement or columns.expected:
        raise InputError("With --votes, a voter's belief stands in its column NAME:agreement.")
    sheets = [_wide_sheet(table, columns, alone=len(tables) == 1) for table in tables]
    for name in with_parts(columns.votes) if len(tables) > 1 else ():
        if "," not in name and not any(_matches(name, table, ()) for table in tables):
            raise InputError(f"--votes {shown(name)} matches no column of any of these files.")
    # The rows of two tables of votes cannot be matched by their numbers.
    for sheet in sheets if sum(bool(sheet.votes) for sheet in sheets) > 1 else ():
        _item_columns(sheet.table, columns)
    return sheets


def _wide_sheet(table: Table, columns: VoteColumns, *, alone: bool) -> VoteTable:
    if _is_output(table):
        return _item_sheet(table, columns)
    given = columns.votes
    if len(given) == 1 and (whole := table.find(given[0])):
        # One column that holds all of an item's votes.
        opened = unnested(table, [f"{whole}.*"])
        table, given = (opened, [f"{whole}.*"]) if opened is not table else (table, given)
    item = _item_columns(table, columns) if columns.item or table.find(ITEM) else []
    truth, by = _find(table, columns.truth or TRUTH), columns.by and _find(table, columns.by)
    taken = [*item, *filter(None, [truth, by, table.find(CHECK)])]
    votes = vote_columns(given, table, taken) if alone else present_columns(given, table, taken)
    if both := [name for name in votes if name in (*item, truth)]:
        raise InputError(f"{shown(both[0])} holds the items or their true labels: take it out of --votes.")
    if not votes:
        return _item_sheet(table, columns)
    return VoteTable(table=table, item=item, votes=votes, truth=truth, by=by)


def _item_sheet(table: Table, columns: VoteColumns) -> VoteTable:
    truth, by = _find(table, columns.truth or TRUTH), columns.by and _find(table, columns.by)
    if _is_output(table) and (truth is None or truth in _DECIDED):
        # Whatever --truth names in the votes, a decision is never taken for the truth.
        truth = table.find(TRUTH)
    item = _item_columns(table, columns) if truth or by else []
    return VoteTable(table=table, item=item, votes=[], truth=truth, by=by, check=table.find(CHECK))


def _item_columns(table: Table, columns: VoteColumns) -> list[str]:
    names = _split([columns.item or ITEM], table)
    # This command's output calls the column `item`, whatever the votes' file called it.
    if len(names) == 1 and table.find(ITEM) and (_is_output(table) or _is_cut_down(table)):
        names = [ITEM]
    return [_resolve(table, name, "item") for name in names]


def _is_cut_down(table: Table) -> bool:
    return set(table.names) <= {ITEM, TRUTH, CHECK}


def _is_output(table: Table) -> bool:
    return all(map(table.find, ("label", "overturned", "majority")))


def _file_names(tables: Sequence[Table]) -> list[str]:
    """Without folders and endings, unless only those tell two files apart."""
    stems = [Path(table.source.removesuffix(".gz")).stem for table in tables]
    return stems if len(set(stems)) == len(stems) else [table.source for table in tables]


def _split(given: Sequence[str], table: Table) -> list[str]:
    """A column's own name comes first, since it may hold a comma."""
    return [part.strip() for one in given for part in ([one] if table.find(one) else one.split(",")) if part]


def _matches(name: str, table: Table, taken: Collection[str]) -> list[str]:
    if (own := table.find(name)) or not is_pattern(name):
        return [own] if own else []
    free = [own for own in table.names if own not in taken]
    exact = [own for own in free if fnmatchcase(own, name)]
    return exact or [own for own in free if fnmatchcase(own.casefold(), name.casefold())]


def _find(table: Table, name: str) -> str | None:
    try:
        return table.resolve(name)
    except InputError:
        return None


def _resolve(table: Table, name: str, flag: str, more: str = "") -> str:
    try:
        return table.resolve(name)
    except InputError as error:
        raise InputError(f"{error.message} --{flag} names the column.{more}") from error


def _no_votes(table: Table, columns: VoteColumns, more: str = "") -> InputError:
    if _is_output(table):
        return InputError(f"{table.source} holds decisions and no votes: name the file of votes before it.")
    if not columns.votes:
        more = f" If each voter has a column of its own, name those with --votes.{more}"
        _resolve(table, columns.voter, "voter", more)
        _resolve(table, columns.vote, "vote", more)
    return InputError(f"--votes matches no column of {table.source}.{more}")
