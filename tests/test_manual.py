"""Run each page's Python and ``orthoecho`` examples, in order."""

import inspect
import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import orthoecho
from orthoecho import ecg, plots
from orthoecho.forecast.stream import ForecastStream
from orthoecho.models.stream import Stream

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


def public_functions():
    for module in orthoecho, ecg, plots:
        for owner in (*(getattr(module, name) for name in module.__all__), Stream, ForecastStream):
            yield owner
            for name, member in inspect.getmembers(owner, inspect.isroutine):
                if name[0] != "_" and (member.__module__ or "").startswith("orthoecho"):
                    yield member


def test_public_functions_give_their_parameters_and_returns():
    for function in public_functions():
        text, signature = inspect.getdoc(function), inspect.signature(function)
        listed = text.partition("Parameters\n---")[2]
        for name in signature.parameters.keys() - {"self"}:
            assert re.search(rf"^[\w*, ]*\b{name}\b[\w, ]*( :|$)", listed, re.MULTILINE), function
        if not inspect.isclass(function) and signature.return_annotation not in (None, "None"):
            assert "Returns\n---" in text, function
