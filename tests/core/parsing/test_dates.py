from datetime import UTC, date, datetime

import numpy as np
import pytest

from truthserum.parsing import AmbiguousCellError, CellError
from truthserum.parsing.dates import date_orders_shown, date_parts, date_text, read_date

MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.24", "31 Jan 2024", "31-JAN-24"],
        *["January 31st, 2024", "Wed, 31 Jan 2024 00:00:00 GMT", "1/31/2024 12:00 AM"],
        *["2024-01-31T05:30:00+05:30", "2024-01-30 19:00:00-0500", "2024-01-31T00:00:00.000Z"],
        *[date(2024, 1, 31), datetime(2024, 1, 31)],
    ],
)
def test_spellings_of_one_moment(cell):
    assert read_date(cell) == MIDNIGHT


@pytest.mark.parametrize(
    "cell", ["3", "may", "10:30", "2024-02-30", "13/13/2024", "2024-01-31T00:00+99", 45000]
)
def test_refused(cell):
    with pytest.raises(CellError):
        read_date(cell)


def test_day_and_month_are_never_guessed():
    with pytest.raises(AmbiguousCellError):
        read_date("01/02/2024")
    with pytest.raises(AmbiguousCellError):
        read_date("01/31/2024", "dmy")
    assert date_text(read_date("01/02/2024", "dmy")) == "2024-02-01"
    assert date_text(read_date("01/02/2024", "mdy")) == "2024-01-02"
    assert date_text(read_date("2024/01/02", "dmy")) == "2024-01-02"
    assert date_orders_shown("01/02/2024\n13/02/2024") == {"dmy"}


def test_parts():
    ((_, sine, cosine, day, weekday, hour),) = date_parts(np.array([read_date("1969-01-01 18:30")]))
    assert (sine, cosine, day, weekday, hour) == (0, 1, 1, 2, 18.5)
