"""JupyterLab and the static site, in a real browser."""

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from playwright.sync_api import expect

from benchmarks import browser
from fsl_helpers.course.diagrams import DIAGRAM_DIRECTORY
from fsl_helpers.course.notebooks import (
    PLOTLY_MIME_TYPE,
    get_exercise_names,
    list_lessons,
    read_notebook,
    write_notebook,
)
from fsl_helpers.course.publishing.site import build_site
from fsl_helpers.viz.theme import make_figure

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not browser.CHROMIUM, reason="chromium is not installed"),
]
PLOT_FILLS_ROW = """([cell, height]) => {
    const svg = cell.querySelector(".main-svg");
    const [plot, row] = [svg, svg.closest(".jp-OutputArea-child")].map(
        element => element.getBoundingClientRect()
    );
    return plot.height === height && Math.abs(plot.bottom - row.bottom) < 20
        && Math.abs(plot.right - row.right) < 20;
}"""
# The elements that extend past the viewport or scroll horizontally. Code may scroll.
FIND_OVERFLOWS = """() => [...document.querySelectorAll(
    "html, .output, figure .main-svg, img, table, .MathJax_Display"
)].filter(element => element.getBoundingClientRect().right > screen.width + 1
    || element.scrollWidth > element.clientWidth + 1
).map(element => element.outerHTML.slice(0, 200))"""
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}


def test_slider_redraws_figure_in_student_edition(tmp_path):
    with (
        browser.start_jupyter_lab(tmp_path, "--student") as url,
        browser.launch_chromium() as chromium,
    ):
        page = browser.run_in_lab(chromium, url, "00_episodes.ipynb")
        exercise_count = len(get_exercise_names(read_notebook(list_lessons()[0])))
        assert page.get_by_text("not solved yet").count() == exercise_count
        assert page.get_by_text("Nbgrader").count() == 0
        (explorer,) = browser.find_explorers(page)
        explorer.locator(".gtitle", has_text="5-way 1-shot").wait_for()
        browser.find_controls(explorer)[0].press("ArrowRight")
        explorer.locator(".gtitle", has_text="6-way 1-shot").wait_for()
        assert explorer.locator(".js-plotly-plot").count() == 1
        # The element has no height, so plotly renders no PNG. The row must contain the figure.
        assert explorer.locator(".js-plotly-plot").evaluate("plot => plot.offsetHeight") == 0
        height = explorer.locator(".main-svg").first.bounding_box()["height"]
        for width in (1000, 1500):
            page.set_viewport_size({"width": width, "height": 1000})
            explorer.scroll_into_view_if_needed()
            page.wait_for_function(PLOT_FILLS_ROW, arg=[explorer.element_handle(), height])


def test_explorer_redraws_after_page_reload(tmp_path):
    source = (
        "from fsl_helpers.viz import show_explorer\n"
        "from fsl_helpers.viz.theme import make_figure\n"
        "show_explorer(lambda k=1: make_figure([{'y': [0, k]}], f'k is {k}', 300), k=(0, 9))"
    )
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    notebook = new_notebook(cells=[new_code_cell(source)], metadata={"kernelspec": kernelspec})
    write_notebook(notebook, tmp_path / "toy.ipynb")
    with browser.start_jupyter_lab(tmp_path) as url, browser.launch_chromium() as chromium:
        page = browser.run_in_lab(chromium, url, "toy.ipynb")
        (explorer,) = browser.find_explorers(page)

        def assert_figure_shows(k):
            # A list also asserts the count: no stale figure may be visible beside this one.
            expect(explorer.locator(".gtitle:visible")).to_have_text([f"k is {k}"], timeout=60_000)

        def increment_slider(expected):
            browser.find_controls(explorer)[0].press("ArrowRight")
            assert_figure_shows(expected)

        increment_slider(2)
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        increment_slider(3)
        for k in (3, 4):
            browser.reload_page(page)
            assert_figure_shows(k)  # The slider's value, although the saved figure has k = 2.
            increment_slider(k + 1)
        plot = explorer.locator(".js-plotly-plot").first
        assert plot.evaluate("plot => plot.offsetHeight") == 0
        page.wait_for_function(PLOT_FILLS_ROW, arg=[explorer.element_handle(), 300])
    saved = read_notebook(tmp_path / "toy.ipynb").cells[0].outputs[-1].data[PLOTLY_MIME_TYPE]
    assert saved["layout"]["title"]["text"] == "k is 2"


def test_narrow_lab_opens_on_start_page_and_explains_restart(tmp_path):
    sources = [
        "from fsl_helpers.course import show_diagram\n"
        "from fsl_helpers.viz import show_explorer\n"
        "from fsl_helpers.viz.theme import make_figure\n"
        "show_diagram('class-split')",
        "show_explorer(lambda k=1: make_figure([{'y': [0, k]}], 'a long title ' * 9), k=(0, 9))",
        "make_figure([{'y': [0, 1]}], 'plain')",
    ]
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    cells = list(map(new_code_cell, sources))
    write_notebook(
        new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), tmp_path / "toy.ipynb"
    )
    with browser.start_jupyter_lab(tmp_path) as url, browser.launch_chromium() as chromium:
        response = chromium.new_context().request.get(url.format(""), max_redirects=0)
        assert response.headers["location"].startswith("/lab/tree/start_here.ipynb")

        page = browser.run_in_lab(chromium, url, "toy.ipynb")
        page.set_viewport_size({"width": 1000, "height": 1600})
        expect(page.locator(".gtitle")).to_have_count(2, timeout=60_000)
        page.wait_for_function(
            """() => [...document.querySelectorAll(".main-svg, .gtitle, img[alt]")].every(
                element => element.getBoundingClientRect().right < 960
            )"""
        )
        expect(page.get_by_alt_text("base, validation and test classes")).to_be_visible()
        assert page.locator(".modebar-btn[data-title^=Download]").count() == 2
        assert page.locator(".modebar-btn[data-title^=Share]").count() == 0

        links = page.get_by_role("link", name="After a kernel restart")
        expect(links).to_have_count(0)
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(links).to_have_count(1, timeout=60_000)  # above the disconnected explorer
        page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 2")
        page.evaluate("jupyterapp.commands.execute('notebook:run-cell')")
        expect(links).to_have_count(2, timeout=60_000)  # below the NameError
        links.last.click()
        page.locator("h2", has_text="After a kernel restart").wait_for()


