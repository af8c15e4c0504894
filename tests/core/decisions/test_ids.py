import time
from uuid import RFC_4122, UUID

from truthserum.decisions.ids import new_ids


def test_ids_are_rising_uuids_of_version_7():
    ids = [id for _ in range(1000) for id in new_ids(3)]
    assert ids == sorted(set(ids))
    assert {(UUID(id).version, UUID(id).variant, str(UUID(id)) == id) for id in ids} == {(7, RFC_4122, True)}


def test_ids_follow_a_clock_that_is_corrected_and_never_repeat(monkeypatch):
    ids, year = [], 365 * 86_400_000
    for millisecond in (now := 1_800_000_000_000, now + year, now):
        monkeypatch.setattr(time, "time_ns", lambda millisecond=millisecond: millisecond * 1_000_000)
        ids += new_ids(1)
        assert UUID(ids[-1]).int >> 80 == millisecond
    assert ids[0] != ids[2]
