"""The lessons' concept questions, which are YAML files in data/quizzes."""

import hashlib
import html
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Self

import yaml
from IPython.display import display
from pydantic import (
    BaseModel,
    Field,
    StrictBool,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from fsl_helpers.errors import UserError, make_unknown_name_error
from fsl_helpers.utils.paths import BUNDLED_DATA_DIRECTORY

QUIZ_DIRECTORY = BUNDLED_DATA_DIRECTORY / "quizzes"

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Choice(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    """One possible answer, and the feedback that selecting it reveals."""

    text: _Text
    correct: StrictBool
    feedback: _Text


class Question(BaseModel, extra="forbid"):
    """A multiple-choice question with exactly one correct choice."""

    question: _Text
    choices: Annotated[list[Choice], Field(min_length=3, max_length=4)]

    @model_validator(mode="after")
    def _validate_and_shuffle_choices(self) -> Self:
        if sum(choice.correct for choice in self.choices) != 1:
            raise ValueError("exactly one choice must be correct")
        if len({choice.text for choice in self.choices}) < len(self.choices):
            raise ValueError("two choices have the same text")
        # The order is reproducible, and independent of where the author put the correct choice.
        self.choices.sort(key=lambda choice: hashlib.sha256(choice.text.encode()).digest())
        return self


def read_quiz(path: Path) -> list[Question]:
    """Read the questions in the YAML file `path`. A malformed file is a `UserError`."""
    adapter = TypeAdapter[list[Question]](Annotated[list[Question], Field(min_length=1)])
    try:
        return adapter.validate_python(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        # The indices in the message start at 1, as the displayed question numbers do.
        keys = [str(key + 1 if isinstance(key, int) else key) for key in first["loc"]]
        location = f", question {' '.join(keys)}" if keys else ""
        raise UserError(f"{path}{location}: {first['msg']}.") from error


def show_quiz(name: str) -> None:
    """Display the concept questions of the lesson `name`, or those of the YAML file `name`.

    Selecting a choice reveals whether it is correct, and why. That needs no kernel or script.
    """
    paths = {path.stem: path for path in QUIZ_DIRECTORY.glob("*.yaml")}
    if name not in paths and not Path(name).is_file():
        raise make_unknown_name_error("quiz", name, sorted(paths))
    questions = read_quiz(paths.get(name, Path(name)))
    display({"text/html": _format_html(questions), "text/plain": _format_text(questions)}, raw=True)


def _format_html(questions: Sequence[Question]) -> str:
    """Use only markup that JupyterLab's sanitizer keeps in an untrusted notebook."""
    lines = ['<div class="quiz tex2jax_ignore mathjax_ignore">']
    for number, question in enumerate(questions, 1):
        lines.append(
            '<div class="question" style="margin-bottom: 1.2em">'
            f'<p style="margin-bottom: 0.4em"><b>{number}. {html.escape(question.question)}</b></p>'
        )
        for letter, choice in zip(ascii_uppercase, question.choices, strict=False):
            verdict, color = ("Correct", "#009e73") if choice.correct else ("Incorrect", "#d55e00")
            lines.append(
                '<details style="margin: 0.2em 0 0.2em 1em">'
                f'<summary style="cursor: pointer">{letter}. {html.escape(choice.text)}</summary>'
                '<p style="margin: 0.3em 0 0.6em 1.1em; padding-left: 0.6em; '
                f'border-left: 4px solid {color}">'
                f"<b>{verdict}.</b> {html.escape(choice.feedback)}</p></details>"
            )
        lines.append("</div>")
    return "\n".join([*lines, "</div>"])


def _format_text(questions: Sequence[Question]) -> str:
    lines, answers = [], []
    for number, question in enumerate(questions, 1):
        lines.append(f"{number}. {question.question}")
        for letter, choice in zip(ascii_uppercase, question.choices, strict=False):
            lines.append(f"   {letter}. {choice.text}")
            if choice.correct:
                answers.append(f"{number}{letter}")
    return "\n".join([*lines, f"Answers: {', '.join(answers)}"])
