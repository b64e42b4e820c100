"""Run an assignment's tests: seeded, isolated from earlier parts, and without the package's code.

The tests themselves are in the notebooks. When a notebook is graded, a hidden block defines
`_reference`, a namespace with a correct implementation of each part, in the order of the parts.
"""

import os
import random
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from copy import deepcopy
from inspect import CO_NEWLOCALS
from pathlib import Path
from types import CodeType
from typing import Any

import torch

from fsl_helpers.errors import UserError, make_unknown_name_error

TOLERANCE = 1e-3  # both absolute and relative

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_FORBIDDEN_PATHS = tuple(
    str(_PACKAGE_DIRECTORY / path)
    for path in ("methods", "nets", "evaluation", "estimators", "data/episodes.py")
)
_MONITORING_TOOL_ID = 4  # Python reserves 0, 1, 2 and 5 for debuggers, coverage and profilers.


def assert_close(actual: Any, expected: Any, description: str = "The result") -> None:
    """Assert equal shapes, and equal values within `TOLERANCE`. Types and dtypes may differ.

    A tuple in `expected` is compared item by item. `description` names `actual` in the message.
    """
    assert actual is not None, f"{description} is None. Is a `return` missing?"
    if isinstance(expected, tuple):
        assert len(actual) == len(expected), f"{description} must have {len(expected)} items."
        for index, expected_item in enumerate(expected):
            assert_close(actual[index], expected_item, f"{description}, item {index},")
        return
    torch.testing.assert_close(
        torch.as_tensor(actual).detach().double(),
        torch.as_tensor(expected).detach().double(),
        rtol=TOLERANCE,
        atol=TOLERANCE,
        msg=lambda details: f"{description} is incorrect. {details}",
    )


def assert_same_output(
    answer: Callable[..., Any], reference: Callable[..., Any], *arguments: Any
) -> None:
    """Assert that `answer` and `reference` agree, each on its own copy of `arguments`."""
    assert_close(answer(*deepcopy(arguments)), reference(*deepcopy(arguments)))


@contextmanager
def forbid_package_calls() -> Iterator[None]:
    """Raise AssertionError after a block that called the package's own implementations."""
    called_names: list[str] = []

    def record_call(code: CodeType, instruction_offset: int) -> object:
        # Module and class bodies lack CO_NEWLOCALS: an import alone is no call.
        if code.co_flags & CO_NEWLOCALS and code.co_filename.startswith(_FORBIDDEN_PATHS):
            called_names.append(code.co_qualname)
            return None
        return sys.monitoring.DISABLE  # This function then runs at full speed.

    event = sys.monitoring.events.PY_START
    sys.monitoring.use_tool_id(_MONITORING_TOOL_ID, "fsl_helpers")
    try:
        sys.monitoring.register_callback(_MONITORING_TOOL_ID, event, record_call)
        sys.monitoring.set_events(_MONITORING_TOOL_ID, event)
        yield
    finally:
        sys.monitoring.free_tool_id(_MONITORING_TOOL_ID)
    if called_names:
        raise AssertionError(
            f"The answer calls {called_names[0]} of fsl_helpers. The package's own "
            "implementations earn no marks."
        )


def _get_earlier_references(namespace: dict[str, Any], part_name: str) -> dict[str, Any]:
    """Return the reference implementations of the parts before `part_name`, if there are any."""
    if "_reference" not in namespace:
        return {}
    references = vars(namespace["_reference"])
    if part_name not in references:
        raise make_unknown_name_error("part", part_name, references)
    names = list(references)
    return {name: references[name] for name in names[: names.index(part_name)]}


@contextmanager
def _replace_globals(namespace: dict[str, Any], replacements: dict[str, Any]) -> Iterator[None]:
    """Set `replacements` in `namespace` for the block. Its other entries are not restored."""
    originals = {name: namespace[name] for name in replacements if name in namespace}
    namespace.update(replacements)
    try:
        yield
    finally:
        for name in replacements:
            del namespace[name]
        namespace.update(originals)


def _run_isolated[T](test: Callable[[], T], namespace: dict[str, Any], part_name: str) -> T:
    """Run `test` with the earlier parts replaced by references; if it fails, as submitted.

    The second run accepts an answer that relies on a valid extension of an earlier part.
    """

    def run(replacements: dict[str, Any]) -> T:
        with (
            redirect_stderr(sys.stdout),  # nbgrader fails a cell that writes to stderr.
            _replace_globals(namespace, replacements),
            forbid_package_calls(),
        ):
            return test()

    references = _get_earlier_references(namespace, part_name)
    try:
        return run(references)
    except Exception as error:
        if not references:
            raise
        try:
            return run({})
        except Exception:
            raise error from None


@contextmanager
def _seed_torch(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def run_visible_test[T](test: Callable[[], T], part_name: str) -> T:
    """Run `test` of the part `part_name` with torch's seed 0, and return its result."""

    def run_seeded() -> T:
        with _seed_torch(0):
            return test()

    result = _run_isolated(run_seeded, test.__globals__, part_name)
    print(f"{part_name}: the visible test passes.")
    return result


def run_hidden_test(
    test: Callable[[random.Random], object], part_name: str, trial_count: int = 5
) -> None:
    """Run `test(rng)` of the part `part_name` `trial_count` times, on fresh random inputs.

    One seed determines `rng` and torch's default generator. It is random unless the environment
    variable FEWSHOT_TEST_SEED is set, and a failure reports it.
    """
    setting = os.environ.get("FEWSHOT_TEST_SEED") or str(secrets.randbits(32))
    if not setting.isdecimal() or int(setting) >= 2**32:
        raise UserError(f"FEWSHOT_TEST_SEED must be an integer in [0, 2**32), not {setting!r}.")
    seed = int(setting)

    def run_trials() -> None:
        rng = random.Random(seed)
        with _seed_torch(seed):
            for _ in range(trial_count):
                test(rng)

    try:
        _run_isolated(run_trials, test.__globals__, part_name)
    except Exception as error:
        error.add_note(f"To repeat this test, set FEWSHOT_TEST_SEED={seed}.")
        raise
