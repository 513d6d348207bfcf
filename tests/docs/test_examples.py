"""Every example in the README, the manual and the docstrings runs."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

import hybridcc
from bench.datasets import dlib_models
from support import ROOT, emulated_back_end, mpirun, photo

README = ROOT / "README.md"
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if "```" in page.read_text()]
# These build and run the tests themselves.
OUTSIDE = re.compile(r"make |pytest |\.ci/")


@pytest.fixture(scope="module")
def after_readme(tmp_path_factory):
    run_examples(README, folder := tmp_path_factory.mktemp("readme"))
    return folder


@pytest.fixture(scope="module")
def desk(tmp_path_factory, after_readme):
    """The files that the examples name, and stand-ins for a scheduler and a GPU."""
    folder = tmp_path_factory.mktemp("desk")
    table = load_iris(as_frame=True).frame.rename(columns={"target": "y"})
    (folder / "parts").mkdir()
    for name in "table", "big", "parts/all":
        table.to_csv(folder / f"{name}.csv", index=False)
    for person in range(3):
        (folder / f"gallery/p{person}").mkdir(parents=True)
        for take in range(2):
            photo(person, take).save(folder / f"gallery/p{person}/{take}.jpg")
    (folder / "today").mkdir()
    photo(0, 2).save(folder / "today/door.jpg")

    (tools := folder / "tools").mkdir()
    (tools / "srun").write_text(f'#!/bin/sh\nshift 2\nexec {mpirun()[0]} -n 2 "$@"\n')
    (tools / "srun").chmod(0o755)
    (folder / "dlib-models").symlink_to(dlib_models())
    shutil.copytree(after_readme / "hybridcc-demo", folder / "hybridcc-demo")
    return folder


def on_an_emulated_gpu(folder):
    """Every process gets the module, and a quicker default, since the emulator is slow."""
    emulated_back_end()
    (folder / "tools/sitecustomize.py").write_text(
        f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n"
        "import hybridcc, support\n"
        "sys.modules['hybridcc._cuda'] = support.emulated_back_end()\n"
        "hybridcc.CascadeClassifier.__init__.__kwdefaults__.update(steps=5, max_units=16)\n"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, desk, tmp_path):
    folder = Path(shutil.copytree(desk, tmp_path / "desk"))
    if page.name == "gpu.md":
        on_an_emulated_gpu(folder)
    run_examples(page, folder)


def test_the_readme(after_readme):
    assert "rank-1" in (after_readme / "hybridcc-demo/report.html").read_text()
    assert (after_readme / "predictions.csv").read_text().count("\n") == 1 + 1797


def run_examples(page, folder):
    """Its Python blocks form one program. Each shell block is a script."""
    blocks = re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.S)
    assert {language for language, _ in blocks} <= {"python", "sh"}
    program = "\n".join(code for language, code in blocks if language == "python")
    scripts = [code for language, code in blocks if language == "sh" and not OUTSIDE.match(code)]
    path = os.pathsep.join(
        [str(folder / "tools"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    env = os.environ | {"PATH": path, "PYTHONPATH": str(folder / "tools")}
    for command in [[sys.executable, "-c", program], *(["sh", "-ec", code] for code in scripts)]:
        done = subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


@pytest.mark.parametrize("name", [name for name in hybridcc.__all__ if name[0].isupper()])
def test_a_docstring(name):
    kind = getattr(hybridcc, name)
    test = doctest.DocTestParser().get_doctest(kind.__doc__, {name: kind, "np": np}, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(test)
    assert tried > failed == 0
