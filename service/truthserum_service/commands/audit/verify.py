"""`truthserum audit verify` and `checkpoint`."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import click

from truthserum.errors import InputError
from truthserum.parsing import counted
from truthserum_service.audit.hash_log.checkpoints import make_key, read_checkpoint, read_key, take_checkpoint
from truthserum_service.audit.hash_log.verifying import Verification
from truthserum_service.audit.ids import time_of
from truthserum_service.audit.store.indexes import index_faults
from truthserum_service.commands.options import audit_url_option
from truthserum_service.commands.stores import open_store

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--output", metavar="FILE", type=_FILE, help="A new file to write, in place of standard output."
)
@click.option(
    "--key",
    metavar="FILE",
    type=_FILE,
    default="checkpoint-key.pem",
    envvar="TRUTHSERUM_CHECKPOINT_KEY",
    help="The Ed25519 private key that signs. It is made if it does not exist.",
)
@audit_url_option
def checkpoint(output: Path | None, key: Path, audit_url: str) -> None:
    """Sign a short statement of all that the store holds, to keep somewhere else."""
    database = open_store(audit_url)
    if output is not None and output.exists():
        raise InputError(
            f"{output} exists, and an earlier checkpoint proves more than a new one: name a new file."
        )
    if not key.exists():
        make_key(key)
        click.echo(f"Made the signing key {key}. Keep it from those who can write to the store.", err=True)
    taken = take_checkpoint(database, read_key(key))
    with click.open_file(output or "-", "w") as file:
        click.echo(taken.model_dump_json(indent=2), file)
    click.echo(f"Signed at {taken.time} by the public key {taken.public_key}.", err=True)


@click.command()
@click.option(
    "--checkpoint",
    "path",
    metavar="FILE",
    type=_FILE,
    help="Also check that the store still holds all that this checkpoint signed.",
)
@click.option("--public-key", metavar="HEX", help="Refuse a checkpoint that another key signed.")
@audit_url_option
def verify(path: Path | None, public_key: str | None, audit_url: str) -> None:
    """Check every record against the log. Any that was changed, inserted or deleted exits with 1."""
    if public_key is not None and path is None:
        raise InputError("--public-key checks a checkpoint's signature: pass --checkpoint too.")
    signed, faults = read_checkpoint(path, public_key) if path else None, 0
    database = open_store(audit_url)
    with database.snapshot() as connection, ThreadPoolExecutor(1) as pool:
        # The database checks its indexes while this thread hashes the records.
        verification, of_indexes = Verification(connection), pool.map(index_faults, [database])
        for fault in chain(verification.faults(signed), chain.from_iterable(of_indexes)):
            faults += 1
            click.echo(fault)
        purges = [] if faults else verification.purges()
    checked = " and ".join(counted(verification.counts[f"{noun}s"], noun) for noun in ("decision", "outcome"))
    if faults:
        click.echo(f"The store does not verify: {counted(faults, 'fault')} in {checked}.")
        raise SystemExit(1)
    for purge in purges:
        when = time_of(purge.id).isoformat(timespec="seconds")
        click.echo(f"Receipt: {counted(purge.decisions, 'decision')} erased at {when}, by {purge.chosen_by}.")
    click.echo(f"Verified {checked}.")
    if signed:
        click.echo(f"The store extends the checkpoint of {signed.time}, signed by {signed.public_key}.")
