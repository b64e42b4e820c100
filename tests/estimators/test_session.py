"""The labelling session: suggestions, the audit sample, and its file."""

import pytest

from fsl_helpers.errors import UserError
from fsl_helpers.estimators import LabellingSession, Suggestion
from tests.support.piles import write_pile


@pytest.fixture
def truth(tmp_path):
    return write_pile(tmp_path / "pile.csv")


@pytest.fixture
def open_session(truth, tmp_path):
    def open_pile(labels_name="labels.csv", **options):
        paths = tmp_path / "pile.csv", tmp_path / labels_name
        return LabellingSession.from_path(*paths, encoder="tfidf", **options)

    return open_pile


def label_items(session, truth, count):
    for _ in range(count):
        suggestion = session.suggest_item()
        session.record_label(suggestion, truth[session.items[suggestion.index].name])


def test_reopened_session_continues_where_it_stopped(open_session, truth, tmp_path):
    session = open_session()
    assert not (tmp_path / "labels.csv").exists()
    label_items(session, truth, 6)
    session.record_label(session.suggest_item(), None)
    reopened = open_session()
    assert reopened.items == session.items
    assert reopened.classes == session.classes
    assert reopened.suggest_item() == session.suggest_item()
    assert sum(bool(item.label) for item in reopened.items) == 6


def test_first_suggestions_find_every_class(open_session, truth):
    session = open_session(audit_fraction=0)
    label_items(session, truth, 3)
    assert set(session.classes) == set(truth.values())


def test_audit_sample_is_not_trained_on(open_session, truth):
    session = open_session(audit_fraction=0.5)
    label_items(session, truth, 24)
    assert len(session.classifier.labels_) == sum(item.is_audit for item in session.items) == 12
    assert "Audited accuracy of the 36 predictions: 100%" in str(session.audit_predictions())


def test_edits_by_another_session_are_kept(open_session, truth):
    first, second = open_session(), open_session()
    first.record_label(Suggestion(0), "kitchen")
    second.record_label(Suggestion(1), "travel")
    first.record_label(Suggestion(2), "KITCHEN")
    assert [item.label for item in open_session().items[:3]] == ["kitchen", "travel", "kitchen"]


def test_undo_restores_the_previous_label(open_session, tmp_path):
    session = open_session()
    for label in ("kitchen", "travel"):
        session.record_label(Suggestion(0), label)
    session.undo_label()
    assert session.items[0].label == open_session().items[0].label == "kitchen"
    session.undo_label()
    assert session.undo_label() is None
    assert open_session().items[0].is_predicted


def test_wrong_label_is_suspected(open_session, truth):
    session = open_session()
    for index, item in enumerate(session.items[:30]):
        session.record_label(Suggestion(index), "sport" if index == 3 else truth[item.name])
    assert session.find_suspected_errors() == [(3, "kitchen")]


def test_session_ends_when_every_item_is_labelled(tmp_path):
    truth = write_pile(tmp_path / "pile.csv", count=6, label_count=2)
    session = LabellingSession.from_path(tmp_path / "pile.csv", tmp_path / "l.csv", encoder="tfidf")
    label_items(session, truth, 4)
    assert session.suggest_item() is None
    assert {item.name: item.label for item in session.items} == truth


def test_other_files_are_not_overwritten(open_session, tmp_path):
    (tmp_path / "notes.csv").write_text("text,label\nmy work,done\n")
    for name, message in {"notes.csv": "not a file of the", "pile.csv": "is an input"}.items():
        with pytest.raises(UserError, match=message):
            open_session(name)
