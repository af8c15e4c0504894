"""How often the intervals of true shares hold the truth, and how wide they are, with 100 checked items.

They are compared with Wilson's interval on the checked items alone, and with `ppi_py` on the same
predictions. A draw for which `aggregate` gives no shares counts as a miss.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cache import cached
from benchmarks.environments import add_environments_option, run_peer
from benchmarks.juries.data import MODELS, load_jury
from benchmarks.reporting import parser_for, print_table
from truthserum.aggregation.columns import VoteColumns
from truthserum.aggregation.deciding import decide_votes
from truthserum.aggregation.files import read_votes
from truthserum.aggregation.summary import summary_of
from truthserum.measures.objective import Objective
from truthserum.measures.statistics import wilson
from truthserum.rules.majority import ABSTAIN
from truthserum.tables.frames import table_of

CHECKED = 100
DRAWS = 100
MOST_ITEMS = 2000


def measure(votes: pd.DataFrame, truth: pd.Series, folder: Path, environments: Path) -> dict[str, float]:
    votes = votes.assign(truth=truth).sample(min(len(votes), MOST_ITEMS), random_state=0)
    file = read_votes([table_of(votes)], VoteColumns(votes=["*"]), sorted(set(truth)))
    classes, random = len(file.labels), np.random.default_rng(0)
    draws = [random.choice(len(votes), CHECKED, replace=False) for _ in range(DRAWS)]
    ours, alone, predictions = [], [], []
    for checked in draws:
        known = np.full(len(votes), ABSTAIN)
        known[checked] = file.truth[checked]
        aggregation = decide_votes(file.votes, known)
        shares = summary_of(replace(file, truth=known), aggregation, Objective()).shares
        ours += [(one.low, one.high) for one in shares.values()] if shares else [(np.nan, np.nan)] * classes
        counted = (wilson((known == label).sum() / CHECKED, CHECKED) for label in range(classes))
        alone += [(one.low, one.high) for one in counted]
        predictions.append(aggregation.gather(lambda decisions: decisions.verdict.probabilities))
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "draws.npz", truth=file.truth, checked=draws, predictions=np.float32(predictions))
    run_peer("ppi", environments, folder / "draws.npz", folder / "ppi.npy")

    true = np.tile(np.bincount(file.truth, minlength=classes) / len(votes), DRAWS)
    found = {"items": len(votes), "wider": float((np.diff(ours) > np.diff(alone) + 1e-9).mean())}
    for name, intervals in {"ours": ours, "alone": alone, "ppi": np.load(folder / "ppi.npy")}.items():
        low, high = np.transpose(intervals)
        found[f"{name}_covers"] = float(((low <= true) & (true <= high)).mean())
        found[f"{name}_width"] = float(np.nanmean(high - low))
    return found | {"worth": (found["alone_width"] / found["ours_width"]) ** 2}


def main() -> None:
    parser = parser_for("juries.shares", __doc__)
    add_environments_option(parser)
    arguments = parser.parse_args()
    found = {}
    for name in arguments.sets or MODELS:
        jury = load_jury(arguments.data, name)
        work = partial(measure, *jury, arguments.results / name, arguments.environments)
        found[name] = cached(arguments.results / f"{name}.json", work)
    table = pd.DataFrame(found).T
    table.loc["Mean"] = table.mean()
    figures = ["ours_covers", "ppi_covers", "ours_width", "ppi_width", "alone_width"]
    print_table(
        "True shares",
        ["Jury", "Covered", "By ppi_py", "Width", "Of ppi_py", "Of the checked alone", "A label's worth"],
        [
            [name, *(f"{100 * row[figure]:.1f}" for figure in figures), f"{row['worth']:.1f}"]
            for name, row in table.iterrows()
        ],
    )
    print(f"{table['wider'].max():.1%} of the intervals are wider than those of the checked items alone.")


if __name__ == "__main__":
    main()
