"""Means over episodes with their 95% intervals, and paired differences.

`fewshot report` imports this module, so it must not import torch.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fsl_helpers.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from fsl_helpers.data.episodes import EpisodeConfig  # imports torch

MAX_CONFUSION_CLASSES = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """The mean of independent measurements, one per episode."""

    values: np.ndarray  # (count,)

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def ci95(self) -> float:
        """Half the width of the 95% interval; infinite for a single measurement."""
        if self.count < 2:
            return float("inf")
        return float(1.96 * self.values.std(ddof=1) / np.sqrt(self.count))

    @property
    def stored_ci95(self) -> float | None:
        """`ci95`, or None for a single measurement, since JSON cannot represent infinity."""
        return self.ci95 if self.count > 1 else None

    def __repr__(self) -> str:
        return f"{self.mean:.2f} ± {self.ci95:.2f}"

    def __float__(self) -> float:
        return self.mean

    def __format__(self, format_spec: str) -> str:
        """Format the mean as a number; with an empty `format_spec`, the mean and its interval."""
        return format(self.mean, format_spec) if format_spec else str(self)


class TrialEstimate(Estimate):
    """One measurement per trial. Trials are few, so the interval uses Student's t distribution."""

    @property
    def ci95(self) -> float:
        from scipy.special import stdtrit

        normal_ci95 = super().ci95
        return (
            float(normal_ci95 * stdtrit(self.count - 1, 0.975) / 1.96)
            if self.count > 1
            else normal_ci95
        )

    def __sub__(self, other: TrialEstimate) -> TrialEstimate:
        """Return the paired difference over the trials that both have, matched by index."""
        paired_count = min(self.count, other.count)
        return TrialEstimate(self.values[:paired_count] - other.values[:paired_count])

    def __repr__(self) -> str:
        return super().__repr__() if self.count > 1 else f"{self.mean:.2f}"


@dataclass(frozen=True, repr=False)
class StoredEstimate:
    """The mean and the interval of an estimate, as a run record stores them."""

    mean: float
    ci95: float

    __repr__ = Estimate.__repr__
    __float__ = Estimate.__float__
    __format__ = Estimate.__format__


Interval = Estimate | StoredEstimate


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationResult(Estimate):
    """Accuracy in percent. `a - b` is the paired difference of two results, in points."""

    signature: tuple[EpisodeConfig, str]
    class_names: list[str]
    class_counts: np.ndarray  # (2, n_classes) each class's query count, then its correct count
    pair_counts: np.ndarray | None  # (n_classes, n_classes) true × predicted

    @property
    def accuracies(self) -> np.ndarray:
        """One per episode, in percent."""
        return self.values

    @property
    def per_class(self) -> dict[str, float]:
        """Accuracy in percent by class name, for each class that was ever queried."""
        counts = zip(self.class_names, *self.class_counts.tolist(), strict=True)
        return {
            name: 100 * correct_count / query_count
            for name, query_count, correct_count in counts
            if query_count
        }

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts of queries, with true classes as rows and predicted classes as columns."""
        import pandas as pd

        if self.pair_counts is None:
            raise UserError(
                f"A confusion matrix is kept for up to {MAX_CONFUSION_CLASSES:,} classes, "
                f"and there are {len(self.class_names):,}."
            )
        return pd.DataFrame(
            self.pair_counts,
            index=pd.Index(self.class_names, name="true"),
            columns=pd.Index(self.class_names, name="predicted"),
        )

    def __sub__(self, other: EvaluationResult) -> Estimate:
        if not isinstance(other, EvaluationResult):
            return NotImplemented
        if (self.signature, self.count) != (other.signature, other.count):
            raise UserError(
                "These results come from different episodes, so they cannot be paired. Use the "
                "same labels, way, shot, query, imbalance, seed and number of episodes."
            )
        return Estimate(self.values - other.values)
