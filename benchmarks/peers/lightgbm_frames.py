"""A split as LightGBM takes it."""

import pandas as pd

from benchmarks.data import TARGET, Split

QUIET = {"n_jobs": 1, "verbose": -1, "random_state": 0}


def frames_of(split: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows. Columns are numbered, since LightGBM refuses some characters in a name."""
    both = pd.concat([split.train.frame, split.test.frame]).drop(columns=TARGET)
    both = both.astype(dict.fromkeys(split.train.categorical, "category"))
    both.columns = [f"column_{number}" for number in range(both.shape[1])]
    return both.iloc[: len(split.train)], both.iloc[len(split.train) :]
