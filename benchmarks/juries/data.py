"""Juries as one row for each item: a column for each voter, and the truth."""

from pathlib import Path

import pandas as pd

from benchmarks.data import TARGET

MODELS = {"mmlu_pro": ["question_id", "subject", "options"], "relevance": ["query", "passage"]}
"""Juries of language models, with their columns that hold no votes."""

CROWDS = ("duck", "dog", "product")


def load_jury(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The votes, in which a blank abstains, and the true labels."""
    if name in MODELS:
        frame = pd.read_csv(folder / "juries" / f"{name}.csv.gz", dtype=str, keep_default_na=False)
        return frame.drop(columns=[*MODELS[name], TARGET]), frame[TARGET]
    answers, truth = (
        pd.read_csv(folder / "crowd" / f"{name}.{part}.csv", dtype=str) for part in ("answer", "truth")
    )
    votes = answers.pivot(index="question", columns="worker", values="answer").loc[truth.question]
    return votes.add_prefix("worker_").fillna("").reset_index(drop=True), truth.truth
