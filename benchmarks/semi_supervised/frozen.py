"""Few labels: what a frozen pretrained encoder gives, and whether pseudo-labels add to it."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cache import cached
from benchmarks.reporting import parser_for, percent, print_table
from truthserum import load
from truthserum.parsing.images import image_text
from truthserum_training.semi_supervised.settings import IMAGE_ENCODER, TEXT_ENCODER

LABELS = {"cifar10": 300, "ag_news": 80}
FLAGS = {
    "cifar10": ["--type", "cell=image", "--image-encoder", IMAGE_ENCODER],
    "ag_news": ["--type", "cell=text", "--text-encoder", TEXT_ENCODER],
}
UNLABELED, TEST_ROWS, SEEDS = 1000, 1500, 3


def _parts(data: Path, name: str, seed: int) -> list[pd.DataFrame]:
    """Labelled rows, as many of each class; unlabeled rows; and rows of the data set's own test part."""
    if name == "cifar10":
        stored = np.load(data / "images" / "cifar10.npz")
        rows = pd.DataFrame({"cell": list(stored["images"]), "label": stored["classes"][stored["labels"]]})
        training, test = rows[~stored["is_test"]], rows[stored["is_test"]]
    else:
        training, test = (
            pd.read_csv(data / "text" / f"{name}.{part}.csv.gz", dtype=str).rename(columns={"text": "cell"})
            for part in ("train", "test")
        )
    training = training[["cell", "label"]].sample(frac=1, random_state=seed)
    labelled = training.groupby("label").head(LABELS[name] // training["label"].nunique())
    parts = [labelled, training.drop(labelled.index)[:UNLABELED], test.sample(TEST_ROWS, random_state=seed)]
    return [part.assign(cell=part["cell"].map(image_text)) for part in parts] if name == "cifar10" else parts


def _run(data: Path, name: str, seed: int, *, pseudo_labels: bool) -> dict[str, Any]:
    labelled, unlabeled, test = _parts(data, name, seed)
    with TemporaryDirectory() as scratch:
        labelled.to_csv(f"{scratch}/labelled.csv", index=False)
        unlabeled[["cell"]].to_csv(f"{scratch}/unlabeled.csv", index=False)
        flags = ["--target", "label", "--name", "m", "--models", scratch, *FLAGS[name]]
        if pseudo_labels:
            flags += ["--unlabeled", f"{scratch}/unlabeled.csv", "--semi-supervised", "--steps", "0"]
        command = [sys.executable, "-m", "truthserum", "train", f"{scratch}/labelled.csv", *flags]
        started = time.monotonic()
        subprocess.run(command, check=True, stdout=sys.stderr)
        seconds = time.monotonic() - started
        labels = load("m", models=scratch).predict(test[["cell"]])["label"]
    return {"accuracy": float(np.mean(np.asarray(labels) == test["label"].to_numpy())), "seconds": seconds}


def main() -> None:
    arguments = parser_for("semi_supervised.frozen", __doc__).parse_args()
    rows = []
    for name in arguments.sets or LABELS:
        cells = []
        for way in ("labels", "pseudo_labels"):
            run = partial(_run, arguments.data, name, pseudo_labels=way == "pseudo_labels")
            runs = [
                cached(arguments.results / name / f"{way}.{seed}.json", partial(run, seed))
                for seed in range(SEEDS)
            ]
            cells += [
                percent(np.mean([run["accuracy"] for run in runs])),
                f"{np.mean([run['seconds'] for run in runs]):.0f}",
            ]
        rows.append([name, LABELS[name], *cells])
    header = ["Data", "Labels", "Frozen encoder", "Seconds", "With pseudo-labels", "Seconds"]
    print_table("Test accuracy", header, rows)


if __name__ == "__main__":
    main()
