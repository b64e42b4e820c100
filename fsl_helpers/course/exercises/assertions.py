"""Compare an answer with the expected value, and with the values of typical mistakes."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import torch

Check = Callable[[Callable[..., Any]], None]
_Transform = Callable[[torch.Tensor], torch.Tensor]


class IncorrectAnswerError(Exception):
    """The answer is incorrect. The message is a hint."""

    def _render_traceback_(self) -> list[str]:
        """IPython displays these lines in place of the traceback. The cell still fails."""
        return [f"Not correct yet. {self}"]


def make_random_features(row_count: int) -> torch.Tensor:
    """Return seeded features (2, row_count, 6), with no symmetry that could hide a mistake."""
    return torch.rand(2, row_count, 6, generator=torch.Generator().manual_seed(row_count))


def for_each_case(*cases: tuple[Any, ...]) -> Callable[[Callable[..., None]], Check]:
    """Turn `check(answer, *case)` into a check that runs every case, in order.

    Vary every argument of the answer between `cases`, so that neither a constant nor a function
    that ignores an argument passes. The first case should distinguish the typical mistakes.
    Each case runs with its index as torch's seed, and the caller's random state is restored.
    """

    def decorate(check: Callable[..., None]) -> Check:
        @wraps(check)
        def run_cases(answer: Callable[..., Any]) -> None:
            for index, case in enumerate(cases):
                with torch.random.fork_rng(devices=[]):
                    torch.default_generator.manual_seed(index)
                    check(answer, *case)

        return run_cases

    return decorate


def _is_close(actual: torch.Tensor, expected: Any, canonicalize: _Transform | None) -> bool:
    target = torch.as_tensor(expected).detach().double()
    if actual.shape != target.shape:
        return False
    if canonicalize:
        actual, target = canonicalize(actual), canonicalize(target)
    return torch.allclose(actual, target, rtol=1e-3, atol=1e-4)


def assert_answer(
    answer: Any,
    expected: Any,
    hint: str,
    mistakes: Mapping[str, Any] | None = None,
    *,
    canonicalize: _Transform | None = None,
) -> None:
    """Raise `IncorrectAnswerError` unless `answer` has the shape and values of `expected`.

    Args:
        answer: What the student's function returned: a number, an array or a tensor.
        expected: The correct value.
        hint: The message for an incorrect answer that matches none of `mistakes`.
        mistakes: Maps a specific hint to the value that a typical mistake produces.
        canonicalize: Maps equivalent values, such as shifted logits, to one. It is applied to
            both sides of each comparison.
    """
    if answer is None or answer is ...:
        raise IncorrectAnswerError("The function returned nothing. Is a `return` missing?")
    actual = torch.as_tensor(answer).detach().double()
    if _is_close(actual, expected, canonicalize):
        return
    for specific_hint, value in (mistakes or {}).items():
        if _is_close(actual, value, canonicalize):
            raise IncorrectAnswerError(specific_hint)
    shape = tuple(torch.as_tensor(expected).shape)
    if actual.shape != shape:
        raise IncorrectAnswerError(f"Expected the shape {shape}, not {tuple(actual.shape)}. {hint}")
    raise IncorrectAnswerError(hint)
