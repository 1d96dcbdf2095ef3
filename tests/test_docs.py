"""The docs' examples run, their links lead somewhere, and the API reference is current."""

import re
import runpy
import shlex
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path

import pytest

import clinbayes as cb

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


COMMANDS = {
    line.removeprefix("$ clinbayes ")
    for page in PAGES
    for block in blocks(page, "console")
    for line in re.sub(r"\\\n\s*", "", block).splitlines()
    if line.startswith("$ clinbayes ")
}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_a_command_runs(cli, scratch, command):
    done = cli(*shlex.split(command))
    assert (done.status, done.err) == (0, "")
    assert done.out


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_python_runs(scratch, capsys, page):
    exec("\n".join(blocks(page, "python")), {})
    assert "FAILED" not in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", PAGES[page].read_text(encoding="utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []


def test_the_map_of_the_lectures_names_real_things():
    text = PAGES["lectures.md"].read_text(encoding="utf-8").partition("##")[2]
    assert all(attrgetter(name)(cb) for name in re.findall(r"`([\w.]+)`", text))
    assert all(find_spec(f"case_studies.{name}") for name in re.findall(r"\*(\w+)\*", text))


def test_the_api_reference_is_current():
    page = runpy.run_path(ROOT / "docs" / "reference.py")["page"]()
    assert page == PAGES["api.md"].read_text(encoding="utf-8").strip(), "run: python docs/reference.py > docs/api.md"
