"""Refusing flags that give one column two roles."""

from collections.abc import Mapping, Sequence

from truthserum.encoding.schema import Kind
from truthserum.errors import InputError
from truthserum.parsing import shown


def check_roles(
    target: str | None,
    ignore: Sequence[str],
    votes: Sequence[str],
    kinds: Mapping[str, Kind],
    group: str | None,
    time: str | None,
) -> None:
    for flag, names in {
        "--ignore": ignore,
        "--votes": votes,
        "--type": kinds,
        "--group": [group],
        "--time": [time],
    }.items():
        if target is not None and target in names:
            raise InputError(f"{shown(target)} is the target, so it cannot be given to {flag}.")
    if target is None and (group or time):
        raise InputError("--group and --time say which labelled rows to hold out: pass --target.")
    for name in votes:
        if name in ignore or name in kinds or name == group:
            raise InputError(
                f"{shown(name)} is an outside voter, so it cannot be given to --ignore, --type or --group."
            )
