import csv

import pytest

from examples.stand_in import http_reply
from tests.cascades import VOTERS, usual_answer
from tests.stand_in import CALL_COST, StandIn
from tests.support import run, write_csv


@pytest.fixture
def models():
    with StandIn(usual_answer) as stand_in:
        yield stand_in


@pytest.fixture
def predict(models, cascade_models, tmp_path):
    def predict(rows, *flags, succeeds=True, **changes):
        jury, output = models.jury_file(tmp_path / "jury.toml", VOTERS, **changes), tmp_path / "out.csv"
        model = ["--model", "judge", "--models", cascade_models, "--jury", jury]
        data = write_csv(tmp_path / "items.csv", rows)
        result = run("predict", data, *model, "--output", output, *flags, succeeds=succeeds)
        return output.exists() and list(csv.DictReader(output.read_text().splitlines())), result.output

    return predict


def test_each_row_gets_only_the_voters_that_it_needs(predict, models, tmp_path):
    given = [("#2", ""), ("#3", ""), ("#5", "fail"), ("", "pass"), ("", "")]
    rows, printed = predict([{"id": n, "text": text, "A": vote} for n, (text, vote) in enumerate(given)])
    assert [(row["label"], row["asked"], row["referred"]) for row in rows] == [
        *[("pass", "a,b", "false"), ("fail", "a,b,c", "false"), ("fail", "b", "false")],
        *[("pass", "", "false"), ("", "", "true")],
    ]
    assert float(rows[1]["cost"]) == pytest.approx(3 * CALL_COST)
    assert len(models.received) == 6
    assert "Spent $0.0012" in printed
    assert not list(tmp_path.glob("*.journal"))


def test_the_spend_limit_refers_the_rest_and_a_second_run_pays_for_nothing_twice(predict, models):
    items = [{"id": n, "text": f"#{2 * n}"} for n in range(45)]
    rows, printed = predict(items, "--spend-limit", 40.5 * CALL_COST, succeeds=False)
    assert 36 <= len(models.received) <= 40
    assert [(row["label"], row["referred"]) for row in (rows[0], rows[-1])] == [
        ("pass", "false"),
        ("", "true"),
    ]
    assert "spend limit" in printed
    rows, _ = predict(items)
    assert {(row["label"], row["asked"]) for row in rows} == {("pass", "a,b")}
    assert list(models.calls().values()) == [1] * 90


def test_the_spend_limit_expects_what_a_voter_cost_in_training(predict, models):
    # The prompt is so short that its length alone would promise a call for less than the limit.
    price = {"input": 1.9, "output": 1.0}
    _, printed = predict([{"text": "#2"}], "--spend-limit", 0.95 * CALL_COST, price=price, succeeds=False)
    assert (models.received, "spend limit" in printed) == ([], True)


def test_a_resumed_run_counts_the_answers_for_later_rows_before_its_first_call(predict, models):
    items = [{"id": n, "text": f"#{2 * n}"} for n in range(30)]
    models.answer = lambda call: usual_answer(call) if call.item else http_reply({}, 400)
    predict(items)
    models.answer, models.received = usual_answer, []
    predict(items, "--spend-limit", 58.5 * CALL_COST, succeeds=False)
    assert models.received == []


def test_a_wrong_key_or_prompt_stops_it(predict, models):
    items = [{"id": 1, "text": "#2"}]
    assert "prompt of 'a' has changed" in predict(items, prompt="{text}", succeeds=False)[1]
    models.answer = lambda _: http_reply({}, 401)
    rows, printed = predict(items, succeeds=False)
    assert (rows, "key is wrong" in printed) == (False, True)
