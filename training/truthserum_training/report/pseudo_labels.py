"""What came of a table's pseudo-labels, in words."""

from truthserum.bundles.manifest import PseudoLabelTrial
from truthserum_training.evaluation.wording import percent


def trial_sentence(trial: PseudoLabelTrial) -> str:
    chance = ", though a lead that small could be chance" * (trial.kept and trial.gain.low <= 0)
    return (
        f"The pseudo-labels of {trial.rows:,} rows are {'kept' if trial.kept else 'dropped'}: "
        f"{percent(trial.with_pseudo_labels.value)} of held-out rows are right with them, and "
        f"{percent(trial.labels_alone.value)} with the labels alone{chance}."
    )
