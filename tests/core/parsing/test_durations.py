from datetime import time, timedelta

import pytest

from truthserum.parsing import CellError
from truthserum.parsing.durations import clock_shown, duration_text, read_duration


@pytest.mark.parametrize(
    "cell",
    [
        "13:30",
        "13:30:00",
        "1:30 PM",
        "0 days 13:30:00",
        "13h 30m",
        "PT13H30M",
        "810 minutes",
        time(13, 30),
        timedelta(hours=13.5),
    ],
)
def test_one_length_of_time_in_any_spelling(cell):
    assert read_duration(cell) == 13.5 * 3600


@pytest.mark.parametrize("cell", ["16:9", "13:30 pm", "noon", "12", "P1M"])
def test_refused(cell):
    with pytest.raises(CellError):
        read_duration(cell)


def test_two_fields_are_minutes_and_seconds_beside_the_times_of_a_race():
    assert read_duration("58:12", clock_shown(["58:12", "47:03", "1:02:03"])) == 58 * 60 + 12
    assert read_duration("08:12", clock_shown(["08:12", "17:03", "09:02:03"])) == 8 * 3600 + 12 * 60


@pytest.mark.parametrize("seconds", [0, 59.25, -3600, 200_000])
def test_what_is_written_reads_back(seconds):
    assert read_duration(duration_text(seconds), "m:ss") == seconds
