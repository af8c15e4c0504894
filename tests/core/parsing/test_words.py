import pytest

from truthserum.parsing.text import terms_of
from truthserum.parsing.words import Lookup, key_of, match_names


@pytest.mark.parametrize(
    "spellings",
    [
        [2, 2.0, "2", "2.0", " +2.00 ", "2,0", "2e0"],
        ["not fire", " NOT  Fire ", "not\u00a0fire", "\uff4eot fire"],
        ["caf\u00e9", "CAFE\u0301"],
        [">50K", ">50K.", ">50k"],
        [True, "true", "TRUE"],
        [0, -0.0, "-0", "0,0"],
    ],
)
def test_spellings_share_a_key(spellings):
    assert len(set(map(key_of, spellings))) == 1


@pytest.mark.parametrize("pair", [("1,000", "1"), ("9007199254740993", "9007199254740992"), ("-1", "1")])
def test_different_values_do_not(pair):
    assert key_of(pair[0]) != key_of(pair[1])


def test_letter_case_counts_only_between_levels_that_it_parts():
    lookup = Lookup(["hid", "hId", "hod"])
    assert list(map(lookup.position, [" hid", "hId", "HOD", "HID"])) == [0, 1, 2, None]


def test_true_and_false_in_any_spelling():
    assert list(map(Lookup(["no", "yes"]).position, [True, "N", 1, 0.0, "maybe"])) == [1, 0, 1, 0, None]


def test_a_name_matches_its_own_spelling_first_and_never_two():
    assert match_names(["a", "A", "loan_amount", "bc"], ["A", "a", "Loan Amount", "BC", "Bc"]) == {
        "a": "a",
        "A": "A",
        "loan_amount": "Loan Amount",
    }


def test_the_hashes_that_bundles_store_do_not_change():
    assert terms_of("a").tolist() == [260270672735, 704693461412, 1184841138609, 1323491381569]
