import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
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
def start(tmp_path_factory):
    """Start `python kmcast.py` as a user does, under any resource `limits`. It is killed when the block ends."""
    default_folder = tmp_path_factory.mktemp("cwd")

    @contextmanager
    def command(*arguments, cwd=default_folder, limits=None):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it ignored
            for kind, limit in (limits or {}).items():
                resource.setrlimit(kind, (limit, limit))

        line = [sys.executable, str(ROOT / "kmcast.py"), *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(line, cwd=cwd, preexec_fn=prepare, **streams) as job:
            try:
                yield job
            finally:
                job.kill()

    return command


@pytest.fixture(scope="session")
def run(start):
    """The same, to its end; `fails=True` expects a message and no traceback."""

    def command(*arguments, fails=False, **options):
        with start(*arguments, **options) as job:
            output = job.communicate(timeout=600)[0]
        assert "Traceback" not in output, output
        assert (job.returncode != 0) == fails, output
        return output

    return command


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, job=None):
        deadline = time.monotonic() + 600
        while not condition():
            assert job is None or job.poll() is None, job.communicate()[0]
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait
