from datetime import UTC, datetime

import numpy as np
import pytest
from sqlalchemy import bindparam

from tests.service.servers import applications, in_thread
from tests.support import credit_rows, fit_rows, publish
from truthserum.measures.objective import Objective
from truthserum_service.audit.ids import TIME_DIGITS, day_of, first_id_at
from truthserum_service.audit.store.tables import decisions


def decide_at(api, rows, moment):
    """The decisions, with their ids moved to that time."""
    start, made = first_id_at(moment.replace(tzinfo=UTC)), api.decide(rows)
    moves = [{"old": one["id"], "id": start[:TIME_DIGITS] + one["id"][TIME_DIGITS:]} for one in made]
    with api.service.database.writing() as connection:
        connection.execute(
            decisions.update().where(decisions.c.id == bindparam("old")).values(day=day_of(start)), moves
        )
    return [one | {"id": move["id"]} for one, move in zip(made, moves, strict=True)]


@pytest.mark.slow
def test_a_scorecard_goes_by_the_hour_and_gives_each_change(models_dir, audit_url):
    rows, _ = applications(40)
    with in_thread(models_dir, audit_url) as api:
        decide_at(api, rows[:3], datetime(2024, 2, 1))
        for count, clock, label in [(40, (0, 59), "good"), (5, (1, 0), "bad"), (10, (23, 30), None)]:
            made = decide_at(api, rows[:count], datetime(2024, 2, 29, *clock))
            api.report((one["id"], label) for one in made if label)

        def periods(**parameters):
            return api.read("/models/credit/scorecard", period="hour", **parameters)["versions"][0]["periods"]

        late, second, first = found = periods()
        assert [(one["since"][11:16], one["decisions"]) for one in found] == [
            ("23:00", 10),
            ("01:00", 5),
            ("00:00", 40),
        ]
        assert (late["accuracy"], late["change"], first["change"]) == (None, None, None)
        assert second["change"]["shares"]["bad"] == {"value": 1, "low": 1, "high": 1}
        assert second["change"]["score"]["value"] == pytest.approx(second["accuracy"] - first["accuracy"])
        assert [one["drift"]["too_few"] for one in found] == [True, True, False]
        assert len(periods(since="2024-01-01")) == 4
        cut = periods(since="2024-02-29T06:29:00+05:30", until="2024-02-29T01:30")
        assert [(one["until"][11:16], one["decisions"]) for one in cut] == [("01:30", 5), ("01:00", 40)]


def test_outcomes_for_the_least_sure_decisions_give_no_accuracy(models_dir, sqlite_url):
    rows, truths = applications(300)
    with in_thread(models_dir, sqlite_url) as api:
        made = sorted(zip(api.decide(rows), truths, strict=True), key=lambda pair: pair[0]["confidence"])
        api.report((one["id"], truth) for one, truth in made[:150])
        total = api.read("/models/credit/scorecard")["versions"][0]["total"]
    assert total["accuracy"] is None
    assert "far less sure" in total["reason"]


def test_all_the_defaults_and_a_few_repayments_give_no_figure(models_dir, sqlite_url):
    rows, truths = applications(300)
    with in_thread(models_dir, sqlite_url) as api:
        made = list(zip((one["id"] for one in api.decide(rows)), truths, strict=True))
        api.report((id, truth) for at, (id, truth) in enumerate(made) if truth == "bad" or at % 30 == 0)
        total = api.read("/models/credit/scorecard")["versions"][0]["total"]
    assert (total["accuracy"], total["shares"]) == (None, None)
    assert "few decisions with the label 'good' have one" in total["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("known", "lacking"), [(0, "from 2024-02-29 09:00 on"), (1, "until 2024-02-29 09:05")]
)
def test_one_batchs_outcomes_do_not_stand_for_another_of_the_same_day(models_dir, sqlite_url, known, lacking):
    rows, truths = applications(40)
    with in_thread(models_dir, sqlite_url) as api:
        batches = [decide_at(api, rows, datetime(2024, 2, 29, 9, minute)) for minute in (0, 5)]
        api.report(zip((one["id"] for one in batches[known]), truths, strict=True))
        total = api.read("/models/credit/scorecard")["versions"][0]["total"]
    assert (total["decisions"], total["outcomes"], total["accuracy"]) == (80, 40, None)
    assert lacking in total["reason"]


def test_groups_may_be_those_of_a_nested_key(api):
    rows = [row | {"customer": {"region": "north"}} for row in applications(3)[0]]
    api.decide(rows)
    (version,) = api.read("/models/credit/scorecard", by="customer.region")["versions"]
    assert version["groups"]["north"]["items"] == 3


@pytest.mark.slow
def test_a_model_of_grades_has_a_true_mean_grade(sqlite_url, tmp_path):
    def graded(rows):
        return [row | {"risk": 1 if row["risk"] == "good" else 4} for row in rows]

    bundle = fit_rows(
        graded(credit_rows(60)), target="risk", panel="ucm", objective=Objective(name="distance")
    )
    publish(bundle, tmp_path / "models", "credit")
    rows = graded(credit_rows(60, seed=1))
    truths = [row.pop("risk") for row in rows]
    with in_thread(tmp_path / "models", sqlite_url) as api:
        api.report(zip((one["id"] for one in api.decide(rows)), truths, strict=True))
        (version,) = api.read("/models/credit/scorecard", by="purpose")["versions"]
        page = api.get("/audit/scorecard?by=purpose").text
    assert version["total"]["mean_grade"]["value"] == pytest.approx(np.mean(truths))
    means = {
        name: np.mean([t for t, row in zip(truths, rows, strict=True) if row["purpose"] == name])
        for name in ("car", "home")
    }
    assert version["differences"][0]["mean_grade"]["value"] == pytest.approx(means["home"] - means["car"])
    assert f"The true mean grade is <b>{np.mean(truths):.2f}</b>" in page
