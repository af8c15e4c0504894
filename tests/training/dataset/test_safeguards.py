import numpy as np
import pytest

from truthserum.encoding.encoder import Encoder
from truthserum.errors import InputError
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare


def prepared(columns, **options):
    return prepare(Table.from_columns(columns), target="y", **options)


def visits(person, key, *, traits=3, shuffled=True):
    """Each person has some traits and a label of their own, which the traits do not tell."""
    random = np.random.default_rng(0)
    person = random.permutation(person) if shuffled else person
    measures = random.normal(size=(4, len(person)))
    measures[:traits] = random.normal(size=(traits, 200))[:, person] + measures[:traits] / 10
    columns = dict(zip("abcd", measures, strict=True))
    return {**key(person), **columns, "y": random.integers(2, size=200)[person]}, person


def emails(person):
    return {"contact": [f"p{one}@example.com" for one in person]}


def badges(person):
    return {"badge": [f"B-{one}" for one in person]}


FIVE_EACH = np.arange(60).repeat(5)
AT_RANDOM = np.sort(np.random.default_rng(1).integers(60, size=300))


@pytest.mark.parametrize(
    ("person", "key", "options"),
    [
        (FIVE_EACH, emails, {}),
        (AT_RANDOM, emails, {"traits": 0}),
        (AT_RANDOM, badges, {}),
        (AT_RANDOM, badges, {"traits": 0, "shuffled": False}),
        (FIVE_EACH, badges, {"traits": 0}),
        (AT_RANDOM, lambda person: {"k": person * 7919 % 10_007}, {}),
        (np.arange(20).repeat(40), lambda person: {"k": person}, {}),
        (np.arange(150).repeat(2), lambda person: {"who": [f"Ann Lee {one}" for one in person]}, {}),
    ],
)
def test_entities_are_held_out_together_whatever_their_column(person, key, options):
    columns, person = visits(person, key, **options)
    dataset = prepared(columns)
    assert dataset.schema.group == next(iter(columns))
    assert len(set(zip(dataset.groups, person, strict=True))) == len(set(dataset.groups)) == len(set(person))


def test_the_column_of_entities_is_left_out_and_found_even_if_ignored_unless_the_user_says_no():
    columns, _ = visits(FIVE_EACH, emails)
    assert prepared(columns).schema.identifiers == ["contact"]
    assert prepared(columns, ignore=["contact"]).schema.group == "contact"
    ungrouped = prepared(columns, group="none")
    assert (len(set(ungrouped.groups)), ungrouped.schema.names[0]) == (300, "contact")


def test_people_who_were_numbered_class_by_class_are_not_told_by_their_number():
    columns, person = visits(FIVE_EACH, lambda person: {"k": person})
    assert prepared(columns | {"y": person < 30}).schema.identifiers == ["k"]


@pytest.mark.parametrize("levels", [8, 30, 200])
@pytest.mark.parametrize("spelt", [int, "c{}".format])
def test_codes_that_fresh_rows_will_repeat_are_no_entities(levels, spelt):
    random = np.random.default_rng(0)
    code, x = random.integers(levels, size=800), random.normal(size=800)
    y = random.normal(0, 3, levels)[code] + x > 0
    dataset = prepared({"product_id": list(map(spelt, code)), "x": x, "y": y})
    assert dataset.groups is None
    assert dataset.schema.names == ["product_id", "x"]


def test_a_measurement_that_decides_the_label_names_no_entities():
    age = np.arange(20, 80).repeat(5)
    noise = np.random.default_rng(0).normal(size=300)
    assert prepared({"age": age, "weight": age + 5 * noise, "y": age + noise > 50}).groups is None


