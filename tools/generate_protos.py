"""Compile proto/ into the `spallwatch.v1` package, or into the folder given."""

import os
import sys
from pathlib import Path

import grpc_tools
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent


def generate(out: Path) -> None:
    """Write the messages of every proto file, and the stubs of those that define a service."""
    # protoc finds the mypy plug-ins on PATH.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    includes = [f"-I{ROOT / 'proto'}", f"-I{Path(grpc_tools.__file__).parent / '_proto'}"]
    for source in sorted((ROOT / "proto").rglob("*.proto")):
        outputs = [f"--python_out={out}", f"--mypy_out=quiet:{out}"]
        if "\nservice " in source.read_text(encoding="utf-8"):
            outputs.append(f"--grpc_python_out={out}")
        if protoc.main(["protoc", *includes, *outputs, str(source)]):
            raise SystemExit(f"protoc rejected {source}")


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "shared")
