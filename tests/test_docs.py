"""The Python names and source paths that the docs give must exist."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


@PAGES
def test_python_names_import(page):
    text = page.read_text()
    names = set(re.findall(r"(?<![\w/.-])intempo(?:\.\w+)+", text))
    for module, imported in re.findall(r"^from (intempo[\w.]*) import (.+)", text, re.MULTILINE):
        names |= {f"{module}.{each.split()[0]}" for each in imported.split(",")}
    names |= {f"intempo.app.{name}" for name in re.findall(r"(?<![\w/.])((?:midi_)?api\.\w+)\(", text)}
    for name in names:
        resolve_name(name)


@PAGES
def test_source_paths_exist(page):
    quoted = re.findall(
        r"(?<![\w/.-])(?:app|benchmarks|data_contracts|flows|model|tasks|tests)/[\w/]*\.py\b", page.read_text()
    )
    folders = re.findall(r"`((?:app|data_contracts|flows|tasks|tests)/(?:\w+/)*)`", page.read_text())
    linked = re.findall(r"\]\((?!\w+:|#)([^)#]+)", page.read_text())
    paths = [*(ROOT / path for path in quoted + folders), *(page.parent / path for path in linked)]
    assert [path for path in paths if not path.exists()] == []
