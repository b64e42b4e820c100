"""Check the answer to a lesson's exercise."""

import os
import pkgutil
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from importlib import import_module
from typing import Any

from fsl_helpers.course import exercises
from fsl_helpers.course.exercises.assertions import Check, IncorrectAnswerError
from fsl_helpers.errors import UserError, make_unknown_name_error


def _discover_checks() -> dict[str, Check]:
    """Map each exercise `<name>` to the function `check_<name>` of a module in this package."""
    modules = [
        import_module(f"{exercises.__name__}.{entry.name}")
        for entry in pkgutil.iter_modules(exercises.__path__)
        if not entry.ispkg and entry.name != "checking"
    ]
    return {
        name.removeprefix("check_"): function
        for module in modules
        for name, function in vars(module).items()
        if name.startswith("check_") and function.__module__ == module.__name__
    }


CHECKS = _discover_checks()


def check_answer(answer: Callable[..., Any]) -> None:
    """Check the function or class `answer` against the exercise of the same name.

    An incorrect answer raises an error with a hint. An unsolved one prints a message, so that the
    lesson runs to its end. While a notebook is graded, it raises too, and so earns no points.
    """
    name = getattr(answer, "__name__", None)
    if name is None:
        raise UserError("Pass the function or class itself to check_answer, without calling it.")
    if name not in CHECKS:
        raise make_unknown_name_error("exercise", name, CHECKS)
    try:
        # nbgrader gives no points to a cell that writes to stderr, as a warning does.
        with redirect_stderr(sys.stdout):
            CHECKS[name](answer)
    except NotImplementedError:
        if os.environ.get("NBGRADER_EXECUTION"):  # nbgrader and `fewshot grade` set it.
            raise NotImplementedError(f"{name}: not solved yet.") from None
        print(f"{name}: not solved yet.")
    except IncorrectAnswerError as error:
        raise error.with_traceback(None) from None  # The traceback would show the check's values.
    else:
        print(f"{name}: correct.")
