"""Run each page's Python and ``orthoecho`` examples, in order."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import orthoecho

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if EXAMPLE.search(p.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, run, public):
    matplotlib.use("agg")
    if page.name == "ecg.md":
        public("mitdb")
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in code.splitlines() if language == "sh" else []:
            if line.startswith("orthoecho "):
                run(*shlex.split(line)[1:])


def test_every_public_name_is_in_the_api_page():
    listed = re.findall(r"::: orthoecho\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert set(orthoecho.__all__) <= set(listed)
