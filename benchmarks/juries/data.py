"""Juries as one row for each item: a column for each voter, and the truth."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import TARGET

MODELS = {
    "mmlu": ["item", "subject"],
    "mmlu_pro": ["question_id", "subject", "options"],
    "relevance": ["query", "passage"],
    "trec_dl": ["item"],
    "civilcomments": ["item"],
    "llmbar": ["item", "subset"],
}
"""Juries of language models, with their columns that belong to no voter."""

CROWDS = ("duck", "dog", "product")


def load_jury(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The votes, in which a blank abstains, and the true labels."""
    if name in MODELS:
        frame = _read(folder, name).drop(columns=MODELS[name])
        voters = [column for column in frame if column != TARGET and ":" not in column]
        return frame[voters], frame[TARGET]
    answers, truth = (
        pd.read_csv(folder / "crowd" / f"{name}.{part}.csv", dtype=str) for part in ("answer", "truth")
    )
    votes = answers.pivot(index="question", columns="worker", values="answer").loc[truth.question]
    return votes.add_prefix("worker_").fillna("").reset_index(drop=True), truth.truth


def stated(folder: Path, name: str, votes: pd.DataFrame, kind: str = "probability") -> np.ndarray:
    """The numbers in each voter's column `NAME:kind`, in the shape of `votes`. NaN where there is none."""
    frame = _read(folder, name) if name in MODELS else votes
    columns = frame.reindex(columns=[f"{voter}:{kind}" for voter in votes])
    return columns.apply(pd.to_numeric).to_numpy(dtype=float)


def _read(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(folder / "juries" / f"{name}.csv.gz", dtype=str, keep_default_na=False)
