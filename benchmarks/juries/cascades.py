"""The cascade of `train --jury`, replayed on recorded answers that it has not seen."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cache import cached
from benchmarks.data import TARGET
from benchmarks.reporting import parser_for, percent, points, print_table
from truthserum.asking.jury_file import JuryFile
from truthserum.inference.model import Model
from truthserum.measures.scores import Truth
from truthserum.parsing.companions import is_companion
from truthserum.tables import Table
from truthserum_training.cascade.settings import CascadeSettings
from truthserum_training.dataset.preparing import prepare
from truthserum_training.evaluation.replaying import replay
from truthserum_training.options import Options
from truthserum_training.pipeline.fitting import fit

RUNS = {
    "mmlu": (10, [None, 0.4, 0.25, 0.21, 0.12]),
    "mmlu_pro": (3, [None]),
    "trec_dl": (4, [None, 0.2, 0.014]),
}
"""For each jury its splits, and the values of --max-cost as shares of the whole jury's price."""

MOST_LABELS = 2000
NO_VOTES = ["item", "subject", "question_id", "options"]


def load(folder: Path, name: str) -> pd.DataFrame:
    frame = pd.read_csv(folder / "juries" / f"{name}.csv.gz", dtype=str, keep_default_na=False)
    return frame.drop(columns=NO_VOTES, errors="ignore")


def run(frame: pd.DataFrame, share: float | None, seed: int, *, labelled: bool = True) -> dict[str, float]:
    """It learns from half of the items, or from 2,000 if that is fewer."""
    known = frame.sample(min(len(frame) // 2, MOST_LABELS), random_state=seed)
    training, test = (Table.from_columns(part.to_dict("list")) for part in (known, frame.drop(known.index)))
    voters = [name for name in frame if name != TARGET and not is_companion(name, frame.columns)]
    unused = {"url": "http://127.0.0.1:1", "model": "recorded"}
    jury = JuryFile(labels=sorted(set(frame[TARGET])), prompt="{text}", voters=dict.fromkeys(voters, unused))
    roles = {"target": TARGET} if labelled else {"target": None, "ignore": [TARGET]}
    dataset = prepare(training, votes=voters, listed=jury.labels, **roles)
    whole_price = CascadeSettings.of(jury, None, dataset, training).prices.sum(axis=1).mean()
    settings = CascadeSettings.of(jury, share and share * whole_price, dataset, training)
    model = Model(fit(dataset, Options(panel="none", cascade=settings)).bundle)

    encoded, labels = (
        model.encoder.encode_table(test),
        np.array(list(map(model.classes.index, test.column(TARGET)))),
    )
    replayed = replay(model, test, encoded, Truth(labels=labels, classes=model.classes))
    figures, decisions = replayed.figures, replayed.decisions
    best = max(figures.voters, key=lambda voter: voter.score.value)
    return {
        "whole": figures.whole_jury.score.value,
        "best": best.score.value,
        "best_price": best.cost / figures.whole_jury.cost,
        "cascade": figures.served.score.value,
        "price": figures.served.cost / figures.whole_jury.cost,
        "calls": figures.calls,
        "reported": model.manifest.cascade.figures.served.score.value,
        "confidence": float(decisions.confidence.mean()) if labelled else 0.0,
        "agreement": float((decisions.label == model.decide(encoded).label).mean()),
    }


def main() -> None:
    arguments = parser_for("juries.cascades", __doc__).parse_args()
    juries, cascades, unlabeled = [], [], []
    for name in arguments.sets or RUNS:
        frame, (splits, shares) = load(arguments.data, name), RUNS[name]

        def runs(
            share: float | None, *, labelled: bool = True, name=name, frame=frame, splits=splits
        ) -> pd.DataFrame:
            path = arguments.results / f"{name}.{share if labelled else 'unlabeled'}"
            return pd.DataFrame(
                cached(Path(f"{path}.{seed}.json"), partial(run, frame, share, seed, labelled=labelled))
                for seed in range(splits if labelled else 2)
            )

        for share in shares:
            mean, gaps = (found := runs(share)).mean(), found.cascade - found.whole
            cascades.append(
                [
                    *(name, "" if share is None else f"{share:.1%}", percent(mean.cascade)),
                    f"{points(gaps.mean())} ± {100 * gaps.sem():.2f}",
                    *(
                        f"{mean.price:.1%}",
                        f"{mean.calls:.2f}",
                        percent(mean.reported),
                        percent(mean.confidence),
                    ),
                ]
            )
        juries.append([name, splits, percent(mean.whole), percent(mean.best), f"{mean.best_price:.1%}"])
        mean = runs(None, labelled=False).mean()
        unlabeled.append(
            [name, percent(mean.reported), percent(mean.agreement), f"{mean.price:.1%}", f"{mean.calls:.2f}"]
        )
    print_table("Juries", ["Jury", "Splits", "Whole jury", "Best voter", "Its price"], juries)
    header = [
        "Jury",
        "--max-cost",
        "Cascade",
        "Against the whole",
        "Price",
        "Calls",
        "As reported",
        "Confidence",
    ]
    print_table("Cascades", header, cascades)
    print_table("No labels", ["Jury", "Agreement, as reported", "Agreement", "Price", "Calls"], unlabeled)


if __name__ == "__main__":
    main()
