"""The labelling tool's controls, without a browser."""

import pytest

from fsl_helpers.estimators import LabellingSession, session
from fsl_helpers.viz import labelling_tool
from tests.support.user_data import write_shape_support


@pytest.fixture
def tool(tmp_path):
    (tmp_path / "pile.txt").write_text(
        "".join(f"<b>{word}</b>\n" for word in ("oil", "tin", "tea"))
    )
    paths = tmp_path / "pile.txt", tmp_path / "labels.csv"
    pile = LabellingSession.from_path(*paths, classes=["a", "<i>"], encoder="tfidf")
    return labelling_tool.LabellingTool(pile)


def list_labels(tool):
    return sorted(item.label for item in tool.session.items if item.label)


def test_keys_label_skip_and_undo(tool):
    assert "&lt;b&gt;" in tool.item.value
    tool.class_box.value = "new"
    for key in ("2", "12", "x", "0", "1", "-", "3"):
        tool.key_box.value = key
    assert list_labels(tool) == ["<i>", "new"]
    assert "Every item is labelled or skipped" in tool.item.value


def test_double_click_labels_one_item(tool, monkeypatch):
    monkeypatch.setattr(labelling_tool, "_DOUBLE_CLICK_SECONDS", float("inf"))
    first, second = tool.class_buttons.children
    for button in (first, first, second):
        button.click()
    assert list_labels(tool) == ["<i>", "a"]


def test_failed_save_is_shown_and_keeps_the_item(tool, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    shown_item = tool.item.value
    monkeypatch.setattr(session, "write_label_file", raise_disk_full)
    tool.key_box.value = "1"
    assert "No space left" in tool.message.value
    assert (tool.item.value, list_labels(tool)) == (shown_item, [])


def test_images_are_shown_and_subdirectories_are_not_labels(tmp_path):
    paths = write_shape_support(tmp_path / "pile"), tmp_path / "labels.csv"
    tool = labelling_tool.LabellingTool(LabellingSession.from_path(*paths, encoder="bundled"))
    assert '<img src="data:image/jpeg' in tool.item.value
    assert "0 of 6 items are labelled" in tool.report.value
