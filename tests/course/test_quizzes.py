"""The concept questions."""

import pytest
import yaml
from bs4 import BeautifulSoup

from fsl_helpers import UserError
from fsl_helpers.course import quizzes
from fsl_helpers.course.notebooks import list_lessons, read_notebook


def write_quiz(path, correct=(True, False, False), texts=("<b>$1", "b", "c", "d", "e"), **extra):
    choices = [
        {"text": text, "correct": flag, "feedback": f"<i>about {text}"}
        for text, flag in zip(texts, correct, strict=False)
    ]
    path.write_text(yaml.safe_dump([{"question": "x < y?", "choices": choices, **extra}]))
    return path


@pytest.mark.parametrize("path", list_lessons(), ids=lambda path: path.stem)
def test_lesson_shows_five_questions(path):
    assert len(quizzes.read_quiz(quizzes.QUIZ_DIRECTORY / f"{path.stem}.yaml")) == 5
    assert any(f'show_quiz("{path.stem}")' in cell.source for cell in read_notebook(path).cells)


def test_position_does_not_reveal_the_correct_choice():
    positions = [
        [choice.correct for choice in question.choices].index(True)
        for path in quizzes.QUIZ_DIRECTORY.glob("*.yaml")
        for question in quizzes.read_quiz(path)
    ]
    assert max(map(positions.count, range(4))) < 0.5 * len(positions)


def test_each_choice_reveals_its_own_feedback(tmp_path, monkeypatch):
    bundles = []
    monkeypatch.setattr(quizzes, "display", lambda bundle, raw: bundles.append(bundle))
    quizzes.show_quiz(str(write_quiz(tmp_path / "mine.yaml")))
    choices = BeautifulSoup(bundles[0]["text/html"], "html.parser").select("details")
    assert {choice.summary.text[3:]: choice.p.text for choice in choices} == {
        "<b>$1": "Correct. <i>about <b>$1",
        "b": "Incorrect. <i>about b",
        "c": "Incorrect. <i>about c",
    }
    text = bundles[0]["text/plain"]
    assert f"{text[-1]}. <b>$1" in text  # The last line has the letter of the correct choice.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correct": (True, True, False)}, "question 1: .*exactly one"),
        ({"correct": (False, False, False)}, "exactly one"),
        ({"correct": (True, False)}, "at least 3"),
        ({"correct": (True, False, "maybe")}, "question 1 choices 3 correct"),
        ({"texts": "aab"}, "same text"),
        ({"answer": 1}, "question 1 answer"),
    ],
)
def test_invalid_quiz_is_refused(options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        quizzes.read_quiz(write_quiz(tmp_path / "mine.yaml", **options))


def test_invalid_yaml_and_unknown_name_are_refused(tmp_path):
    (tmp_path / "mine.yaml").write_text("- question: a: b")
    with pytest.raises(UserError, match="not valid YAML"):
        quizzes.show_quiz(str(tmp_path / "mine.yaml"))
    with pytest.raises(UserError, match="Did you mean '00_episodes'"):
        quizzes.show_quiz("00_episode")
