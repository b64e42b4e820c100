"""Load the solution of each exercise from its notebook, without running the lesson."""

import ast
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from fsl_helpers.course.notebooks import get_tags, list_lessons, read_notebook

ANSWERS_DIRECTORY = Path(__file__).parents[1] / "course" / "exercises" / "answers"
DEFINITION_TYPES = (ast.FunctionDef, ast.ClassDef)


@dataclass
class Exercise:
    """One exercise cell.

    Attributes:
        lesson: The lesson's number, such as "07".
        name: The name of the function or class that the cell defines.
        source: The cell's source, with its solution.
        earlier_sources: The sources of the code cells above it.
        answers: Its entry in `answers/<lesson>.yaml`. `test_mutants.py` describes the keys.
    """

    lesson: str
    name: str
    source: str
    earlier_sources: list[str]
    answers: dict

    @cached_property
    def namespace(self):
        """The lesson's imports, definitions and literals that the exercise's answers refer to."""
        setup = self.answers.get("setup", "")
        replacements = [mistake["with"] for mistake in self.answers.get("mistakes", [])]
        bindings = {}
        for source in self.earlier_sources:
            bindings |= _find_bindings(ast.parse(source))
        required_names = {name for name in bindings for text in replacements if f"{name}." in text}
        for source in (self.source, setup, *self.answers.get("accepted", [])):
            required_names |= _find_free_names(ast.parse(source))
        namespace = {}
        for name in sorted(required_names):
            _execute_binding(name, bindings, namespace)
        exec(setup, namespace)
        return namespace

    def define_answer(self, source):
        """Execute the definitions in `source`, and return the one with the exercise's name."""
        namespace = dict(self.namespace)
        statements = [node for node in ast.parse(source).body if not isinstance(node, ast.Expr)]
        exec(compile(ast.Module(statements, []), self.name, "exec"), namespace)
        return namespace[self.name]

    @property
    def solution_lines(self):
        """The 1-based numbers of the lines between the solution delimiters."""
        line_numbers, is_solution = set(), False
        for line_number, line in enumerate(self.source.split("\n"), 1):
            is_solution = "BEGIN SOLUTION" in line or (is_solution and "END SOLUTION" not in line)
            if is_solution:
                line_numbers.add(line_number)
        return line_numbers


def _find_bindings(tree):
    """Map each name to the top-level import, definition or literal assignment that binds it."""
    bindings = {}
    for node in tree.body:
        match node:
            case ast.FunctionDef() | ast.ClassDef():
                bindings[node.name] = node
            case ast.Import():
                for alias in node.names:
                    bindings[alias.asname or alias.name.partition(".")[0]] = ast.Import([alias])
            case ast.ImportFrom():
                for alias in node.names:
                    bindings[alias.asname or alias.name] = ast.ImportFrom(node.module, [alias], 0)
            case ast.Assign([ast.Name(name)], ast.Constant() as value) | ast.AnnAssign(
                ast.Name(name), _, ast.Constant() as value
            ):
                bindings[name] = ast.Assign([ast.Name(name, ast.Store())], value)
    return bindings


def _find_free_names(tree):
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - {
        node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)
    }


def _execute_binding(name, bindings, namespace):
    """Bind `name` in `namespace`, after the names that it refers to. Consumes `bindings`."""
    if statement := bindings.pop(name, None):
        for dependency in sorted(_find_free_names(statement)):
            _execute_binding(dependency, bindings, namespace)
        exec(
            compile(ast.fix_missing_locations(ast.Module([statement], [])), name, "exec"), namespace
        )


def read_answers(lesson):
    """Return the contents of `answers/<lesson>.yaml`, or {} if there is no such file."""
    path = ANSWERS_DIRECTORY / f"{lesson}.yaml"
    return yaml.safe_load(path.read_text(encoding="utf-8")) if path.exists() else {}


def list_exercises():
    """Return the exercises of all lessons, in order."""
    exercises = []
    for path in list_lessons():
        lesson, earlier_sources = path.stem[:2], []
        answers = read_answers(lesson)
        for cell in read_notebook(path).cells:
            if cell.cell_type != "code" or "install" in get_tags(cell):
                continue
            if "exercise" in get_tags(cell):
                body = ast.parse(cell.source).body
                (name,) = (node.name for node in body if isinstance(node, DEFINITION_TYPES))
                exercises.append(
                    Exercise(lesson, name, cell.source, [*earlier_sources], answers.get(name, {}))
                )
            earlier_sources.append(cell.source)
    return exercises
