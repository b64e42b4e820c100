"""The labelling tool's file, corrected predictions and partly labelled tables."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.data.user.label_files import (
    apply_labels,
    normalize_item_name,
    read_label_file,
    read_pile,
    write_label_file,
)
from fsl_helpers.data.user.tables import Columns
from fsl_helpers.errors import UserError

HEADER = "item,label,label_source,label_order,predicted_label\n"


def read_rows(tmp_path, content):
    (tmp_path / "labels.csv").write_text(content, "utf-8")
    items = read_pile(tmp_path / "labels.csv", Columns(), use_labels=True).items
    return [(item.label, item.is_audit, item.label_order) for item in items]


def test_only_corrected_and_marked_rows_are_the_users(tmp_path):
    rows = "a,x,model,,x\nb,y,model,,x\nc,x,User,,x\nd,x,audit,3.0,y\ne,,audit,3,y\nf,,model,,x\n"
    assert read_rows(tmp_path, HEADER + rows + "g,y,user,0,\n") == [
        ("", False, 0),
        ("y", False, 4),
        ("x", False, 4),
        ("x", True, 3),
        ("", True, 3),
        ("", False, 0),
        ("y", False, 0),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "a,x,me,,x\n", "row 2, label_source must be user, audit or model"),
        (HEADER + "a,x,user,first,x\n", "row 2, label_order must be an integer"),
        (HEADER + "a,x,user,1,x\nb,c,x,user,2,x\n", "Cannot read the label in .*row 3"),
        ("item,label,label_source\na,x,model\n", "needs its predicted_label"),
        ("item,label,probability,label_source,predicted_label\na,x,1,model,\n", "needs its pred"),
        (HEADER + "a,x,,,x\n", "label_source must be"),
        ("item,label,predicted_label\na,x,x\n", "needs its column label_source"),
    ],
)
def test_ambiguous_label_file_is_rejected(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_rows(tmp_path, content)


@given(st.lists(st.text("a7é' \n\r\0=-\",;\t\xa0\ufeff\u0301語", min_size=1), min_size=1))
def test_every_label_returns_to_its_text(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"
    distinct = {normalize_item_name(text): text for text in ["first", *texts]}
    pile = Collection("texts", [Item(text, "") for key, text in distinct.items() if key])
    labelled = [
        replace(item, label=f"-class {index}", label_order=index + 1)
        for index, item in enumerate(pile.items)
    ]
    write_label_file(replace(pile, items=labelled), path)
    restored, unmatched = apply_labels(pile, read_label_file(path, Columns()))
    assert (restored.items, unmatched) == (labelled, [])


def test_image_label_follows_its_file_and_not_its_name(tmp_path):
    def make_pile(name):
        path = tmp_path / name / "1.png"
        return Collection("images", [Item("1.png", "", path=path)])

    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.png").touch()
    old, path = make_pile("old"), tmp_path / "labels.csv"
    write_label_file(replace(old, items=[replace(old.items[0], label="cat")]), path)
    pile, (unmatched,) = apply_labels(make_pile("new"), read_label_file(path, Columns()))
    assert (pile.items[0].label, unmatched.path) == ("", old.items[0].path)
    (tmp_path / "old").rename(tmp_path / "moved")
    pile, _ = apply_labels(make_pile("moved"), read_label_file(path, Columns()))
    assert pile.items[0].label == "cat"
