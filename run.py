"""Install tallfit into .venv and run something there. Needs only Python 3.11 or later.

python run.py quickstart     fit a few million rows beside NumPy
python run.py test           run the tests; further arguments go to pytest
python run.py compare        race the peers; further arguments go to benchmarks.compare
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
JOBS = {
    "quickstart": (".", ["examples/quickstart.py"]),
    "test": (".[test]", ["-m", "pytest", "-n", "auto", "--maxprocesses", "4"]),
    "compare": (".[peers]", ["-m", "benchmarks.compare"]),
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    requirement, command = JOBS[sys.argv[1]]
    folder = Path(os.environ.get("TALLFIT_VENV", ROOT / ".venv")).absolute()
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        # With no pip of its own: Debian and Ubuntu ship Python without ensurepip.
        venv.create(folder, symlinks=os.name != "nt")
    for step in (pip_for(python, requirement), [python, *command, *sys.argv[2:]]):
        if status := subprocess.call(step, cwd=ROOT):
            sys.exit(status)


def pip_for(python, requirement):
    """Install with the environment's own pip if it can have one, and else with the system's."""
    install = ["install", "--quiet", "--disable-pip-version-check", "--editable", requirement]
    if subprocess.run([python, "-m", "ensurepip"], capture_output=True).returncode == 0:
        return [python, "-m", "pip", *install]
    return [sys.executable, "-m", "pip", "--python", python, *install]


if __name__ == "__main__":
    main()
