import csv
import json

import numpy as np
import pytest

from examples.stand_in import completion
from tests.stand_in import StandIn
from tests.support import run, write_csv
from truthserum.inference.model import Model

SKILL_AND_PRICE = {"cheap": (1.1, 1e-4), "fair": (1.5, 1e-3), "dear": (1.6, 1e-2), "useless": (0.0, 1e-3)}
WHOLE_PRICE = sum(price for _, price in SKILL_AND_PRICE.values())


def asked_of_all(count, seed):
    """Each voter sees the truth through noise of its own, knows how sure it is, and now and then abstains."""
    random, rows = np.random.default_rng(seed), []
    for item, sign in enumerate(random.choice([-1, 1], count)):
        row = {"item": f"#{item}", "truth": "pass" if sign > 0 else "fail"}
        for voter, (skill, price) in SKILL_AND_PRICE.items():
            seen = skill * sign + random.normal()
            vote = "" if random.random() < 0.02 else "pass" if seen > 0 else "fail"
            probability = round(1 / (1 + np.exp(-2 * abs(seen))), 6) if vote else ""
            row |= {voter: vote, f"{voter}:probability": probability, f"{voter}:cost": price}
        rows.append(row)
    return rows


@pytest.fixture
def models():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def train(models, tmp_path):
    def train(rows, *flags, succeeds=True, **settings):
        jury = models.jury_file(tmp_path / "jury.toml", list(SKILL_AND_PRICE), prompt="{item}", **settings)
        where = ["--jury", jury, "--name", "judge", "--models", tmp_path]
        result = run("train", write_csv(tmp_path / "votes.csv", rows), *where, *flags, succeeds=succeeds)
        return succeeds and Model.load(tmp_path / "judge" / "1"), result.output

    return train


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(rows):
        data = write_csv(tmp_path / "fresh.csv", rows)
        return json.loads(run("evaluate", data, "--model", "judge", "--models", tmp_path, "--json").stdout)

    return evaluate


@pytest.mark.slow
def test_the_cascade_is_cheap_and_close_and_its_figures_hold_on_fresh_rows(train, evaluate, models, tmp_path):
    model, printed = train(asked_of_all(600, 0), "--target", "truth", "--max-error", 0.05, key_env="UNSET")
    reported, fresh = model.manifest.cascade.figures, evaluate(asked_of_all(3000, 1))
    served, whole = fresh["cascade"]["served"], fresh["cascade"]["whole_jury"]
    assert served["score"]["value"] > whole["score"]["value"] - 0.01
    assert served["cost"] < 0.25 * WHOLE_PRICE
    assert served["cost"] == pytest.approx(reported.served.cost, rel=0.3)
    assert served["score"] == fresh["rules"]["verdict"]["score"]
    assert reported.served.score == model.manifest.figures.served.score
    assert fresh["cascade"]["majority"]["score"] == fresh["rules"]["majority"]["score"]
    assert reported.majority.score == model.manifest.figures.rules["majority"].score
    assert [voter.name for voter in model.manifest.cascade.voters] == ["cheap", "fair", "dear", "useless"]
    assert "of the whole jury's $0.0121" in printed
    assert models.received == []

    bundle = b"".join(path.read_bytes() for path in (tmp_path / "judge" / "1").iterdir())
    assert b'id="price-plot"' in bundle
    assert [secret for secret in (b"127.0.0.1", b"UNSET", b"{item}") if secret in bundle] == []


@pytest.mark.slow
@pytest.mark.parametrize("with_features_and_beliefs", [False, True])
def test_evaluate_replays_just_what_predict_asks(
    train, evaluate, models, tmp_path, with_features_and_beliefs
):
    def table(count, seed):
        rows, random = asked_of_all(count, seed), np.random.default_rng(seed + 9)
        for row in rows if with_features_and_beliefs else ():
            row["size"] = round(random.normal(1.3 if row["truth"] == "pass" else -1.3), 6)
            row |= {f"{name}:agreement": 0.4 if row[name] == row["truth"] else 0.6 for name in ["cheap"]}
        return rows

    def answer(call):
        row, name = fresh[call.item], call.model
        return completion(
            row[name], row[f"{name}:probability"] or None, agreement=row.get(f"{name}:agreement")
        )

    panel = ["--panel", "ucm"] if with_features_and_beliefs else []
    train(table(500, 0), "--target", "truth", *panel, beliefs=with_features_and_beliefs)
    fresh, models.answer = table(200, 1), answer
    items = write_csv(
        tmp_path / "items.csv", [{key: row.get(key, 0) for key in ("item", "size")} for row in fresh]
    )
    jury = ["--jury", tmp_path / "jury.toml", "--model", "judge", "--models", tmp_path]
    decided = list(csv.DictReader(run("predict", items, *jury).stdout.splitlines()))
    replayed = evaluate(fresh)["cascade"]
    right = [one["label"] == row["truth"] for one, row in zip(decided, fresh, strict=True)]
    assert np.mean(right) == pytest.approx(replayed["served"]["score"]["value"])
    assert models.calls().total() == round(200 * replayed["calls"])
    assert np.mean([float(one["confidence"]) for one in decided]) == pytest.approx(np.mean(right), abs=0.03)
    assert any(one["asked"] == "" for one in decided) == with_features_and_beliefs


