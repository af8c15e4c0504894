"""Bundles of every format version, as stored then, must give the decisions that they gave then.

Never make these fixtures again. Their rows are made up, and have every kind of column. The pretrained
encoders are tiny, and have random weights.
"""

import json
from pathlib import Path

import pytest

from examples.stand_in import completion
from tests.service.servers import in_thread
from tests.stand_in import StandIn
from tests.support import run
from truthserum.asking.jury_file import JuryFile

STORED = sorted(file.parent for file in (Path(__file__).parent / "stored").glob("*/decisions.jsonl"))
VOTERS = {"bundle-1": 8, "bundle-2": 10, "bundle-3": 10, "text-encoder-2": 7, "image-encoder-2": 7}


def assert_holds(found, expected):
    """Later releases may add fields, and another processor may round otherwise."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    else:
        assert found == (pytest.approx(expected, abs=1e-3) if isinstance(expected, float) else expected)


def assert_old_decisions(api, stored, **fields):
    kept = [json.loads(line) for line in (stored / "decisions.jsonl").read_text().splitlines()]
    for case, decision in zip(kept, api.decide([case["row"] for case in kept], **fields), strict=True):
        assert_holds(decision, case["decision"])


@pytest.mark.parametrize("models", STORED, ids=lambda folder: folder.name)
def test_a_stored_bundle_is_served_with_its_old_decisions(models, tmp_path):
    (name,) = (folder.name for folder in models.iterdir() if folder.is_dir())
    with in_thread(models, f"sqlite:///{tmp_path}/audit.db") as api:
        assert_old_decisions(api, models)
        assert api.read(f"/models/{name}")["figures"]["rows"] == 60
    assert f"{VOTERS[models.name]} voters" in run("models", "--models", models).stdout


def test_a_stored_cascade_asks_the_same_voters_and_gives_its_old_decisions(tmp_path):
    models = Path(__file__).parent / "stored" / "cascade-3"
    kept = [json.loads(line) for line in (models / "asked.jsonl").read_text().splitlines()]
    with StandIn(lambda call: completion(*kept[call.item or 0]["answers"][call.model])) as stand_in:
        jury = JuryFile.read(stand_in.jury_file(tmp_path / "jury.toml", list(kept[0]["answers"])))
        with in_thread(models, f"sqlite:///{tmp_path}/audit.db", juries={"judge": jury}) as api:
            decisions = api.decide([{"text": f"item #{item}"} for item in range(len(kept))])
    for case, decision in zip(kept, decisions, strict=True):
        assert_holds(decision, case["decision"])
