"""The loop that MixMatch (Berthelot et al., 2019) and MixText (Chen et al., 2020) share.

It goes in rounds. The averaged network votes on the views of the round's unlabeled rows, the votes become
sharpened guesses, and the network learns from blends of labelled and guessed rows. Every round seeds
itself, so a run that is resumed ends as it would have.
"""

from collections.abc import Callable
from copy import deepcopy
from math import ceil, cos, pi

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn

from truthserum.arrays import Floats, Integers
from truthserum_training.column_models.networks.checkpoints import TrainingState
from truthserum_training.column_models.networks.parts import MixUp, Network, Recipe, Views, has_bfloat16
from truthserum_training.panel.out_of_fold import PanelVotes
from truthserum_training.semi_supervised.aside import set_aside
from truthserum_training.semi_supervised.pseudo_labels import Examples, Settler, guess, sharpen, view_votes

_FEWEST_STEPS, _MOST_STEPS = 200, 20_000
_SHORTEST_ROUND, _LONGEST_ROUND = 10, 100
_WARM_UP = 0.05
_FEWEST_ROUNDS = 50
_ON_LABELS_ALONE, _MOST_ON_LABELS_ALONE = 0.25, 500
"""A run starts with this share of its steps on the labels alone: early guesses would hold it back."""

_FEW_CLASSES = 10
"""With more, most guesses are wrong for long, so their weight falls as 1 / classes, as MixMatch's does."""

_SLOWEST_AVERAGE = 0.995
_SWITCH_SHARE = 0.1
_SWITCH_REPEATS = 4
"""Close votes are few, so the switch's rows are voted on several times."""

_ROWS_AT_ONCE = {"cpu": 64, "cuda": 2048}


