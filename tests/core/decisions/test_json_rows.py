"""Replies are formatted from columns, and are the JSON that their dataclass would give."""

import json

import numpy as np
import orjson

from tests.support import credit_rows
from truthserum.decisions.json_rows import json_rows
from truthserum.decisions.reply import read_reply
from truthserum.inference.model import Model
from truthserum.rules.definition import ByClass


def test_every_kind_of_column_keeps_its_values_whatever_the_names_hold():
    odd = ("100%", "%b", 'a,"b"\0')
    columns = {
        "%s": list(odd[1:]),
        "inner": {"number": np.array([1e-300, np.nan]), "flag": np.array([True, False]), "same": odd[2]},
        "shares": ByClass(np.array([[0.5, 0.25], [0.125, 0], [0.375, 0.75]]).T, odd),
        "lists": [(), ("a", "b")],
        "nothing": None,
    }
    assert list(map(json.loads, json_rows(columns))) == [
        {
            "%s": odd[1],
            "inner": {"number": 1e-300, "flag": True, "same": odd[2]},
            "shares": dict(zip(odd, [0.5, 0.125, 0.375], strict=True)),
            "lists": [],
            "nothing": None,
        },
        {
            "%s": odd[2],
            "inner": {"number": None, "flag": False, "same": odd[2]},
            "shares": dict(zip(odd, [0.25, 0, 0.75], strict=True)),
            "lists": ["a", "b"],
            "nothing": None,
        },
    ]


def test_a_reply_has_every_field_of_a_decision_in_order(credit_bundle):
    model = Model(credit_bundle)
    replies = json_rows(model.answers(model.encoder.encode_rows(credit_rows(50, seed=1))).replies)
    assert [orjson.dumps(read_reply(reply)) for reply in replies] == replies
