"""Decisions that lack a model, a verdict or a rule are recorded and shown like any other."""

import asyncio
import json
from dataclasses import replace

from tests.service.servers import ROW, in_thread
from tests.support import run
from truthserum.decisions.batch import decide
from truthserum.decisions.record import answers_of
from truthserum_service.audit.sources import Source
from truthserum_service.runtime.questions import Question


class WithoutAModel:
    source = Source("aggregate")
    slow = False

    def __init__(self, loaded):
        self._model, self.packer = loaded.model, loaded.packer

    def answer(self, rows, refs):
        model = self._model
        evidence = replace(model.decide(model.encoder.encode_rows(rows)).evidence, findings={})
        decisions = decide(evidence, guards={}, weights=None, policy="majority")
        return answers_of(decisions, model.classes, model.voters, refs)


def test_a_decision_with_no_model_is_listed_explained_and_passed_over_by_replay(models_dir, audit_url):
    with in_thread(models_dir, audit_url) as api:
        (modelled,) = api.decide()
        decider = WithoutAModel(api.service.models.current(None))
        id = json.loads(asyncio.run(api.service.answer(decider, Question([ROW]))).decisions[0])["id"]

        record = api.records(all=True)[0]
        assert (record["id"], record["kind"], record["model"], record["verdict"]) == (
            id,
            "aggregate",
            None,
            None,
        )
        assert [one["id"] for one in api.records(all=True, model="credit")] == [modelled["id"]]
        assert api.report([(id, "bad")]).status_code == 200
        assert id in api.get("/audit", params={"all": True}).text
        assert "Who voted how" in api.get(f"/audit/{id}").text
    assert (
        "1 decision replayed"
        in run("audit", "replay", "--models", models_dir, "--audit-url", audit_url).stdout
    )
