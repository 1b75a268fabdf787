"""The manual: its Python examples run, and its commands and links are real."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from fastfsl.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch, capsys):
    code = "\n".join(blocks(page, "python"))
    monkeypatch.chdir(tmp_path)
    if "photos/" in code:
        pytest.importorskip("timm")
        import pictures

        pictures.published_resnet18()
        pictures.save(tmp_path / "photos" / "test", *pictures.splits()["novel"])
    exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
    assert capsys.readouterr().out


@each_page
def test_the_commands_have_the_options_shown(page):
    verbs = typer.main.get_command(app).commands
    shell = "".join(blocks(page, "sh")).replace("\\\n", "")
    for line in re.findall(r"\bfastfsl (\w.*)", shell):
        verb, *words = shlex.split(line, comments=True)
        known = {o for p in verbs[verb].params for o in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


@each_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
