"""One JSON file for each finished piece of work, so that a stopped benchmark goes on where it was."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


def cached(path: Path, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """What `path` holds, or else what `work` returns, which is then kept there."""
    if not path.exists():
        print(f"Running {path.parent.name}/{path.stem}", file=sys.stderr, flush=True)
        result = work()
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.part")
        unfinished.write_text(json.dumps(result))
        unfinished.replace(path)
    return json.loads(path.read_text())


def cpu_seconds() -> float:
    """User and system time of this process, its threads and its finished children."""
    spent = os.times()
    return spent.user + spent.system + spent.children_user + spent.children_system
