"""Checks for the exercises of lesson 07."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.gradients import assert_gradient
from fsl_helpers.methods.vae import bernoulli_nll, gaussian_kl, gaussian_nll, negative_elbo


@for_each_case(((3, 6),), ((7, 2),), ((4, 5, 3),))
def check_log_density(answer: Callable[..., Any], shape: tuple[int, ...]) -> None:
    z, mean, log_var = torch.randn(3, *shape)
    expected = -gaussian_nll(torch.cat([mean, log_var], dim=-1), z)
    mistakes = {
        "exp(log_var) is the variance, not the standard deviation.": -gaussian_nll(
            torch.cat([mean, 2 * log_var], dim=-1), z
        ),
        "The normalizing constant is missing.": expected + shape[-1] * math.log(math.tau) / 2,
        "That is the negative log-density.": -expected,
    }
    hint = "The units are independent, so their log-densities add up along the last axis."
    assert_answer(answer(z, mean, log_var), expected, hint, mistakes)


@for_each_case((4, 6, 200), (9, 3, 120), (30, 5, 1000))
def check_importance_bound(
    answer: Callable[..., Any], sample_count: int, row_count: int, magnitude: float
) -> None:
    expected = magnitude + 5 * torch.rand(row_count)
    # Each column of exp(log_factors) has a mean of 1, so it leaves the mean ratio unchanged.
    log_factors = (3 * torch.randn(sample_count, row_count)).log_softmax(dim=0)
    log_ratios = log_factors + math.log(sample_count) - expected
    mistakes = {
        "That is the mean of the logarithms: the ordinary ELBO.": -log_ratios.mean(dim=0),
        "Take the mean of the ratios, not their sum.": expected - math.log(sample_count),
        "The exponentials underflowed. Use torch.logsumexp.": expected + torch.inf,
        "Return the negative of the bound.": -expected,
    }
    hint = "Average the ratios over the samples, not over the batch, before the logarithm."
    assert_answer(answer(log_ratios), expected, hint, mistakes)


@for_each_case((5, 2, 3, 0.5, 2.0), (8, 3, 1, 0.25, 1.0), (6, 1, 4, 1.0, 10.0))
def check_free_bits_loss(
    answer: Callable[..., Any],
    row_count: int,
    active_count: int,
    inactive_count: int,
    floor: float,
    beta: float,
) -> None:
    # The first `active_count` units are above `floor`. The others are below it on average,
    # although their first row is above it.
    active = 2 + torch.rand(2, row_count, active_count)
    inactive = 0.1 * torch.rand(2, row_count, inactive_count)
    inactive[0, 0] = 2 * floor**0.5
    posterior = torch.cat([active, inactive], dim=2).requires_grad_()  # [mean, log_var]
    x = torch.rand(row_count, 7).round()
    model = SimpleNamespace(
        encode=lambda _: tuple(posterior),
        decoder=nn.Linear(active_count + inactive_count, 7),
        reconstruction_loss=bernoulli_nll,
    )
    kl = gaussian_kl(*posterior).mean()
    active_kl = gaussian_kl(*posterior[..., :active_count]).mean()
    first_row_excess = (gaussian_kl(*inactive[:, 0]) - floor * inactive_count) / row_count
    with torch.random.fork_rng(devices=[]):  # `answer` then samples the same noise.
        reconstruction = negative_elbo(model, x) - kl
    expected = reconstruction + beta * (active_kl + floor * inactive_count)
    mistakes = {
        "Average over the batch first, then apply `floor`.": expected + beta * first_row_excess,
        "`floor` applies to each unit, not to their sum.": reconstruction + beta * kl,
    }
    loss = answer(model, x, floor, beta)
    hint = "Sample z once for each row, as `negative_elbo` does. Only the KL term changes."
    assert_answer(loss, expected, hint, mistakes)
    hint = "The reconstruction term and the KL of each unit above `floor` must reach the encoder."
    assert_gradient(loss, expected, posterior, hint)


@for_each_case((3, 2, 0.9), (5, 4, 0.8), (2, 1, 0.5))
def check_impute_pixels(
    answer: Callable[..., Any], row_count: int, steps: int, decay: float
) -> None:
    def encode(pixels: Tensor) -> tuple[Tensor, Tensor]:
        return decay * pixels.roll(1, dims=1), torch.full_like(pixels, -4)

    # This model reconstructs each pixel as `decay` times its left neighbor, so each step fills
    # one more pixel of a gap.
    model = SimpleNamespace(encode=encode, decoder=torch.logit)
    x = 0.1 + 0.8 * torch.rand(row_count, 12)
    offsets = torch.arange(12) - torch.randint(1, 6, (row_count, 1))  # from the start of the gap
    is_missing = (offsets >= 0) & (offsets < 6)
    is_filled = is_missing & (offsets < steps)
    fill_values = x[offsets == -1][:, None] * decay ** (offsets + 1)
    expected = x * ~is_missing + fill_values * is_filled
    mistakes = {
        "The missing pixels start at 0. Do not read them from `x`.": expected
        + decay**steps * x.roll(steps, dims=1) * (is_missing & ~is_filled)
    }
    hint = "Decode the posterior mean to probabilities, and keep the known pixels in every step."
    assert_answer(answer(model, x, is_missing, steps), expected, hint, mistakes)
