"""The course installed by pip outside the checkout, with no network."""

import os
import subprocess
import sysconfig
import urllib.request
import venv
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from nbformat.v4 import new_code_cell

from benchmarks.browser import start_jupyter_lab
from fsl_helpers.course.notebooks import list_lessons, read_notebook, write_notebook
from fsl_helpers.course.publishing.student import make_student_edition

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="the environments are made of symbolic links"),
]


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    (path,) = WheelBuilder(str(checkout)).build(directory=str(directory), versions=["standard"])
    return Path(path)


@pytest.fixture
def python(tmp_path, monkeypatch):
    """The interpreter of an environment that has this one's libraries, but not the course."""
    prefix = tmp_path / "environment"
    venv.create(prefix, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "fsl_helpers" not in entry.name:
            (site_packages / entry.name).symlink_to(entry)
    (tmp_path / "working_directory").mkdir()
    monkeypatch.chdir(tmp_path / "working_directory")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return prefix / "bin" / "python"


def run_command(*command, expected_status=0):
    """Return the stdout and stderr of `command`, after checking its exit status."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == expected_status, result.stdout
    return result.stdout


def test_wheel_size(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert sum(info.file_size for info in archive.infolist()) < 40_000_000


def test_commands_work_from_wheel(python, wheel):
    run_command(python, "-m", "pip", "install", wheel)
    fewshot, directory = python.with_name("fewshot"), Path("course").resolve()
    copy = directory / "00_episodes.ipynb"
    edited = list_lessons()[0].read_bytes().replace(b"long tail", b"my notes")
    directory.mkdir()
    copy.write_bytes(edited)

    with start_jupyter_lab(directory, python=str(python)) as url:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"12_your_own_data.ipynb" in opener.open(url.format("api/contents")).read()
    output = run_command(fewshot, "run", "00", "--out", directory, expected_status=1)
    assert "would overwrite" in output
    run_command(fewshot, "run", "00", "--check")
    assert read_notebook(Path("runs") / copy.name).metadata.papermill.interpreter == str(python)
    assert copy.read_bytes() == edited
    run_command(fewshot, "publish", "00", "--out", "published")
    assert Path("published/site/assets/mathjax/MathJax.js").exists()


def test_student_wheel_replaces_full_wheel(python, wheel, published):
    (student_wheel,) = (published / "wheel").iterdir()
    with zipfile.ZipFile(wheel) as full, zipfile.ZipFile(student_wheel) as student:
        assert {name.replace("+student", "") for name in student.namelist()} == {*full.namelist()}
    links = [f"--find-links={path.parent}" for path in (wheel, student_wheel)]
    run_command(python, "-m", "pip", "install", "--no-compile", "--no-deps", *links, "fsl-helpers")
    code = "from fsl_helpers.course import lab; lab.prepare_lab_directory(None, student=True)"
    run_command(python, "-c", code)
    copy = Path("fewshot-course/assignments/5_audit.ipynb")
    assert copy.read_bytes() == (published / "student/assignments" / copy.name).read_bytes()
    command = (python.with_name("fewshot"), "publish", "00", "--out", "published")
    assert "is a student edition" in run_command(*command, expected_status=1)


def test_git_install_has_bundled_files(python, wheel, checkout):
    if not (checkout / ".git").exists():
        pytest.skip("the checkout is not a git repository")
    run_command(python, "-m", "pip", "install", "--no-build-isolation", f"git+{checkout.as_uri()}")
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": python.parents[1]}))
    with zipfile.ZipFile(wheel) as archive:
        # The working tree's modules may differ from the commit's, but its data must be committed.
        bundled = [name for name in archive.namelist() if name.startswith("fsl_helpers/_bundled/")]
    assert [name for name in bundled if not (site_packages / name).exists()] == []
    run_command(python.with_name("fewshot"), "publish", "00", "--out", "published")


def test_failed_gensim_build_names_its_requirements(fewshot, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    result = fewshot("install-gensim")
    assert result.returncode == 1
    assert "the package index" in result.stderr
    assert "No matching distribution" in result.stderr


def test_install_cell_installs_uploaded_wheel(python, wheel):
    """As on a hosted service: one notebook, an uploaded wheel, and a kernel without the course."""
    run_command(python, "-m", "ipykernel", "install", "--sys-prefix")
    notebook = make_student_edition(read_notebook(list_lessons()[0]))
    setup_index = next(
        index for index, cell in enumerate(notebook.cells) if "= Lesson(" in cell.source
    )
    notebook.cells[setup_index + 1 :] = [new_code_cell("lesson.finish()")]
    write_notebook(notebook, Path("hosted.ipynb"))
    command = (python, "-m", "papermill", "hosted.ipynb", "executed.ipynb")
    assert "Upload the course's wheel" in run_command(*command, expected_status=1)
    Path(wheel.name).symlink_to(wheel)
    run_command(*command)
    assert "This run recorded" in Path("executed.ipynb").read_text(encoding="utf-8")
