"""Running KMCast's real commands, for the other scripts."""

import json
import os
import subprocess
import sys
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


def files(coarse: Path, fine: Path) -> list[str]:
    return [f"datasets.ds_gfs_path={coarse}", f"datasets.ds_wrf_path={fine}"]


def grid_scores(run: Path) -> dict[str, Any]:
    scores: dict[str, Any] = json.loads((run / "scores.json").read_text())["grid"]
    return scores


def row(*cells: object) -> None:
    """Of a Markdown table."""
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
