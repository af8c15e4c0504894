"""From items to served decisions, with a real language model. It is small, so its votes are poor."""

import csv

import pytest

from tests.service.servers import in_process
from tests.support import run, write_csv

pytestmark = pytest.mark.llama

JURY = """
labels = ["positive", "negative"]
prompt = "Is this review positive or negative? {{review}}"

[voters.plain]
{voter}

[voters.mood]
{voter}
prompt = "{{review}} What is the writer's mood?"
"""
VOTER = """url = "{url}"
model = "smollm2"
key_env = "LLAMA_KEY"
price = {{ input = 0.1, output = 0.4 }}
concurrency = 1
timeout = 120"""
REVIEWS = {
    "positive": ["Wonderful, I loved it.", "The best meal of my life!", "Friendly and excellent."],
    "negative": ["Terrible, I hated it.", "Awful food, and rude staff.", "The worst night ever."],
}


def test_the_whole_loop(llama, tmp_path, monkeypatch):
    url, key = llama
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jury.toml").write_text(JURY.format(voter=VOTER.format(url=url)))
    items = [{"review": text, "truth": label} for label, texts in REVIEWS.items() for text in texts]
    write_csv(tmp_path / "items.csv", [*items, {"review": "far too long " * 300, "truth": ""}])
    ask = ["ask", "items.csv", "--jury", "jury.toml", "--output", "votes.csv"]

    monkeypatch.setenv("LLAMA_KEY", "wrong")
    assert "key is wrong" in run(*ask, succeeds=False).output
    monkeypatch.setenv("LLAMA_KEY", key)
    assert "gave no vote on 1 item (rejected)" in run(*ask).output
    *votes, too_long = csv.DictReader((tmp_path / "votes.csv").read_text().splitlines())
    assert too_long["plain"] == ""
    assert sum(row["plain"] == row["truth"] for row in votes) >= 4
    for name in ("plain", "mood"):
        assert all(row[name] in REVIEWS and float(row[f"{name}:cost"]) > 0 for row in votes)
        assert all(0.2 < float(row[f"{name}:probability"]) <= 1 for row in votes)

    flags = ["--jury", "jury.toml", "--target", "truth", "--ignore", "review", "--name", "judge"]
    assert "The cascade asks" in run("train", "votes.csv", *flags).output
    serving = ["--jury", "judge=jury.toml", "--request-timeout", 200]
    with in_process("models", "sqlite:///audit.db", *serving) as api:
        api.timeout = 200
        (decision,) = api.decide([{"review": "Lovely, I am so happy!"}])
        record = api.read(f"/explain/{decision['id']}")
    assert (decision["label"], decision["cost"] > 0) == ("positive", True)
    assert '"positive"' in record["asking"]["calls"][0]["answer"]
    run("audit", "replay", "--model", "judge")
