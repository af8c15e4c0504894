"""A model whose cascade is set by hand, so that a test knows whom it asks."""

import numpy as np

from examples.stand_in import completion
from tests.stand_in import CALL_COST, StandIn
from tests.support import publish
from truthserum.asking.jury_file import JuryFile
from truthserum.bundles.cascade import AskedVoter, StoredCascade
from truthserum.bundles.files import Bundle
from truthserum.tables import Table
from truthserum_training.dataset.preparing import prepare
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

VOTERS = ["a", "b", "c", "d", "e"]
EASY, HARD = {"text": "item #2"}, {"text": "item #3"}


def usual_answer(call):
    """All pass an even item. On an odd one the first voter is alone, so a third is needed."""
    return completion("fail" if call.model != "a" and (call.item or 0) % 2 else "pass", 0.9)


def publish_cascade(root):
    """`judge` asks two voters, and a third if they disagree."""
    random = np.random.default_rng(0)
    truth = random.random(150) < 0.5
    votes = {voter: np.where(truth ^ (random.random(150) < 0.15), "pass", "fail") for voter in VOTERS}
    table = Table.from_columns({**votes, "truth": np.where(truth, "pass", "fail")})
    bundle = fit(prepare(table, target="truth", votes=VOTERS), Options(panel="none")).bundle
    with StandIn() as stand_in:
        jury = JuryFile.read(stand_in.jury_file(root / "trained.toml", VOTERS))
    voters = [
        AskedVoter(name=name, model=name, prompt_hash=jury.prompt_hash(name), price=None, cost=CALL_COST)
        for name in VOTERS
    ]
    cascade = StoredCascade(voters=voters, limits=[None, None, 0.7])
    publish(Bundle.of(bundle.manifest.model_copy(update={"cascade": cascade}), bundle.files), root, "judge")
    return root
