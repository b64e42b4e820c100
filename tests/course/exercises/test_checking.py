"""`check_answer`, on each lesson's solution and on its stub."""

import re

import numpy as np
import pytest
import torch

from fsl_helpers.course.exercises.assertions import IncorrectAnswerError
from fsl_helpers.course.exercises.checking import check_answer
from fsl_helpers.errors import UserError
from tests.support.exercise_solutions import list_exercises

for_each_exercise = pytest.mark.parametrize(
    "exercise", list_exercises(), ids=lambda exercise: f"lesson{exercise.lesson}-{exercise.name}"
)


def define_stub(exercise):
    solution = re.compile(r"### BEGIN SOLUTION.*?### END SOLUTION", re.DOTALL)
    return exercise.define_answer(solution.sub("raise NotImplementedError", exercise.source))


def get_random_state():
    _, keys, position, *_ = np.random.get_state()
    return torch.get_rng_state().tolist(), keys.tolist(), position


@for_each_exercise
def test_solution_passes_and_preserves_the_random_state(exercise, capsys):
    solution, random_state = exercise.define_answer(exercise.source), get_random_state()
    check_answer(solution)
    assert capsys.readouterr().out == f"{exercise.name}: correct.\n"
    assert get_random_state() == random_state


@for_each_exercise
def test_stub_raises_only_during_grading(exercise, capsys, monkeypatch):
    check_answer(define_stub(exercise))
    assert capsys.readouterr().out == f"{exercise.name}: not solved yet.\n"
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    with pytest.raises(NotImplementedError):
        check_answer(define_stub(exercise))


def test_missing_return_gets_a_hint():
    def episodes_needed(s, width):
        pass

    with pytest.raises(IncorrectAnswerError, match="`return` missing"):
        check_answer(episodes_needed)


def test_misspelled_name_lists_the_exercise():
    def episode_needed(s, width):
        return 1

    with pytest.raises(UserError, match="episodes_needed"):
        check_answer(episode_needed)


def test_result_in_place_of_a_function_is_a_user_error():
    with pytest.raises(UserError, match="without calling it"):
        check_answer(385)
