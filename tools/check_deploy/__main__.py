"""Runs the tests of the deployment files, and lets none of them skip."""

import os
import subprocess
import sys

from tools.check_deploy.programs import ROOT

command = [sys.executable, "-m", "pytest", "-v", "tests/deploy"]
sys.exit(subprocess.run(command, cwd=ROOT, env=os.environ | {"CI": "1"}, check=False).returncode)
