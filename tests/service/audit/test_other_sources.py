"""Decisions that lack a model, a verdict or a rule are recorded and shown like any other."""

import asyncio
import json
from dataclasses import replace

from tests.service.servers import ROW, in_thread
from tests.support import run
from truthserum_service.audit.sources import Source
from truthserum_service.runtime.service import Question


class WithoutAModel:
    source = Source("aggregate")
    slow = False

    def __init__(self, loaded):
        self._loaded = loaded

    def answer(self, rows, refs):
        absent = {"verdict": None, "dmts": None, "ucm": None, "confidence": None}
        unfounded = dict.fromkeys(["account", "probabilities", "neighbour_distances", "neighbour_labels"])
        for decision, grounds in self._loaded.answer(rows, refs):
            yield (
                replace(decision, **absent, overturned_by=["surprisingly_popular"]),
                replace(grounds, **unfounded),
            )


def test_a_decision_with_no_model_is_listed_explained_and_passed_over_by_replay(models_dir, audit_url):
    with in_thread(models_dir, audit_url) as api:
        (modelled,) = api.decide()
        decider = WithoutAModel(api.service.models.current(None))
        id = json.loads(asyncio.run(api.service.answer(decider, Question([ROW]))).decisions[0])["id"]

        record = api.records()[0]
        assert (record["id"], record["kind"], record["model"], record["verdict"]) == (
            id,
            "aggregate",
            None,
            None,
        )
        assert [one["id"] for one in api.records(all=True, model="credit")] == [modelled["id"]]
        assert api.report([(id, "bad")]).status_code == 200
        assert id in api.get("/audit").text
        assert "Who voted how" in api.get(f"/audit/{id}").text
    assert (
        "1 decisions replayed"
        in run("audit", "replay", "--models", models_dir, "--audit-url", audit_url).stdout
    )
