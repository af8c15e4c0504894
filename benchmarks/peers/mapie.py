"""Referral by MAPIE's risk control, over LightGBM. The accuracy benchmark starts this.

The event whose precision MAPIE controls is that LightGBM's label is right. Like `train`, it is calibrated on
out-of-fold answers, so that the model that is tested learns from every training row.
"""

import warnings
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from mapie.risk_control import BinaryClassificationController
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.data import Split
from benchmarks.peers.lightgbm_frames import QUIET, frames_of
from benchmarks.runs import MAX_ERRORS, peer_parser, referral_of, run_all


def run(split: Split) -> dict[str, Any]:
    (training, test), labels = frames_of(split), split.train.labels
    model = LGBMClassifier(**QUIET).fit(training, labels)
    held_out = cross_val_predict(model, training, labels, cv=KFold(5), method="predict_proba")
    answers, found = model.predict_proba(test), {}
    for rate in MAX_ERRORS:
        controller = BinaryClassificationController(
            lambda confidence: np.column_stack([1 - confidence, confidence]), "precision", 1 - rate
        ).calibrate(held_out.max(axis=1), (model.classes_[held_out.argmax(axis=1)] == labels).astype(int))
        wrong = model.classes_[answers.argmax(axis=1)] != split.test.labels
        found[str(rate)] = referral_of(answers.max(axis=1), wrong, controller.best_predict_param)
    return {"referral": found}


def main() -> None:
    # Its warnings say that no threshold was found, which the results say too.
    warnings.simplefilter("ignore")
    arguments = peer_parser(__doc__).parse_args()
    run_all(run, arguments.data, arguments.results, arguments.sets, whole=arguments.whole)


if __name__ == "__main__":
    main()
