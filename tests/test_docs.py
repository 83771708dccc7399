"""The examples and links of README.md and docs/."""

import inspect
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import decisionplane as dp
from tests.helpers.commands import COMMAND
from tests.helpers.markers import mark_slow_except

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
# A file that the examples of each page must write.
EXPECTED_OUTPUTS = {
    "README.md": "wine-study/report.html",
    "docs/choosing.md": "model.json",
    "docs/clusters.md": "certificate.json",
    "docs/commands.md": "oils-study/test_predictions.csv",
    "docs/input.md": "actives-study/model.json",
    "docs/kernels.md": "model.json",
    "docs/library.md": "model.json",
    "docs/refusal.md": "lots-study/model.json",
    "docs/report.md": "regions.html",
    "docs/separability.md": "certificate.json",
    "docs/tutorials/metabolomics.md": "opls/unlabelled_predictions.csv",
    "docs/tutorials/qsar.md": "ranked.csv",
    "docs/tutorials/quality-control.md": "today.csv",
}


def extract_code(language, page):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S))


def extract_commands(page):
    """Return the arguments of the page's commands, except synopses and those that need a cluster or a library."""
    lines = re.findall(r"(?m)^decisionplane (.*)", extract_code("sh", page))
    return [shlex.split(line, comments=True) for line in lines if not re.search(r"DATA|HOST|library|--example", line)]


@pytest.fixture(scope="module")
def example_data(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("example_data")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(data_directory)
        runpy.run_path(str(ROOT / "examples" / "make_data.py"), run_name="__main__")
    return data_directory


EXAMPLE_PAGES = [page for page in PAGES if extract_commands(page) or extract_code("python", page)]
FAST_PAGES = {"docs/choosing.md", "docs/commands.md", "docs/kernels.md", "docs/library.md", "docs/separability.md"}


@pytest.mark.parametrize("page", mark_slow_except(EXAMPLE_PAGES, FAST_PAGES))
def test_docs_examples_run(page, example_data, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_data, tmp_path / "work"))
    for arguments in extract_commands(page):
        completed = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
        assert completed.returncode == 0, completed.stderr
        assert arguments[0] != "study" or "(supported)" in completed.stdout
    exec(extract_code("python", page), {})
    assert Path(EXPECTED_OUTPUTS[page]).exists()
    if page.endswith("quality-control.md"):
        today = pd.read_csv("today.csv")
        assert (today["predicted"][:2].tolist(), today["status"].tolist()) == (
            ["pass", "fail"],
            ["accepted", "accepted", "outside_domain"],
        )


def test_api_reference_lists_every_export():
    assert [name for name in dp.__all__ if not re.search(rf"`{name}\b", PAGES["docs/api.md"])] == []


@pytest.mark.parametrize("page", PAGES)
def test_docs_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", PAGES[page])):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if anchor else []
        assert not anchor or anchor in {
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        }


def test_architecture_page_names_existing_files_and_symbols():
    source_root = ROOT / "src" / "decisionplane"
    source_files = list(source_root.rglob("*.py"))
    paths = [path.as_posix() for path in [*source_files, *ROOT.glob("tests/**/*.py")]]
    source_words = {word for path in source_files for word in re.findall(r"\w+", path.read_text("utf-8"))}
    references = set(re.findall(r"`([^`\n]+)`", PAGES["docs/architecture.md"]))
    path_references = {reference for reference in references if reference.endswith(("/", ".py"))}
    symbol_references = {reference for reference in references if reference.isidentifier()}
    assert {reference for reference in path_references if not any(f"/{reference}" in path for path in paths)} == set()
    assert symbol_references - source_words <= {"LinearSVC"}


@pytest.mark.parametrize("name", dp.__all__)
def test_public_docstring_documents_every_parameter(name):
    export = getattr(dp, name)
    documented_entries = re.findall(r"(?m)^(\**\w+(?:, \w+)*)(?: : .+)?\n +\S", inspect.getdoc(export))
    documented_names = {name.lstrip("*") for entry in documented_entries for name in entry.split(", ")}
    # Users receive these objects and do not construct them, so only their attributes are documented.
    is_result_type = name in {"Assessment", "Model", "PermutationTest", "SeparabilityResult", "StudyResult"}
    assert documented_names
    assert is_result_type or set(inspect.signature(export).parameters) <= documented_names
