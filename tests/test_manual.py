"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)), {"__name__": "manual"})


def test_the_gallery_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["gallery.py", str(tmp_path / "gallery.png")])
    runpy.run_path(ROOT / "examples" / "gallery.py")
    assert (tmp_path / "gallery.png").read_bytes().startswith(b"\x89PNG")
