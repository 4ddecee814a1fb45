"""The programs that check a deployment without a container engine."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ("kubectl", "kube-apiserver", "etcd", "docker-compose")

_PACKAGES = ("kubernetes-client=1.34", "kubernetes-server=1.34", "etcd", "docker-compose")
_PREFIX = ROOT / ".cache" / "deploy-tools"


@cache
def find_programs() -> dict[str, str]:
    """Each program's path: all from PATH, or all from conda-forge. Raises `FileNotFoundError`."""
    for folder in (None, _PREFIX / "bin"):
        found = {name: path for name in PROGRAMS if (path := shutil.which(name, path=folder))}
        if len(found) == len(PROGRAMS):
            return found
    if not shutil.which("micromamba"):
        raise FileNotFoundError(f"install micromamba, or put {', '.join(PROGRAMS)} on PATH")
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(_PREFIX)]
    subprocess.run([*create, "--channel", "conda-forge", *_PACKAGES], check=True)
    return {name: str(_PREFIX / "bin" / name) for name in PROGRAMS}


def output_of(program: str, *arguments: str, given: str = "") -> str:
    """Raises `ValueError` with the program's complaint."""
    done = subprocess.run(
        [find_programs()[program], *arguments],
        input=given,
        capture_output=True,
        text=True,
        cwd=ROOT,
        check=False,
    )
    if done.returncode:
        raise ValueError(f"{program}: {done.stderr}")
    return done.stdout
