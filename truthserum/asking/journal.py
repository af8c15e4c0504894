"""Every answer of a run over a file, written as it arrives, so that none is paid for twice."""

import fcntl
import hashlib
import json
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from truthserum.decisions.calls import Call
from truthserum.errors import InputError

TESTS = "test"
"""The key of the calls that had no item."""


class Journal:
    """JSON Lines beside the output: each call, under a hash of its question. It holds no item.

    It also has a hash of each output that was written, by which a later run knows its own.
    """

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f"{output.name}.journal")
        self._output, self._written = output, set[str]()
        self.answers: dict[str, Call] = {}
        self.tests: list[Call] = []
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._file = os.fdopen(descriptor, "a+b")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise InputError(f"Another run is writing {output}: wait for it, or stop it first.") from None
        self._file.seek(0)
        line = b"\n"
        for line in self._file:
            # A run that was killed may have left half a line.
            with suppress(ValueError, TypeError, KeyError):
                entry = json.loads(line)
                if "output" in entry:
                    self._written.add(entry["output"])
                else:
                    self._keep(entry["key"], Call(**entry["call"]))
        if not line.endswith(b"\n"):
            self._file.write(b"\n")

    def add(self, key: str, call: Call) -> None:
        self._file.write(json.dumps({"key": key, "call": vars(call)}).encode() + b"\n")
        self._file.flush()
        self._keep(key, call)

    def set_aside_other_output(self) -> Path | None:
        """Where an output went that no run wrote as it is: people type true labels into it."""
        output = self._output
        if not output.is_file() or not output.stat().st_size or _hash(output) in self._written:
            return None
        names = (output.with_name(f"old-{number}-{output.name}") for number in count(1))
        return output.rename(next(name for name in names if not name.exists()))

    def note_output(self) -> None:
        if self._output.is_file():
            self._file.write(json.dumps({"output": _hash(self._output)}).encode() + b"\n")

    def close(self) -> None:
        with self._file:
            os.fsync(self._file)
            if not self._file.tell():
                self.path.unlink()

    def _keep(self, key: str, call: Call) -> None:
        """A call that got no answer is on record, but is made again by a later run."""
        if key == TESTS:
            self.tests.append(call)
        elif call.is_final:
            self.answers[key] = call


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