def default_steps(recipe: Recipe, rows: int) -> int:
    return min(max(recipe.passes * rows // recipe.unlabeled_batch, _FEWEST_STEPS), _MOST_STEPS)


class Trainer:
    """`labels` are those of the first rows of `views`, and `unlabeled` names others. There may be none."""

    def __init__(
        self,
        network: Network,
        views: Views,
        labels: Integers,
        unlabeled: Integers,
        recipe: Recipe,
        *,
        classes: int,
        settler: Settler,
        steps: int,
        seed: int,
    ) -> None:
        self.views, self.recipe, self.steps = views, recipe, steps
        self.network = network.to(views.device).train()
        self.averaged: Network = deepcopy(self.network).eval().requires_grad_(False)
        self._optimiser = torch.optim.AdamW(self.network.parameter_groups(), fused=True)
        self._rates = [group["lr"] for group in self._optimiser.param_groups]
        self._labels, self._unlabeled, self._settler, self._seed = labels, unlabeled, settler, seed
        self._unlabeled_weight = recipe.unlabeled_weight * min(1, _FEW_CLASSES / classes)
        self._targets = self._tensor(np.eye(classes, dtype=np.float32)[labels])
        # A network is never wrong on rows that it learned, so DMTS would have nothing to learn from those.
        for_switch = settler == "dmts" and len(unlabeled) > 0
        self._switch_rows = set_aside(labels, _SWITCH_SHARE * for_switch)
        if for_switch and not len(self._switch_rows):
            self._settler = "mean"
        self._labelled = np.setdiff1d(np.arange(len(labels)), self._switch_rows)

    def run(self, checkpoint: TrainingState, on_step: Callable[[int, int], None]) -> Network:
        """Train, or go on training, and return the network with averaged weights."""
        parts = {"network": self.network, "averaged": self.averaged, "optimiser": self._optimiser}
        done = 0
        if (state := checkpoint.load()) is not None:
            done = state["done"]
            for name, part in parts.items():
                part.load_state_dict(state[name])
        one_pass = ceil(len(self._unlabeled) / self.recipe.unlabeled_batch)
        # Guesses go stale within a round, and the sooner in a short run.
        length = max(min(one_pass, self.steps // _FEWEST_ROUNDS, _LONGEST_ROUND), _SHORTEST_ROUND)
        on_step(done, self.steps)
        for start in range(done, self.steps, length):
            steps = range(start, min(start + length, self.steps))
            self._round(steps, on_step)
            state = {name: part.state_dict() for name, part in parts.items()}
            checkpoint.save({**state, "done": steps.stop}, last=steps.stop == self.steps)
        return self.averaged

    def guesses(self, rows: Integers) -> Floats:
        """(rows, classes): what the network is to learn of these unlabeled rows."""
        examples = self.examples(self._switch_rows, self._labels) if self._settler == "dmts" else None
        return sharpen(guess(self.vote(rows), self._settler, examples), self.recipe.temperature)

    def loss(self, labelled: Tensor, unlabeled: Tensor, targets: Tensor, mix: MixUp, weight: float) -> Tensor:
        """`targets` are the labelled rows' classes, then the guesses."""
        cells = self.views.view(torch.cat([labelled, unlabeled]))
        logits, targets = self.network.head(self.network(cells, mix)).float(), mix(targets)
        known, guessed = slice(len(labelled)), slice(len(labelled), None)
        loss = functional.cross_entropy(logits[known], targets[known])
        if not len(unlabeled):
            return loss
        # MixMatch has the squared error here, which gains less in runs as short as ours.
        return loss + weight * functional.cross_entropy(logits[guessed], targets[guessed])

    def vote(self, rows: Integers) -> PanelVotes:
        """The averaged network's votes on the views of these rows. One network serves all views."""
        embeddings, probabilities = zip(
            *(self.answers(rows, number) for number in range(self.recipe.views)), strict=True
        )
        features = np.mean(embeddings, axis=0)
        # Row by row, so that every vote has the same scale.
        features /= np.sqrt(np.square(features).mean(axis=1, keepdims=True)) + 1e-6
        return view_votes(features, np.stack(probabilities, axis=1))

    def examples(self, rows: Integers, labels: Integers) -> Examples:
        """For the switch, from labelled rows that the network does not learn."""
        repeated = np.tile(rows, _SWITCH_REPEATS)
        return self.vote(repeated), labels[repeated]

    @torch.no_grad()
    def answers(self, rows: Integers, view: int | None = None) -> tuple[Floats, Floats]:
        """The averaged network's embeddings and probabilities, for a view or for the plain rows."""
        embeddings, probabilities = [], []
        for chunk in self._tensor(rows).split(_ROWS_AT_ONCE[self.views.device.type]):
            with self._mixed_precision():
                embedding = self.averaged(
                    self.views.plain(chunk) if view is None else self.views.view(chunk, view)
                )
                probabilities.append(self.averaged.head(embedding).float().softmax(1))
            embeddings.append(embedding.float())
        return torch.cat(embeddings).cpu().numpy(), torch.cat(probabilities).cpu().numpy()

    def _round(self, steps: range, on_step: Callable[[int, int], None]) -> None:
        random, recipe = np.random.default_rng([self._seed, steps.start]), self.recipe
        torch.manual_seed(int(random.integers(2**63)))
        labelled = self._tensor(_batches(self._labelled, len(steps), recipe.labelled_batch, random))
        guessing = steps.start >= min(_ON_LABELS_ALONE * self.steps, _MOST_ON_LABELS_ALONE)
        pool = self._unlabeled if guessing else self._unlabeled[:0]
        drawn = _batches(pool, len(steps), recipe.unlabeled_batch, random)
        unlabeled, targets = self._tensor(drawn), self._targets[labelled]
        if len(pool):
            distinct, places = np.unique(drawn, return_inverse=True)
            guesses = self._tensor(self.guesses(distinct).astype(np.float32)[places.reshape(drawn.shape)])
            targets = torch.cat([targets, guesses], dim=1)
        shares = random.beta(recipe.mixing, recipe.mixing, targets.shape[:2]).astype(np.float32)
        own_shares = self._tensor(np.maximum(shares, 1 - shares))
        partners = self._tensor(random.random(shares.shape).argsort(axis=1))
        averaged, current = _weights(self.averaged), _weights(self.network)

        for at, step in enumerate(steps):
            weight = self._unlabeled_weight * step / max(self.steps, recipe.ramp)
            with self._mixed_precision():
                mix = MixUp(partners[at], own_shares[at])
                loss = self.loss(labelled[at], unlabeled[at], targets[at], mix, weight)
            self._descend(loss, (step + 0.5) / self.steps)
            get_ema_multi_avg_fn(min(_SLOWEST_AVERAGE, step / (step + 9)))(averaged, current, None)
            on_step(step + 1, self.steps)

    def _descend(self, loss: Tensor, elapsed: float) -> None:
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(elapsed / _WARM_UP, (1 + cos(pi * elapsed)) / 2)
        loss.backward()
        self._optimiser.step()
        self._optimiser.zero_grad()

    def _mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.views.device.type, torch.bfloat16, enabled=has_bfloat16(self.views.device))

    def _tensor(self, array: Floats | Integers) -> Tensor:
        return torch.as_tensor(array, device=self.views.device)


def _batches(rows: Integers, steps: int, most: int, random: np.random.Generator) -> Integers:
    """(steps, batch): no row comes again before all have come."""
    return np.resize(random.permutation(rows), (steps, min(most, len(rows))))


def _weights(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
