import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fsl_helpers import UserError
from fsl_helpers.course import assert_close, assert_same_output, run_hidden_test, run_visible_test
from fsl_helpers.methods import l2_normalize
from fsl_helpers.nets import mlp

REFERENCE = SimpleNamespace(double=lambda x: 2 * x, quadruple=lambda x: 4 * x)


def make_namespace(double, quadruple, **extra_globals):
    """Return a notebook's globals, with two answers and a test of the second."""
    namespace = dict(extra_globals)
    exec(f"double = {double}\nquadruple = {quadruple}", namespace)
    exec("def test():\n    assert quadruple(3) == 12", namespace)
    return namespace


def test_assert_close_accepts_other_types_and_rounding():
    assert_close((np.float32(2.0005), torch.tensor([1, 2])), (2, [1.0, 2.0]))


@pytest.mark.parametrize("actual", [None, [[1, 2]], [1, 2.01], [1, float("nan")]])
def test_assert_close_rejects_other_shapes_and_values(actual):
    with pytest.raises(AssertionError, match="The result is"):
        assert_close(actual, [1, 2])


def test_an_answer_cannot_modify_the_arguments_of_the_reference():
    with pytest.raises(AssertionError):
        assert_same_output(lambda x: x.zero_(), lambda x: x, torch.ones(2))


@pytest.mark.parametrize("call", [lambda: l2_normalize(torch.ones(1, 1, 2)), lambda: mlp(2, 2)])
def test_a_call_of_the_package_fails_every_time(call):
    for _ in range(2):
        with pytest.raises(AssertionError, match="earn no marks"):
            run_visible_test(call, "part")
    assert run_visible_test(lambda: 7, "part") == 7


def test_an_earlier_mistake_is_replaced_only_during_the_test():
    namespace = make_namespace("lambda x: 0", "lambda x: double(double(x))", _reference=REFERENCE)
    run_visible_test(namespace["test"], "quadruple")
    assert namespace["double"](3) == 0


def test_the_part_under_test_is_not_replaced():
    namespace = make_namespace("lambda x: 2 * x", "lambda x: 0", _reference=REFERENCE)
    with pytest.raises(AssertionError):
        run_visible_test(namespace["test"], "quadruple")


def test_an_extension_of_an_earlier_part_is_accepted(capsys):
    answers = "lambda x, times=1: x * 2**times", "lambda x: double(x, times=2)"
    run_visible_test(make_namespace(*answers, _reference=REFERENCE)["test"], "quadruple")
    assert "passes" in capsys.readouterr().out


def test_an_unknown_part_is_an_error():
    namespace = make_namespace("None", "None", _reference=REFERENCE)
    with pytest.raises(UserError, match="quadrupel"):
        run_visible_test(namespace["test"], "quadrupel")


def test_stderr_is_redirected_to_stdout(capsys):
    run_visible_test(lambda: print("deprecated", file=sys.stderr), "part")
    output = capsys.readouterr()
    assert "deprecated" in output.out
    assert not output.err


def test_hidden_inputs_are_fresh_and_a_failure_reports_their_seed(monkeypatch):
    monkeypatch.delenv("FEWSHOT_TEST_SEED", raising=False)
    draws, state = [], torch.get_rng_state()

    def draw_and_fail(rng):
        draws.append((rng.random(), torch.rand(()).item()))
        raise AssertionError

    for _ in range(3):
        with pytest.raises(AssertionError) as failure:
            run_hidden_test(draw_and_fail, "part")
        if len(draws) == 2:
            monkeypatch.setenv("FEWSHOT_TEST_SEED", failure.value.__notes__[0].split("=")[1][:-1])
    assert draws[0] != draws[1] == draws[2]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("setting", ["-1", "seed", str(2**32)])
def test_an_invalid_seed_is_an_error(setting, monkeypatch):
    monkeypatch.setenv("FEWSHOT_TEST_SEED", setting)
    with pytest.raises(UserError, match="FEWSHOT_TEST_SEED"):
        run_hidden_test(lambda rng: None, "part")
