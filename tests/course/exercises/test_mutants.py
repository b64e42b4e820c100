"""Each check accepts correct answers, and rejects every mutant of the lesson's solution.

For one lesson: `pytest -n0 tests/course/exercises/test_mutants.py -k lesson07`.

`answers/<lesson>.yaml` maps the name of each exercise to these keys:

    accepted    Sources of correct answers that are written unlike the solution. At least one.
    mistakes    Typical mistakes, as `{replace, with, hint}`: an edit of the solution, and a
                regular expression for the hint that it must get. At least one.
    equivalent  Reason -> the labels of mutants that are correct too. The check must accept them.
    setup       Code that defines a global which the solution needs. The lesson's imports,
                functions, classes and literal constants are found without it.
    extended    If true, the mutants run only if FEWSHOT_SLOW_TESTS is set.
"""

import ast
import inspect
import signal
from contextlib import contextmanager
from copy import deepcopy

import pytest

from fsl_helpers.course.exercises.assertions import IncorrectAnswerError
from fsl_helpers.course.exercises.checking import CHECKS
from tests.support.exercise_solutions import ANSWERS_DIRECTORY, list_exercises, read_answers
from tests.support.mutants import MODULES, generate_call_mutants, generate_source_mutants

pytestmark = pytest.mark.filterwarnings("ignore")  # Mutants divide by zero.
EXERCISES = list_exercises()
TIMEOUT_CPU_SECONDS = 5
# A shorter expression, such as `x.mean(dim=0)`, gives nothing away.
MIN_REVEALING_OPERATIONS = 4
OPERATION_TYPES = (ast.BinOp, ast.Call, ast.Compare, ast.UnaryOp)


def parametrize_exercises(get_marks=lambda exercise: ()):
    return pytest.mark.parametrize(
        "exercise",
        [pytest.param(e, id=f"lesson{e.lesson}-{e.name}", marks=get_marks(e)) for e in EXERCISES],
    )


@contextmanager
def limit_cpu_time(seconds):
    """Raise `TimeoutError` in the block after `seconds` of CPU time: a mutant may not halt."""

    def raise_timeout(*_):
        raise TimeoutError(f"The answer used more than {seconds} CPU seconds.")

    previous_handler = signal.signal(signal.SIGPROF, raise_timeout)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)


def is_accepted(name, answer):
    try:
        with limit_cpu_time(TIMEOUT_CPU_SECONDS):
            CHECKS[name](answer)
    except Exception:
        return False
    return True


def format_without_names(expression):
    """Return the source of `expression`, with `_` for each variable."""
    expression = deepcopy(expression)
    for node in ast.walk(expression):
        if isinstance(node, ast.Name) and node.id not in MODULES:
            node.id = "_"
    return ast.unparse(expression)


def list_operations(tree):
    return [node for node in ast.walk(tree) if isinstance(node, OPERATION_TYPES)]


@parametrize_exercises()
def test_correct_answers_are_accepted(exercise):
    assert exercise.answers.get("accepted"), f"answers/{exercise.lesson}.yaml needs `accepted`"
    for source in (exercise.source, *exercise.answers["accepted"]):
        CHECKS[exercise.name](exercise.define_answer(source))


@parametrize_exercises()
def test_typical_mistakes_get_specific_hints(exercise):
    assert exercise.answers.get("mistakes"), f"answers/{exercise.lesson}.yaml needs `mistakes`"
    for mistake in exercise.answers["mistakes"]:
        assert mistake["replace"] in exercise.source
        answer = exercise.define_answer(
            exercise.source.replace(mistake["replace"], mistake["with"])
        )
        with pytest.raises(IncorrectAnswerError, match=mistake["hint"]):
            CHECKS[exercise.name](answer)


@pytest.mark.slow
@parametrize_exercises(lambda e: [pytest.mark.extended] if e.answers.get("extended") else [])
def test_only_equivalent_mutants_are_accepted(exercise, record_property):
    solution = exercise.define_answer(exercise.source)
    assert is_accepted(exercise.name, solution)
    sources = generate_source_mutants(exercise.source, exercise.solution_lines)
    assert sources
    mutants = {label: exercise.define_answer(source) for label, source in sources.items()}
    if inspect.isfunction(solution):
        mutants |= generate_call_mutants(solution, CHECKS[exercise.name])
    accepted = {label for label, mutant in mutants.items() if is_accepted(exercise.name, mutant)}
    equivalent = {
        label for labels in exercise.answers.get("equivalent", {}).values() for label in labels
    }
    record_property("mutant_count", len(mutants))
    record_property("equivalent_count", len(equivalent))
    failures = [f"accepted: {label}" for label in sorted(accepted - equivalent)]
    failures += [f"declared equivalent, but rejected or absent: {x}" for x in equivalent - accepted]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


@parametrize_exercises()
def test_check_does_not_contain_the_solution(exercise):
    """The checks are in the students' wheel. Renaming the variables does not hide a copy."""
    module = inspect.getmodule(inspect.unwrap(CHECKS[exercise.name]))
    published = set(
        map(format_without_names, list_operations(ast.parse(inspect.getsource(module))))
    )
    copies = [
        ast.unparse(node)
        for node in list_operations(ast.parse(exercise.source))
        if node.lineno in exercise.solution_lines
        and len(list_operations(node)) >= MIN_REVEALING_OPERATIONS
        and format_without_names(node) in published
    ]
    assert not copies


def test_checks_and_answers_belong_to_exercises():
    assert sorted(CHECKS) == sorted(exercise.name for exercise in EXERCISES)
    for path in ANSWERS_DIRECTORY.glob("*.yaml"):
        assert set(read_answers(path.stem)) <= {e.name for e in EXERCISES if e.lesson == path.stem}


def test_source_mutants_change_only_the_given_lines():
    source = "def f(x, y):\n    y = y + 1\n    return (x < y).sum(dim=0)"
    mutants = generate_source_mutants(source, {3})
    assert set(mutants) == {
        "return x < y",
        "return (x < y).mean(dim=0)",
        "return (x < y).sum()",
        "return (x <= y).sum(dim=0)",
        "return (x > y).sum(dim=0)",
        "return (x < y).sum(dim=1)",
        "return (x < y).sum(dim=-1)",
    }
    assert all(code == f"def f(x, y):\n    y = y + 1\n    {x}" for x, code in mutants.items())


def test_call_mutants_expose_an_argument_that_the_check_never_varies():
    def check_product(answer):
        assert [answer(2, 5), answer(3, 5)] == [10, 15]

    mutants = generate_call_mutants(lambda x, y: x * y, check_product)
    accepted = [label for label, f in mutants.items() if [f(2, 5), f(3, 5)] == [10, 15]]
    assert accepted == ["use the first y", "use the last y"]
