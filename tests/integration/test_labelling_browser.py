"""The labelling tool in JupyterLab, and the review sheet, in a real browser."""

import csv

import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from benchmarks import browser
from fsl_helpers.course.notebooks import write_notebook
from tests.support.piles import TOPIC_WORDS, write_pile
from tests.support.user_data import save_shape, write_shape_support

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not browser.CHROMIUM, reason="chromium is not installed"),
]


def read_labels(path):
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return {row["item"]: row["label"] for row in rows if row["label_source"] != "model"}


def test_labels_survive_a_page_reload_and_a_new_session(tmp_path):
    truth, given = write_pile(tmp_path / "pile.csv"), {}
    source = (
        "from fsl_helpers.estimators import LabellingSession\n"
        "from fsl_helpers.viz import show_labelling_tool\n"
        "session = LabellingSession.from_path(\n"
        "    'pile.csv', 'labels.csv', classes=['kitchen', 'travel'], encoder='tfidf'\n"
        ")\n"
        "show_labelling_tool(session)"
    )
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    notebook = new_notebook(cells=[new_code_cell(source)], metadata={"kernelspec": kernelspec})
    write_notebook(notebook, tmp_path / "toy.ipynb")
    with browser.start_jupyter_lab(tmp_path) as url, browser.launch_chromium() as chromium:
        page = browser.run_in_lab(chromium, url, "toy.ipynb")

        def wait_for_label_count():
            page.get_by_text(f"{len(given)} of 60 items are labelled").wait_for()
            assert read_labels(tmp_path / "labels.csv") == given

        def label_items(count):
            for _ in range(count):
                text = page.locator(".fsl-item").inner_text()
                topic = given[text] = truth[text]
                key = str(1 + list(TOPIC_WORDS).index(topic))
                if len(given) % 2:
                    page.get_by_placeholder("press a key").press(key)
                else:
                    page.get_by_role("button", name=f"{key}: {topic}").click(delay=300)
                wait_for_label_count()

        page.get_by_placeholder("New class").fill("sport")
        page.get_by_placeholder("New class").press("Enter")
        page.get_by_role("button", name="3: sport").wait_for()
        label_items(5)
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        label_items(2)
        browser.reload_page(page, ".fsl-labelling")
        wait_for_label_count()
        label_items(2)
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        wait_for_label_count()  # This session has only the file.
        label_items(2)
    assert len(given) == 11


def test_review_sheet_works_offline_and_returns_corrections(fewshot, tmp_path):
    support = write_shape_support(tmp_path / "support")
    (support / "bar").rename(support / "<img src=x>")
    for seed in range(6, 10):
        save_shape(tmp_path / f"pile/={seed}.png", "ring", seed)
    command = ["classify", support, tmp_path / "pile", "--encoder", "bundled"]
    fewshot(*command, "--out", tmp_path / "1.csv", "--audit", 1, "--review", tmp_path / "1.html")
    with browser.launch_chromium() as chromium:
        page, errors = chromium.new_page(offline=True), []
        page.on("pageerror", errors.append)
        page.goto((tmp_path / "1.html").as_uri())
        expect(page.locator("img")).to_have_count(4)
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        names = page.locator(".name").all_inner_texts()
        page.get_by_label("Label").nth(0).fill("ring")
        page.get_by_label("Label").nth(1).fill('-"oval"')
        page.get_by_label("checked").nth(2).check()
        with page.expect_download() as download:
            page.get_by_role("button").click()
        download.value.save_as(tmp_path / "downloads/corrections.csv")
    fewshot(
        *command, "--out", tmp_path / "2.csv", "--labels", tmp_path / "downloads/corrections.csv"
    )
    expected = zip(names, ["ring", '\'-"oval"', "ring"], strict=False)
    assert read_labels(tmp_path / "2.csv") == {f"'{name}": label for name, label in expected}
    assert errors == []
