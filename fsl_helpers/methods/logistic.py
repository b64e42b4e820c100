"""Softmax regression: batched in kernel form for episodes, and for one large problem."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.methods.lbfgs import LBFGS

# The square of the constant feature that models the bias, relative to the mean squared row norm.
BIAS_SCALE = 0.1


def logistic_regression(kernel: Tensor, labels: Tensor, weight_decay: float) -> Tensor:
    """Minimise the mean cross-entropy + weight_decay ‖W‖² / 2 in each episode.

    With an L2 penalty the optimal weights are a combination of the labelled rows, W = AX. The
    logits are therefore K Aᵀ, and the unknown A is only n_way × n_labelled.

    Args:
        kernel: The inner products (episodes, n, n_labelled) of every row with the labelled rows,
            which come first.
        labels: The labels (episodes, n_labelled).
        weight_decay: The coefficient of the L2 penalty.

    Returns:
        The logits of the unlabelled rows: (episodes, n - n_labelled, n_way).
    """
    n_labelled = labels.shape[1]
    scale = kernel.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None].clamp(min=1e-20)
    kernel = kernel / scale + BIAS_SCALE
    scaled_decay = n_labelled * weight_decay / scale
    K = kernel[:, :n_labelled].contiguous()
    # Classes lie along the middle axis, where a softmax over so few is several times faster.
    targets = F.one_hot(labels).mT.to(kernel.dtype).contiguous()
    # The curvature is at most half the largest eigenvalue of K, itself at most √‖K²‖.
    step_size = 1 / (torch.linalg.matrix_norm(K @ K, keepdim=True).sqrt() / 2 + scaled_decay)
    shrinkage = 1 - step_size * scaled_decay

    # Nesterov's accelerated gradient method. More rows need more steps.
    A = lookahead = torch.zeros_like(targets)
    for step in range(min(15 + 3 * n_labelled // 2, 150)):
        residuals = torch.bmm(lookahead, K).softmax(dim=1) - targets
        previous_A, A = A, torch.addcmul(shrinkage * lookahead, step_size, residuals, value=-1)
        lookahead = torch.lerp(previous_A, A, 1 + step / (step + 3))
    return (A @ kernel[:, n_labelled:].mT).mT


@torch.no_grad()
def fit_softmax(x: Tensor, labels: Tensor, weight_decay: float) -> tuple[Tensor, Tensor]:
    """Minimise the mean cross-entropy + weight_decay ‖weight‖² / 2, by L-BFGS.

    Args:
        x: Features (rows, dim).
        labels: Class labels (rows,).
        weight_decay: The coefficient of the L2 penalty, which excludes the bias.

    Returns:
        The weight (dim, n_classes) and the bias (n_classes,).
    """
    targets = F.one_hot(labels).T.float().contiguous()
    x = F.pad(x, (0, 1), value=1.0)
    decay_per_feature = F.pad(x.new_full((x.shape[1] - 1,), weight_decay), (0, 1))
    # Preconditioning makes the Hessian nearly isotropic, so L-BFGS needs far fewer steps.
    approximate_hessian = x.T @ x / (4 * len(x) * len(targets)) + decay_per_feature.diag()
    preconditioner = torch.linalg.cholesky(approximate_hessian).inverse()
    whitened = preconditioner @ x.T
    decay = (preconditioner * decay_per_feature) @ preconditioner.T

    def compute_loss_and_gradient(w: Tensor) -> tuple[Tensor, Tensor]:
        log_p, decay_gradient = (w @ whitened).log_softmax(dim=0), w @ decay
        loss = (decay_gradient * w).sum() / 2 - log_p.gather(0, labels[None]).mean()
        return loss, decay_gradient.addmm_(log_p.exp_().sub_(targets), whitened.T, alpha=1 / len(x))

    initial = x.new_zeros(len(targets), x.shape[1])
    solution = LBFGS(history_size=8).minimize(
        compute_loss_and_gradient, initial, tolerance=1e-4, min_decrease=2e-6
    )
    weights = (solution @ preconditioner).T
    return weights[:-1], weights[-1]
