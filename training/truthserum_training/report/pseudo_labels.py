"""What came of a table's pseudo-labels, in words."""

from truthserum.bundles.manifest import PseudoLabelTrial
from truthserum.measures.objective import Objective


def trial_sentence(trial: PseudoLabelTrial, objective: Objective) -> str:
    chance = ", though a lead that small could be chance" if trial.kept and trial.gain.low <= 0 else ""
    return (
        f"The pseudo-labels of {trial.rows:,} rows are {'kept' if trial.kept else 'dropped'}: the held-out "
        f"{objective.title} is {objective.shown(trial.with_pseudo_labels.value)} with them, and "
        f"{objective.shown(trial.labels_alone.value)} with the labels alone{chance}."
    )