@pytest.mark.slow
def test_max_cost_holds_on_fresh_rows(train, evaluate):
    rows = asked_of_all(600, 0)
    train(rows, "--target", "truth", "--max-cost", 0.0004)
    served, (cheap, *_) = (found := evaluate(asked_of_all(3000, 1))["cascade"])["served"], found["voters"]
    assert 0.0002 < served["cost"] <= 0.0004
    assert served["score"]["value"] > cheap["score"]["value"] + 0.04
    assert "the cheapest costs $0.0001" in train(rows, "--max-cost", 0.00005, succeeds=False)[1]


@pytest.mark.slow
def test_with_no_labels_the_measure_is_agreement_with_the_whole_jury(train, evaluate):
    def unlabeled(count, seed):
        return [
            {key: cell for key, cell in row.items() if key != "truth"} for row in asked_of_all(count, seed)
        ]

    model, printed = train(unlabeled(1500, 0))
    fresh = evaluate(unlabeled(3000, 1))["cascade"]
    assert "agreement with the whole jury" in printed
    assert (model.manifest.figures, fresh["measured"]) == (None, False)
    assert fresh["served"]["score"]["value"] > 0.99
    assert fresh["served"]["cost"] < 0.6 * WHOLE_PRICE


@pytest.mark.slow
def test_votes_that_say_nothing_show_no_gain_from_choosing(train):
    rows = asked_of_all(400, 0)
    for row, other in zip(rows, asked_of_all(400, 1), strict=True):
        row["truth"] = other["truth"]
    model, _ = train(rows, "--target", "truth")
    assert model.manifest.cascade.figures.served.score.low < 0.5


@pytest.mark.slow
def test_a_voter_is_not_taken_to_fail_on_exported_rows_where_it_was_not_asked(train):
    rows, exported = asked_of_all(120, 0), asked_of_all(200, 1)[120:]
    for row in exported:
        row |= {key: "" for key in row if key.startswith(("dear", "useless")) or key.endswith(":cost")}
    model, printed = train(rows + exported, "--target", "truth")
    figures = model.manifest.cascade.figures
    dear = next(voter for voter in figures.voters if voter.name == "dear")
    assert figures.rows == 120
    assert dear.score.value == pytest.approx(np.mean([row["dear"] == row["truth"] for row in rows]))
    assert "without 80 rows" in printed
    assert "no vote of 'dear', 'useless'" in train(exported, "--target", "truth")[1]


def test_a_voter_that_the_jury_file_lacks_is_no_free_feature(train):
    rows = [row | {"dropped": row["dear"], "dropped:cost": 0.1} for row in asked_of_all(30, 0)]
    assert "voter that the jury file lacks" in train(rows, "--target", "truth", succeeds=False)[1]


@pytest.mark.parametrize(
    ("flags", "settings", "dropped", "words"),
    [
        ([], {}, "dear", "no column of votes for 'dear'"),
        (["--votes", "cheap"], {}, "?", "drop --votes"),
        (["--policy", "majority"], {}, "?", "cannot have --policy"),
        (["--max-cost", 1], {"price": None}, ":cost", "needs prices"),
    ],
)
def test_what_cannot_give_a_cascade_is_refused(train, flags, settings, dropped, words):
    rows = [{key: cell for key, cell in row.items() if dropped not in key} for row in asked_of_all(30, 0)]
    assert words in train(rows, "--target", "truth", *flags, succeeds=False, **settings)[1]
