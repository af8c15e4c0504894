"""Load from wrk."""

import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile


@dataclass(frozen=True)
class Served:
    requests: int
    seconds: float
    median_ms: float
    p99_ms: float
    failures: int


def post(url: str, bodies: Iterable[object], *, connections: int, seconds: int) -> Served:
    """Each connection sends its next body as soon as it has a reply."""
    with NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(f"{json.dumps(body, separators=(',', ':'))}\n" for body in bodies)
        file.flush()
        options = ["--threads=1", f"--connections={connections}", f"--duration={seconds}s", "--timeout=60s"]
        command = ["wrk", *options, f"--script={Path(__file__).with_suffix('.lua')}", url, "--", file.name]
        printed = subprocess.check_output(command, text=True)
    return Served(*json.loads(printed.splitlines()[-1]))
