import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the real sample files are not beside this checkout, in ../shared")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["KMCAST_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Run `python kmcast.py` as a user does; `fails=True` expects a message and no traceback."""
    default_folder = tmp_path_factory.mktemp("cwd")

    def command(*arguments, fails=False, cwd=default_folder):
        line = [sys.executable, str(ROOT / "kmcast.py"), *map(str, arguments)]
        done = subprocess.run(line, cwd=cwd, capture_output=True, text=True, timeout=600)
        output = done.stdout + done.stderr
        assert "Traceback" not in output, output
        assert (done.returncode != 0) == fails, output
        return output

    return command
