"""The package as a user gets it: built, and installed away from this checkout with no extras."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from uv import find_uv_bin

from tests.cli.recordings import RPM, simulated
from tests.readers.writers import WRITERS

ROOT = Path(__file__).parents[2]


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed, so that what .gitignore hides is missing here too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("shared", "services"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        call("git", *step, cwd=folder)
    return folder


def recordings(request, folder):
    """Three records of the CWRU rig where there are real recordings, and otherwise simulated."""
    rows = ["file,sample_rate_hz,rpm,bearing"]
    for fault, record, rate_hz in (("inner", 105, 12000), ("outer", 130, 12000), (None, 97, 48000)):
        if os.environ.get("SPALLWATCH_DATA"):
            (path,) = request.getfixturevalue("data").glob(f"cwru/{record}_*.npy")
            rows.append(f"{path},{rate_hz},1796,6205")
        else:
            np.save(folder / f"{record}.npy", simulated(fault, rate_hz))
            rows.append(f"{record}.npy,{rate_hz},{RPM},6205")
    (folder / "list.csv").write_text("\n".join(rows))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_diagnoses_without_torch(request, repository, tmp_path, source):
    uv = find_uv_bin()
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        call(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=repository)
        (package,) = tmp_path.glob("*.whl")
    call(uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    call(uv, "pip", "install", "-p", "env", "-c", ROOT / "constraints.txt", package, cwd=tmp_path)
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))
    program = tmp_path / "env/bin/spallwatch"

    recordings(request, tmp_path)
    options = ["--manifest", "list.csv", "--json", "--report", "out.html"]
    results = map(json.loads, call(program, "diagnose", *options, cwd=tmp_path).splitlines())
    for result, faults in zip(results, (["inner"], ["outer"], []), strict=True):
        assert (result["state"], result["faults"]) == ("fault" if faults else "normal", faults)
        views = result["detectors"]
        assert list(views) == ["openset", "cases", "tfr"]
        assert all(view["confidence"] > 0 for view in views.values())

    for name, write in WRITERS.items():
        write(tmp_path / name, simulated(None, seconds=1)[:500], 12000)
    assert call(program, "inspect", *WRITERS, cwd=tmp_path).count("signal") == len(WRITERS)
    shutil.rmtree(tmp_path / "env")