def test_site_fits_phone(tmp_path):
    figure = make_figure([{"y": [0, 1], "name": "a"}, {"y": [1, 0], "name": "b"}], "x < y")
    bundles = [
        {PLOTLY_MIME_TYPE: figure.to_dict()},
        {
            "image/svg+xml": (DIAGRAM_DIRECTORY / "class-split.svg").read_text(encoding="utf-8"),
            "text/plain": "the split",
        },
    ]
    cells = [
        new_code_cell("plot()", outputs=[new_output("display_data", data) for data in bundles]),
        new_markdown_cell(r"$$\frac{" + "a + " * 14 + "a}{b}$$"),
        new_markdown_cell("\n".join(f"|{text}" * 8 for text in ("heading", "---", "accuracy"))),
    ]
    for name, content in build_site({"toy": new_notebook(cells=cells)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    with browser.launch_chromium() as chromium:
        page = chromium.new_page(offline=True, **PHONE)
        for name in ("glossary", "toy"):
            page.goto((tmp_path / f"{name}.html").as_uri())
            page.evaluate("new Promise(done => MathJax.Hub.Queue(done))")
            assert page.evaluate(FIND_OVERFLOWS) == [], name
        expect(page.get_by_alt_text("the split")).to_be_visible()
        expect(page.locator("figcaption")).to_have_text("x < y")

        # A swipe that starts on the plot scrolls the page.
        page.add_style_tag(content="body { min-height: 3000px }")
        box, session = page.locator("figure").bounding_box(), page.context.new_cdp_session(page)
        for step, event in enumerate(["touchStart", *["touchMove"] * 5]):
            point = {"x": 200, "y": box["y"] + box["height"] / 2 - 20 * step}
            session.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": [point]})
        page.wait_for_function("scrollY > 0", timeout=10_000)


def test_slides_work_offline(published):
    site, errors = published / "site", []
    with browser.launch_chromium() as chromium:
        page = chromium.new_page(offline=True, viewport={"width": 1280, "height": 720})
        page.on("requestfailed", lambda request: errors.append(request.url))
        page.on("pageerror", errors.append)
        page.goto((site / "03_text.slides.html").as_uri(), timeout=120_000)
        slides, current = page.locator("section"), page.locator("section.current")
        expect(current.locator("h1")).to_contain_text("Text", timeout=120_000)
        page.keyboard.press("ArrowRight")
        expect(page.locator("#position")).to_have_text(f"2 / {slides.count()}")
        expect(current.locator("aside")).to_be_hidden()
        page.keyboard.press("n")
        expect(current.locator("aside")).to_be_visible()
        assert 0 < page.locator("figure").count() == page.locator("figure:has(.main-svg)").count()
        assert page.locator("article .MathJax").count() > 0

        has_quiz = slides.evaluate_all("all => all.map(slide => !!slide.querySelector('.quiz'))")
        assert sum(has_quiz) == 5
        page.evaluate(f"location.hash = {has_quiz.index(True) + 1}")
        feedback = current.get_by_text("Correct.", exact=True)
        expect(feedback).to_be_hidden()
        current.locator("details:has(b:text-is('Correct.')) > summary").click()
        expect(feedback).to_be_in_viewport()
    assert set(errors) <= {"about:blank"}


def test_site_renders_offline(published):
    site, requested, errors = published / "site", [], []
    figure_counts = {
        p.stem: p.read_text(encoding="utf-8").count(PLOTLY_MIME_TYPE) for p in list_lessons()
    }
    with browser.launch_chromium() as chromium:
        page = chromium.new_page(offline=True)
        page.on("request", lambda request: requested.append(request.url))
        page.on("requestfailed", lambda request: errors.append(request.url))
        page.on("pageerror", errors.append)
        page.goto((site / "index.html").as_uri())
        links = page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")
        names = ["index", "glossary", *figure_counts, *(f"{n}.slides" for n in figure_counts)]
        assert set(links) == {f"{name}.html" for name in names}
        for name, count in {**figure_counts, "glossary": 0}.items():
            page.goto((site / f"{name}.html").as_uri())
            page.evaluate("new Promise(done => MathJax.Hub.Queue(done))")
            assert page.locator(".js-plotly-plot:has(.main-svg)").count() == count, name
            assert page.locator(".modebar-btn[data-title^=Share]").count() == 0, name
            assert page.locator(".MathJax").count() > 0, name
            assert page.locator(".noError, .merror, .MathJax_Error").count() == 0, name
            assert "$" not in "".join(page.locator("main > p").all_inner_texts()), name
            for link in page.locator("a[href$='.html']:not([href^=http])").all():
                assert (site / link.get_attribute("href")).exists()
    # MathJax detects a font by requesting a blank page as its source.
    assert set(errors) <= {"about:blank"}
    assert all(url.startswith((site.as_uri(), "about:blank", "data:")) for url in requested)
