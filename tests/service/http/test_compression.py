import gzip

import pytest

from truthserum_service.errors import MalformedError
from truthserum_service.http.compression import Unpacker

MEMBERS = b"".join(map(gzip.compress, [b"one ", b"", b"two ", b"three"]))


def test_members_are_joined_wherever_the_pieces_end():
    for cut in range(len(MEMBERS) + 1):
        unpacker = Unpacker()
        start = unpacker.unpack(MEMBERS[:cut], room=100, last=False)
        assert start + unpacker.unpack(MEMBERS[cut:], room=100, last=True) == b"one two three"


def test_the_room_binds_all_members_together():
    assert Unpacker().unpack(MEMBERS, room=5, last=True) == b"one tw"


@pytest.mark.parametrize("body", [MEMBERS[:-1], MEMBERS + b"x", MEMBERS + b"more"], ids=["cut", "x", "more"])
def test_a_broken_last_member_is_refused(body):
    with pytest.raises(MalformedError):
        Unpacker().unpack(body, room=100, last=True)


def test_endless_empty_members_are_refused():
    with pytest.raises(MalformedError, match="over 10,000 members"):
        Unpacker().unpack(gzip.compress(b"") * 10_001, room=100, last=True)
