"""Classify by the embeddings of class names, alone or as a product with examples' probabilities."""

import itertools
import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.methods.calibration import fit_temperature

# The prior of the exponents. The two factors are correlated, so each is below 1.
_NAME_WEIGHT = 0.6
_EXAMPLE_WEIGHT = 0.7
_WEIGHT_LOG_STD = 0.7


@dataclass(frozen=True, eq=False)
class NameClassifier:
    """p(k) ∝ p_names(k) ^ name_weight × p_examples(k) ^ example_weight.

    That divides the names' total probability of the classes that have examples. Each other class
    keeps the probability that the names give it.
    """

    name_features: Tensor  # (n_classes, dim), with rows of norm 1
    has_examples: Tensor  # (n_classes,) bool
    temperature: float  # the divisor of the cosines
    name_weight: float = _NAME_WEIGHT
    example_weight: float = _EXAMPLE_WEIGHT

    def compute_cosines(self, x: Tensor) -> Tensor:
        """(rows, dim) -> (rows, n_classes), in float64."""
        return (F.normalize(x, dim=1) @ self.name_features.to(x.dtype).T).double()

    def combine(self, cosines: Tensor, example_logits: Tensor) -> Tensor:
        """Return probabilities (rows, n_classes).

        `example_logits` (rows, classes that have examples) are calibrated.
        """
        name_logits = cosines / self.temperature
        probabilities = name_logits.softmax(dim=1)
        logits = (
            self.name_weight * name_logits[:, self.has_examples]
            + self.example_weight * example_logits
        )
        mass = probabilities[:, self.has_examples].sum(dim=1, keepdim=True)
        probabilities[:, self.has_examples] = mass * logits.softmax(dim=1)
        return probabilities

    def calibrate(self, cosines: Tensor, labels: Tensor) -> NameClassifier:
        """Fit the temperature to examples. Names need no training, so every example counts."""
        return replace(self, temperature=fit_temperature(cosines, labels, self.temperature))

    def fit_weights(
        self, cosines: Tensor, example_logits: Tensor, labels: Tensor
    ) -> NameClassifier:
        """Fit the exponents to held-out `example_logits`, whose columns `labels` index."""
        name_logits = cosines[:, self.has_examples] / self.temperature

        def compute_loss(log_ratios: tuple[float, float]) -> float:
            name_ratio, example_ratio = map(math.exp, log_ratios)
            logits = (
                self.name_weight * name_ratio * name_logits
                + self.example_weight * example_ratio * example_logits
            )
            penalty = sum((log_ratio / _WEIGHT_LOG_STD) ** 2 / 2 for log_ratio in log_ratios)
            return F.cross_entropy(logits, labels, reduction="sum").item() + penalty

        grids = (torch.linspace(-3, 1, 13).tolist(), torch.linspace(-2, 1, 10).tolist())
        name_log_ratio, example_log_ratio = min(itertools.product(*grids), key=compute_loss)
        return replace(
            self,
            name_weight=self.name_weight * math.exp(name_log_ratio),
            example_weight=self.example_weight * math.exp(example_log_ratio),
        )
