"""Running KMCast's real commands, for the other scripts."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ENTRY = Path(__file__).resolve().parents[1] / "kmcast.py"
sys.path.insert(0, str(ENTRY.parent))


def kmcast(*arguments: object, threads: int | None = None, cwd: Path | None = None) -> None:
    """Quietly, unless it fails."""
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    line = [sys.executable, str(ENTRY), *map(str, arguments)]
    done = subprocess.run(line, env=environment, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def measure(*arguments: object) -> tuple[float, float, str]:
    """Seconds from start to exit, peak memory in GB, and the output of a Python process."""
    began, line = time.perf_counter(), [sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ENTRY.parent)}
    process = subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status and "is not known" not in output:
        sys.exit(output)
    return time.perf_counter() - began, usage.ru_maxrss / 2**20, output


def files(coarse: Path, fine: Path) -> list[str]:
    return [f"datasets.ds_gfs_path={coarse}", f"datasets.ds_wrf_path={fine}"]


def grid_scores(run: Path) -> dict[str, Any]:
    scores: dict[str, Any] = json.loads((run / "scores.json").read_text())["grid"]
    return scores


def row(*cells: object) -> None:
    """Of a Markdown table."""
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
