"""The code in the docs and the examples runs, and the reference is complete."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tallfit
from tallfit._extras import OLDEST

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in PAGES[page]], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(
        compile(
            "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)), page, "exec"
        ),
        {},
    )
    plt.close("all")
    for picture in tmp_path.glob("*.png"):
        assert f"images/{picture.name}" in PAGES[page]


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\(([^)#]+)", text):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_has_every_public_name_and_true_signatures():
    text = PAGES[ROOT / "docs" / "api.md"]
    members = [
        name
        for kind in (tallfit.Fit, tallfit.Fits, tallfit.Accumulator, tallfit.Influence)
        for name in vars(kind)
    ]
    for name in [*tallfit.__all__, *tallfit.plot.__all__, *members]:
        assert name.startswith("_") or re.search(rf"[`. ]{name}\b", text), name
    for function in filter(inspect.isfunction, map(vars(tallfit).get, tallfit.__all__)):
        parameters = [
            each.replace(annotation=each.empty)
            for each in inspect.signature(function).parameters.values()
        ]
        assert function.__name__ + str(inspect.Signature(parameters)).replace("'", '"') in text


def test_quickstart(capsys):
    runpy.run_path(ROOT / "examples" / "quickstart.py")
    printed = capsys.readouterr().out
    assert "on 3999989 degrees of freedom" in printed
    assert printed.count(" ms") == 3


def test_fama_macbeth():
    names = runpy.run_path(ROOT / "examples" / "fama_macbeth.py")
    # Each month's slopes estimate that month's factor returns.
    realised = names["factors"][names["WINDOW"] :].to_numpy()
    for slopes, factor in zip(names["monthly"].coef[:, 1:].T, realised.T, strict=True):
        assert np.corrcoef(slopes, factor)[0, 1] > 0.95
    assert_allclose(names["prices"].coef[0], realised.mean(axis=0), atol=0.05)


def test_scan():
    names = runpy.run_path(ROOT / "examples" / "scan.py")
    assert names["hits"].tolist() == names["CAUSAL"]


def test_event_study():
    names = runpy.run_path(ROOT / "examples" / "event_study.py")
    fit = names["fit"]
    assert np.all(np.abs(fit.coef - names["truth"][names["shown"]]) < 3 * fit.stderr)


def test_a_killed_stream_resumes_and_counts_each_row_once(tmp_path):
    command = [sys.executable, ROOT / "examples" / "resume_stream.py", tmp_path, "4000001"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        first.kill()
    assert 0 < tallfit.Accumulator.load(tmp_path / "checkpoint.npz").nobs < 4_000_001
    assert "Resuming" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = np.memmap(tmp_path / "rows.f64", float, "r").reshape(-1, 6)
    fit = tallfit.Accumulator.load(tmp_path / "checkpoint.npz").fit()
    assert fit.nobs == 4_000_001
    assert_allclose(fit.coef, tallfit.fit(rows[:, :5], rows[:, 5]).coef, atol=1e-13)


def test_the_oldest_releases_that_are_claimed_are_those_that_are_tested():
    tested = dict(re.findall(r"([\w-]+)==(\S+)", (ROOT / ".ci" / "oldest.txt").read_text()))
    declared = re.findall(r'"([\w-]+)(?:\[.*\])?>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())
    checked = [(name.replace("sklearn", "scikit-learn"), floor) for name, floor in OLDEST.items()]
    assert len(declared) == 10
    for name, floor in declared + checked:
        assert re.fullmatch(rf"{floor}(\.0)+", tested[name]), name
