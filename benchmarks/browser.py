"""Drive real JupyterLab in headless Chromium. The tests use this too."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Locator, Page, sync_playwright

CHROMIUM = os.environ.get("BROWSER_PATH") or shutil.which("chromium")
_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false"},
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},
}
# From a key on a control to the first frame after its cell's figure has been redrawn.
_STEP_SCRIPT = """async ([cell, control, key]) => {
    const getLayout = () => {
        // After a page reload, the first plot is the visible one, in the Output widget.
        const plot = cell.querySelector(".js-plotly-plot");
        return plot?._fullLayout && plot.querySelector(".main-svg") ? plot.layout : null;
    };
    const before = getLayout(), start = performance.now();
    if (control.tagName === "SELECT") {
        const step = key === "ArrowRight" ? 1 : control.length - 1;
        control.selectedIndex = (control.selectedIndex + step) % control.length;
        control.dispatchEvent(new Event("change", {bubbles: true}));
    } else if (control.tagName === "INPUT") control.click();
    else control.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    while (!getLayout() || getLayout() === before) {
        if (performance.now() - start > 2000) return null;
        await new Promise(resolve => setTimeout(resolve, 4));
    }
    await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE_FLAGS)


@contextmanager
def start_jupyter_lab(
    directory: Path, *options: str, python: str = sys.executable
) -> Iterator[str]:
    """Run `fewshot lab` on loopback, with isolated settings. Yields a URL with {} for a path."""
    token = secrets.token_hex()
    with TemporaryDirectory() as temporary_directory:
        home = Path(temporary_directory)
        for name, settings in _SETTINGS.items():
            path = (
                home / "config/lab/user-settings" / f"{name.replace(':', '/')}.jupyterlab-settings"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(settings), encoding="utf-8")
        environment = {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "runtime")}
        command = [python, "-m", "fsl_helpers", "lab", str(directory), *options, "--no-browser"]
        command += ["--allow-root", "--ip=127.0.0.1", "--port=0"]
        command += [f"--IdentityProvider.token={token}", "--LabApp.expose_app_in_browser=True"]
        command += ["--LabApp.extension_manager=readonly", "--log-level=ERROR"]
        server = subprocess.Popen(command, env=os.environ | environment, cwd=home)
        try:
            yield f"http://127.0.0.1:{_wait_for_port(server, home / 'runtime')}/{{}}?token={token}"
        finally:
            server.terminate()
            server.wait(60)


def _wait_for_port(server: subprocess.Popen[bytes], runtime_directory: Path) -> int:
    for _ in range(1800):
        if server.poll() is not None:
            break
        # The page that opens the browser is written after the server's details.
        if any(runtime_directory.glob("jpserver-*-open.html")):
            return json.loads(next(runtime_directory.glob("jpserver-*.json")).read_bytes())["port"]
        time.sleep(0.1)
    raise RuntimeError("JupyterLab did not start.")


def run_in_lab(browser: Browser, url: str, name: str) -> Page:
    """Open a notebook and run all of it."""
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    page.set_default_timeout(120_000)
    page.goto(url.format(f"lab/workspaces/{Path(name).stem}/tree/{name}"))
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )
    if not page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')"):
        error = page.locator("[data-mime-type='application/vnd.jupyter.stderr']").last
        raise RuntimeError(f"{name} stopped: {error.text_content()}")
    return page


def save_and_reload(page: Page) -> None:
    """Save the open notebook and reload the page. The kernel keeps running."""
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    reload_page(page)


def reload_page(page: Page, widget_selector: str = ".fsl-controls") -> None:
    """Reload without saving, and wait until the widgets have been restored from the kernel."""
    page.once("dialog", lambda dialog: dialog.accept())  # The prompt about unsaved changes.
    page.reload()
    page.locator(widget_selector).first.wait_for(state="attached")


def find_explorers(page: Page) -> list[Locator]:
    return page.locator(".jp-CodeCell", has=page.locator(".fsl-controls")).all()


def find_controls(explorer: Locator) -> list[Locator]:
    return explorer.locator(".fsl-controls").locator(".noUi-handle, select, input").all()


def step_control(explorer: Locator, control: Locator, key: str) -> float | None:
    """Press `key` on `control`. Return the redraw latency in ms, or None if nothing changed."""
    return explorer.page.evaluate(
        _STEP_SCRIPT, [explorer.element_handle(), control.element_handle(), key]
    )
