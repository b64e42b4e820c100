"""Online classification: one query at a time, in constant memory and time per query."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.methods.ops import estimate_log_proportions, l2_normalize

# Hypotheses for the probability that a query repeats the previous query's class, and their priors.
REPEAT_PROBABILITIES = (0.0, 0.7, 0.9, 0.97)
REPEAT_PRIORS = (0.85, 0.05, 0.05, 0.05)
# The probability per query that the hypothesis is drawn again, so that none is ever ruled out.
SWITCH_PROBABILITY = 0.01


class Stream:
    """An online classifier for a batch of episodes. Its state is a few numbers and a sum per class.

    The classes of the queries are a hidden Markov chain, whose probability of repeating a class is
    inferred too. So a run of one class is evidence for its next query, and a random order is not.

    Args:
        support, support_labels: (episodes, n_support, dim) and (episodes, n_support).
        base_mean: The base classes' mean feature (dim,). Three quarters of it are subtracted.
        temperature: The logit scale (inverse temperature) of the cosines.
        prior: The Dirichlet concentration (pseudocount) of the class proportions.
        query_weight: A query's weight in the sums, where a support row has 1. At 1, a long run
            of one class pulls the other classes' sums towards it.
        detect_runs: Whether to infer runs; by default, if `base_mean` is given. Features that are
            not centred favour one class for every query, which is mistaken for a run.
    """

    def __init__(
        self,
        support: Tensor,
        support_labels: Tensor,
        *,
        base_mean: Tensor | None = None,
        temperature: float = 13.0,
        prior: float = 20.0,
        query_weight: float = 0.3,
        detect_runs: bool | None = None,
    ) -> None:
        if prior <= 0 or not 0 <= query_weight <= 1:
            raise ValueError(
                f"prior must be above 0, and query_weight in [0, 1]; got {prior=}, {query_weight=}."
            )
        self.temperature, self.prior, self.query_weight = temperature, prior, query_weight
        self.center = None if base_mean is None else 0.75 * torch.as_tensor(base_mean)
        detect_runs = base_mean is not None if detect_runs is None else detect_runs
        Y = F.one_hot(support_labels).mT.to(support.dtype)
        self.sums = Y @ l2_normalize(support, self.center)  # (episodes, n_way, dim)
        if not self.sums.isfinite().all():
            raise ValueError("support and base_mean must be finite, but contain NaN or infinity.")
        self.counts = torch.zeros_like(Y[:, :, :1])  # (episodes, n_way, 1)
        self.repeat_probabilities = support.new_tensor(REPEAT_PROBABILITIES) * detect_runs
        self.repeat_priors = support.new_tensor(REPEAT_PRIORS)
        # p(the previous query's class, hypothesis): (episodes, n_way, n_hypotheses)
        self.posterior = torch.ones_like(self.counts) / Y.shape[1] * self.repeat_priors

    def _predict_prior(self, proportions: Tensor) -> Tensor:
        """p(the next query's class, hypothesis): (episodes, n_way, n_hypotheses)."""
        redrawn = self.posterior.sum(dim=2, keepdim=True) * self.repeat_priors
        previous = self.posterior.lerp(redrawn, SWITCH_PROBABILITY)
        independent = proportions * previous.sum(dim=1, keepdim=True)
        return independent.lerp(previous, self.repeat_probabilities)

    def push(self, query: Tensor) -> Tensor:
        """Return the logits (episodes, n_way) of `query` (episodes, dim), and update the state."""
        if not query.isfinite().all():  # It would corrupt the sums for every later query.
            raise ValueError("query must be finite, but it contains NaN or infinity.")
        x = l2_normalize(query[:, None], self.center)
        cosine = self.sums @ x.mT / self.sums.norm(dim=2, keepdim=True).clamp(min=1e-12)
        log_proportions = estimate_log_proportions(self.counts, self.prior)
        joint_prior = self._predict_prior(log_proportions.exp())
        class_prior = joint_prior.sum(dim=2, keepdim=True)
        logits = self.temperature * cosine + class_prior.log()
        self.posterior = logits.softmax(dim=1) * joint_prior / class_prior
        # The update ignores the run, or a wrong label would reinforce itself for the whole run.
        soft_labels = (self.temperature * cosine + log_proportions).softmax(dim=1)
        self.sums = torch.addcmul(self.sums, self.query_weight * soft_labels, x)
        self.counts = self.counts + self.query_weight * soft_labels
        return logits[:, :, 0]
