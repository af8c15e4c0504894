import socket
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from tests.service.servers import ROW, applications, in_thread
from truthserum import Client, TruthSerumError
from truthserum_service.access import parse_keys

SECRET = "client-secret-0123456789"


def test_the_client_decides_explains_and_reports(models_dir, sqlite_url, credit_bundle):
    rows, _ = applications(60)
    rows[0] = {**ROW, "age": np.int64(41), "savings": np.nan}
    keys = parse_keys(f"me:predict+audit:{SECRET}")
    with in_thread(models_dir, sqlite_url, api_keys=keys) as api, Client(api.url, api_key=SECRET) as client:
        assert client.ready()
        reply = client.predict(rows, idempotency_key="a")
        first = reply.decisions[0]

        assert client.predict(rows, idempotency_key="a") == reply
        assert [warning.code for warning in first.warnings] == ["missing"]
        assert client.report_outcomes({first.id: first.label}).recorded == 1
        assert client.explain(first.id).outcome == first.label
        listed = client.decisions(all=True, since=datetime(2020, 1, 1, tzinfo=UTC))
        assert [record.id for record in listed] == [decision.id for decision in reversed(reply.decisions)]
        assert client.scorecard("credit").versions[0].total.accuracy == 1
        (item,) = client.review(limit=1, reviewer="Ann").decisions
        client.report_outcomes({item.id: "bad"}, reviewer="Ann")
        (given,) = client.explain(item.id).outcome_history
        assert (given.reviewer, given.drawn) == ("Ann", "spot_check")
        assert [(model.name, model.versions) for model in client.models().models] == [("credit", [1])]
        assert client.model("credit").figures == credit_bundle.manifest.figures
        with pytest.raises(TruthSerumError) as refusal:
            client.predict([{**ROW, "age": "old"}])
    assert (refusal.value.status, refusal.value.code, refusal.value.details[0].column) == (
        422,
        "invalid_input",
        "age",
    )


def test_a_server_that_is_not_listening_is_not_ready():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{silent.getsockname()[1]}") as client:
            assert not client.ready()


def test_a_data_frame_is_decided_as_its_rows_are(api):
    rows, _ = applications(40)
    with Client(api.url) as client:
        of_frame, of_rows = (client.predict(given).decisions for given in (pd.DataFrame(rows), rows))
    assert any(decision.warnings for decision in of_frame)
    assert [one.verdict for one in of_frame] == [one.verdict for one in of_rows]
