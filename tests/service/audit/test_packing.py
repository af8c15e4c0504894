"""A record's body."""

import asyncio
import base64
import json

import numpy as np
from sqlalchemy import select

from tests.service.servers import ROW, in_thread
from truthserum.decisions.calls import Asking, Call, read_asking
from truthserum_service.audit.packing import Packer
from truthserum_service.audit.reading import fetch
from truthserum_service.audit.store.tables import templates
from truthserum_service.runtime.questions import Question


def test_a_record_holds_its_input_its_very_reply_and_its_calls(api):
    rows = [ROW | {"note": "two\nlines"}, ROW]
    askings = [Asking([Call(voter="a", answer="one\nanswer")], "sure"), Asking([], "no_item")]
    answer = asyncio.run(api.service.predict(None, None, Question(rows, askings=askings)))
    with api.service.database.reading() as connection:
        (stored,) = fetch(connection, [json.loads(reply)["id"] for reply in answer.decisions])
    assert [one.decision for one in stored] == answer.decisions
    assert [json.loads(one.input) for one in stored] == rows
    assert [read_asking(one.extras) for one in stored] == askings


def test_a_template_is_stored_once_and_holds_nothing_that_a_caller_sent(models_dir, sqlite_url):
    item = {"ref": "private-ref", "votes": [{"voter": "private-name", "vote": "private", "agreement": 0.5}]}
    for _ in range(2):
        with in_thread(models_dir, sqlite_url) as api:
            api.decide([ROW | {"private-key": "private-value"}], refs=["private-ref"])
            api.post("/aggregate", json={"labels": ["private", "b"], "items": [item]}).raise_for_status()
            with api.service.database.reading() as connection:
                stored = connection.scalars(select(templates.c.text)).all()
    assert len(stored) == 2
    assert "private" not in "".join(stored)


def test_a_long_input_is_entropy_coded():
    packer, image = Packer('{"photo":0.0}\n'), base64.b64encode(np.random.default_rng(0).bytes(3000))
    (body,) = packer.pack([image])
    assert len(body) < 0.8 * len(image)
    assert packer.unpack(body) == image
