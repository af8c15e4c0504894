"""The verdict of each jury under priors that were chosen without it.

Each constant is tried at its start, at half and at twice that, and takes whichever gives the other juries
the least log loss, with 50 labels and with 400. The defaults have the changes that every row makes.
"""

from functools import partial
from itertools import islice, product

import numpy as np
import pandas as pd

from benchmarks.cache import cached
from benchmarks.juries.data import CROWDS, MODELS
from benchmarks.juries.splits import FEW, Answers, right
from benchmarks.reporting import parser_for, percent, print_table
from truthserum.aggregation.jury.labels import Prior, verdict_of
from truthserum.aggregation.jury.minimising import log_loss

START = {
    "voter": 0.35,
    "jury_table": 0.7,
    "cell": 0.5,
    "bias": 0.2,
    "scale": 0.5,
    "equal": 0.15,
    "focus": 0.7,
    "prior_votes": 12.0,
}
FACTORS = (1, 0.5, 2)
MORE = 400


def measured(answers: Answers, prior: Prior, count: int, draws: int) -> dict[str, float]:
    runs = []
    for known, test in islice(answers.splits(min(count, len(answers.truth) // 2)), draws):
        verdict = verdict_of(answers.jury, answers.only(known), prior=prior)
        scores, truth = verdict.scores(answers.matrix[test], answers.probability[test]), answers.truth[test]
        loss = log_loss(scores, np.eye(answers.classes)[truth])[0] / len(test)
        runs.append({"accuracy": right(scores, truth), "loss": loss})
    return pd.DataFrame(runs).mean().to_dict()


def changed(factors: dict[str, float]) -> Prior:
    return Prior(**{name: value * factors.get(name, 1) for name, value in START.items()})


def losses(answers: Answers) -> dict[str, float]:
    priors = {f"{name} {factor}": changed({name: factor}) for name, factor in product(START, FACTORS)}
    found = {
        prior: measured(answers, prior, FEW, 4)["loss"] + measured(answers, prior, MORE, 1)["loss"]
        for prior in set(priors.values())
    }
    return {key: found[prior] for key, prior in priors.items()}


def chosen(loss: pd.Series) -> dict[str, float]:
    best = {name: min(FACTORS, key=lambda factor: loss[f"{name} {factor}"]) for name in START}
    return {name: factor for name, factor in best.items() if factor != 1}


def main() -> None:
    arguments = parser_for("juries.priors", __doc__).parse_args()
    juries = {name: Answers.load(arguments.data, name) for name in arguments.sets or [*MODELS, *CROWDS]}
    table = pd.DataFrame(
        {
            name: cached(arguments.results / f"{name}.json", partial(losses, own))
            for name, own in juries.items()
        }
    )
    rows = []
    for name, answers in juries.items():
        factors = chosen(table.drop(columns=name).sum(axis=1))
        work = partial(measured, answers, changed(factors), FEW, 20)
        rows.append(
            [
                name,
                percent(cached(arguments.results / "left_out" / f"{name}.json", work)["accuracy"]),
                factors,
            ]
        )
    print_table(f"{FEW} labels", ["Jury left out", "Its accuracy", "Factors on the start"], rows)


if __name__ == "__main__":
    main()