def dated(*, flips):
    random = np.random.default_rng(0)
    day, x = random.permutation(600), random.normal(size=600)
    return day, {"x": x, "y": (x + random.normal(0, 0.3, 600) > 0) ^ (flips & (day // 100 % 2 == 1))}


def as_dates(day):
    return (np.datetime64("2023-01-01") + day).astype(str).tolist()


@pytest.mark.parametrize(
    ("name", "spelt", "options"),
    [
        ("seen", as_dates, {}),
        ("day", np.array, {"kinds": {"day": "number"}}),
        ("timestamp", lambda day: 1.7e9 + 86_400 * day, {}),
        ("booked", lambda day: 1000 * (1_700_000_000 + 86_400 * day), {}),
        ("booked", lambda day: [int(date.replace("-", "")) for date in as_dates(day)], {}),
    ],
)
def test_the_latest_rows_are_held_out_where_they_do_worse(name, spelt, options):
    day, columns = dated(flips=True)
    assert (prepared({name: spelt(day), **columns}, **options).times == day).all()
    assert prepared({name: spelt(day), **columns}, time="none").times is None


@pytest.mark.parametrize("spelt", ["{0}-Q{1}", "W0{1} {0}", "{0}0{1}"])
def test_quarters_weeks_and_months_are_times(spelt):
    day, columns = dated(flips=True)
    cells = [spelt.format(2020 + period // 4, 1 + period % 4) for period in day // 50]
    assert (prepared({"booked": cells, **columns}).times == day // 50).all()


@pytest.mark.slow
@pytest.mark.parametrize("change", [200, 300, 420, 565])
def test_one_change_is_found_wherever_it_is(change):
    day, columns = dated(flips=False)
    assert (
        prepared({"seen": as_dates(day), **columns, "y": columns["y"] ^ (day >= change)}).times == day
    ).all()


def test_time_is_left_aside_where_nothing_changes_and_a_birth_is_no_time():
    day, columns = dated(flips=False)
    assert prepared({"seen": as_dates(day), **columns}).times is None
    assert prepared({"birth_date": as_dates(day), **dated(flips=True)[1]}).times is None


def loans(filled, value, blank=None):
    random = np.random.default_rng(0)
    bad, chance = random.random(400) < 0.25, random.random(400)
    cells = [value(row) if is_filled else blank for row, is_filled in enumerate(filled(bad, chance))]
    return {"income": random.normal(size=400), "late": cells, "y": np.where(bad, "bad", "good")}


@pytest.mark.parametrize(
    "columns",
    [
        loans(lambda bad, _: bad, lambda row: row * 1.5),
        loans(lambda bad, _: bad, lambda row: row * 1.5, blank=0),
        loans(lambda bad, chance: bad & (chance < 0.35), lambda row: row % 3),
        loans(lambda bad, _: ~bad, lambda row: f"2024-03-{row % 28 + 1:02}"),
        loans(lambda bad, _: bad, lambda _: "x"),
        loans(lambda bad, _: bad, lambda row: "ab"[row % 2], blank="none"),
        loans(lambda bad, _: bad, lambda row: f"we rang them {row} times and nobody answered"),
    ],
    ids=["amount", "zero", "part", "date", "tick", "word", "text"],
)
def test_a_column_that_is_filled_in_for_one_class_is_left_out(columns):
    dataset = prepared(columns)
    assert dataset.schema.names == ["income"]
    assert any("'late' gives the target away" in notice for notice in dataset.notices)


def test_blanks_that_only_hint_at_the_class_are_kept_and_so_is_a_declared_column():
    hinting = loans(lambda bad, chance: chance < np.where(bad, 0.9, 0.2), np.sqrt)
    assert "late" in prepared(hinting).schema.names
    assert "late" in prepared(loans(lambda bad, _: bad, float), kinds={"late": "number"}).schema.names


def test_a_row_is_referred_without_its_value_of_a_column_that_gave_the_target_away():
    columns = loans(lambda bad, _: bad, str)
    schema = prepared(columns | {"late": np.where(columns["y"] == "bad", "lost", "repaid")}).schema
    rows = [{"income": 0, "late": late} for late in ("repaid", "open", None)]
    assert Encoder(schema).encode_rows(rows).unfamiliar.tolist() == [False, True, True]


def test_a_target_that_is_a_tick_box_is_refused_with_the_cause():
    with pytest.raises(InputError, match=r"blank cells \(2\) are taken as unlabeled.*fill the blanks"):
        prepared({"x": [1, 2, 3, 4], "y": ["member", None, "member", ""]})


def test_na_among_words_is_not_taken_for_a_class_unless_they_are_codes():
    with pytest.raises(InputError, match="Pass --missing NA"):
        prepared({"x": range(6), "y": ["good", "bad", "NA"] * 2})
    assert prepared({"x": range(6), "y": ["EU", "US", "NA"] * 2}).schema.classes == ["EU", "NA", "US"]
